// All of this folder that needs the JSON library.
#include <fmt/format.h>
#include <zlib.h>

#include "base/text.hpp"
#include "base/wire_fields.hpp"
#include "software/description.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {

CJS_FIELDS(PythonPackage, name, version, info, tags, content, is_from_index, is_editable)
CJS_FIELDS(CondaPackage, name, version, url, digest, glibc, kept)
CJS_FIELDS(Environment, prefix, is_conda, python, machine, conda_packages, python_packages, loose_files, sources, files,
           has_uv, problem)
CJS_FIELDS(EnvironmentUse, label, environment, conda_names, places, known_as, project, recipe, is_active,
           is_installed_in, problem)
CJS_FIELDS(ScriptEdit, begin, end, text)
CJS_FIELDS(Software, format, submission, uses, conda_roots, edits, tool_variables)

namespace {

using nlohmann::json;

template <class Read>
auto reading_json(std::string_view text, Read read) {
  try {
    return read(json::parse(text));
  } catch (const json::exception& error) {
    throw Error(error.what());
  }
}

std::string text_at(const json& record, const char* key) {
  const auto found = record.find(key);
  return found != record.end() && found->is_string() ? found->get<std::string>() : "";
}

std::vector<std::string> texts_at(const json& record, const char* key) {
  const auto found = record.find(key);
  return found != record.end() && found->is_array() ? found->get<std::vector<std::string>>()
                                                    : std::vector<std::string>{};
}

CondaRecord conda_record(const json& record) {
  constexpr std::size_t kDigestDigits = 32;
  CondaRecord read{{record.at("name").get<std::string>(), record.at("version").get<std::string>(),
                    without_credentials(text_at(record, "url")), text_at(record, "sha256").substr(0, kDigestDigits)},
                   {},
                   texts_at(record, "files")};
  if (const std::string unpacked = text_at(record, "extracted_package_dir"); unpacked.starts_with('/'))
    read.package.kept = parent_of(unpacked);
  for (const std::string& wanted : texts_at(record, "depends")) {
    read.depends.push_back(wanted.substr(0, wanted.find_first_of(" <>=[")));
    if (const auto least = wanted.find(">=2."); read.depends.back() == "__glibc" && least != std::string::npos) {
      const std::string rest = wanted.substr(least + 4);
      read.package.glibc =
          static_cast<int>(parse_integer(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0));
    }
  }
  return read;
}

}  // namespace

// "SIZE ZLIB-STREAM": each job keeps its own list of perhaps hundreds of packages.
std::string software_text(const Software& software) {
  if (software.uses.empty()) return "";
  const std::string plain = encode(software);
  uLongf size = compressBound(plain.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(plain.data()),
               plain.size()) != Z_OK) {
    throw Error("cannot record the job's software");
  }
  return fmt::format("{} {}", plain.size(), packed.substr(0, size));
}

Software parse_software(const std::string& text) {
  constexpr std::int64_t kMaxBytes = 64 << 20;
  if (text.empty()) return {};
  const std::size_t start = text.find(' ') + 1;
  uLongf size = std::clamp<std::int64_t>(parse_integer(text.substr(0, start - 1)).value_or(0), 0, kMaxBytes);
  std::string plain(size, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &size, reinterpret_cast<const Bytef*>(text.data() + start),
                 text.size() - start) != Z_OK) {
    throw Error("the record of the job's software is damaged");
  }
  auto software = decode<Software>(plain);
  if (software.format > Software::kFormat) throw Error("the job's software was recorded by a newer release of cjs");
  return software;
}

std::string key_of(Environment environment) {
  constexpr std::size_t kDigits = 20;
  environment.prefix.clear();
  environment.sources.clear();
  for (CondaPackage& package : environment.conda_packages) package.kept.clear();
  return digest_of(encode(environment)).substr(0, kDigits);
}

CondaRecord parse_conda_record(std::string_view text) { return reading_json(text, conda_record); }

std::vector<CondaRecord> parse_conda_plan(std::string_view text) {
  return reading_json(text, [](const json& plan) {
    std::vector<CondaRecord> records;
    for (const json& record : plan.at("actions").at("LINK")) records.push_back(conda_record(record));
    return records;
  });
}

StringMap parse_conda_variables(std::string_view text) {
  return reading_json(text, [](const json& state) { return state.value("env_vars", StringMap{}); });
}

bool says_editable(std::string_view text) {
  return reading_json(text, [](const json& url) { return url.value("/dir_info/editable"_json_pointer, false); });
}

// As in https://me:secret@host/t/TOKEN/channel/...?signature
std::string without_credentials(const std::string& url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos || url.starts_with("file:")) return url;
  std::vector<std::string> parts = split(url.substr(scheme + 3, url.find('?') - scheme - 3), '/');
  if (parts.empty()) return url;
  parts[0].erase(0, parts[0].rfind('@') + 1);
  if (parts.size() > 4 && parts[1] == "t") parts.erase(parts.begin() + 1, parts.begin() + 3);
  return url.substr(0, scheme + 3) + join(parts, "/");
}

}  // namespace cjs
