#include "software/installed.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "route/rename.hpp"
#include "stage/checksum.hpp"
#include "stage/identity.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxLooseBytes = 256 << 10;
constexpr std::string_view kCopyInPython = R"(__import__("os").environ.get("CJS_DIRECTORY", "") + "/files" + )";

// The values of "KEY: value" or "key = value", up to the first empty line.
std::vector<std::string> values_in(std::string_view text, std::string_view key, char separator) {
  std::vector<std::string> values;
  for (const std::string& line : split(text.substr(0, text.find("\n\n")), '\n')) {
    const std::size_t at = line.find(separator);
    if (at != std::string::npos && !line.starts_with(' ') && lower(trim(line.substr(0, at))) == key)
      values.emplace_back(trim(std::string_view(line).substr(at + 1)));
  }
  return values;
}

std::string value_in(std::string_view text, std::string_view key, char separator) {
  const std::vector<std::string> values = values_in(text, key, separator);
  return values.empty() ? "" : values.front();
}

// It becomes part of a file's name, and of a tool's arguments.
bool is_plain_word(const std::string& word) {
  return !word.empty() && word[0] != '-' && word[0] != '.' && std::ranges::all_of(word, [](char letter) {
    return is_path_letter(letter) || contains("._-+!", {&letter, 1});
  });
}

// Where each string of Python code that is an absolute path begins and ends, with its quotes.
std::vector<std::pair<std::size_t, std::size_t>> path_literals(const std::string& code) {
  std::vector<std::pair<std::size_t, std::size_t>> found;
  for (std::size_t at = code.find_first_of("'\""); at != std::string::npos; at = code.find_first_of("'\"", at + 1)) {
    const std::size_t end = code.find_first_of(std::string{code[at], '\n'}, at + 1);
    if (end == std::string::npos || code[end] == '\n') continue;
    if (end > at + 2 && code[at + 1] == '/') found.emplace_back(at, end + 1);
    at = end;
  }
  return found;
}

// A file that has been edited since it was installed counts by its size and time.
std::string content_digest(const std::string& site, const std::string& info, std::int64_t* count) {
  constexpr Seconds kInstallSeconds = 2;
  struct stat record {};
  if (stat((site + "/" + info + "/RECORD").c_str(), &record) != 0) return "";
  std::vector<std::string> facts;
  for (const auto& [path, hash] : parse_record(text_if_there(site + "/" + info + "/RECORD"))) {
    struct stat status {};
    const bool is_there = stat((site + "/" + path).c_str(), &status) == 0;
    const bool is_edited = is_there && nanoseconds_of(status.st_mtim) > nanoseconds_of(record.st_mtim) &&
                           (status.st_mtime > record.st_mtime + kInstallSeconds || !path.starts_with("../"));
    // A script's first line names the environment.
    const bool is_script = path.starts_with("../") && contains(path, "/bin/");
    facts.push_back(fmt::format("{} {} {}\n", path,
                                !is_there   ? "gone"
                                : is_script ? ""
                                            : hash,
                                is_edited ? nanoseconds_of(status.st_mtim) : 0));
  }
  std::ranges::sort(facts);
  if (count != nullptr) *count += std::ssize(facts);
  return digest_of(join(facts, ""));
}

PythonPackage read_package(const std::string& site, const std::string& info, std::int64_t* count) {
  const std::string directory = site + "/" + info;
  const bool is_wheel = info.ends_with(".dist-info");
  std::string metadata = text_if_there(directory + (is_wheel ? "/METADATA" : "/PKG-INFO"));
  if (metadata.empty()) metadata = text_if_there(directory);
  PythonPackage package{value_in(metadata, "name", ':'), value_in(metadata, "version", ':'), info,
                        values_in(text_if_there(directory + "/WHEEL"), "tag", ':')};
  if (!is_plain_word(package.name) || !is_plain_word(package.version) ||
      !std::ranges::all_of(package.tags, is_plain_word))
    throw Error(directory + " does not say which package it is");
  if (!package.tags.empty()) package.content = content_digest(site, info, count);
  if (const std::string origin = text_if_there(directory + "/direct_url.json"); !origin.empty()) {
    package.is_from_index = false;
    package.is_editable = says_editable(origin);
  }
  return package;
}

struct CondaContents {
  std::vector<CondaPackage> packages;
  std::set<std::string> owned;  // of its packages' files, the few that could be taken for the user's
  std::int64_t files = 0;
};

CondaContents read_conda_meta(const std::string& directory, const std::vector<std::string>& names) {
  constexpr std::string_view kSite = "/site-packages/";
  CondaContents contents;
  std::vector<CondaRecord> records;
  for (const std::string& name : names) {
    try {
      records.push_back(parse_conda_record(text_if_there(directory + "/" + name)));
    } catch (const Error& error) {
      throw Error(directory + "/" + name + " is damaged: " + error.what());
    }
    for (const std::string& file : std::exchange(records.back().files, {})) {
      ++contents.files;
      if (file.starts_with("etc/conda/")) contents.owned.insert(file);
      if (const auto at = file.find(kSite); at != std::string::npos)
        contents.owned.insert(file.substr(0, file.find('/', at + kSite.size())));
    }
  }
  contents.packages = in_install_order(records);
  return contents;
}

// Its records run to many megabytes, and each of a stream of jobs asks.
CondaContents conda_contents(const std::string& prefix) {
  static std::mutex& mutex = *new std::mutex;
  static auto& known = *new std::map<std::string, std::pair<std::string, CondaContents>>;
  const std::string directory = prefix + "/conda-meta";
  std::vector<std::string> names = names_in(directory);
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".json"); });
  std::string stamp;
  for (const std::string& name : names) {
    struct stat status {};
    if (stat((directory + "/" + name).c_str(), &status) == 0) stamp += fmt::format("{:x} ", identity_of(status));
  }
  const std::lock_guard lock(mutex);
  auto& [stamp_then, contents] = known[prefix];
  if (stamp != stamp_then) contents = read_conda_meta(directory, names);
  stamp_then = stamp;
  return contents;
}

class EnvironmentReader {
 public:
  explicit EnvironmentReader(Environment& environment) : environment_(environment), prefix_(environment.prefix) {}

  void read() {
    environment_.is_conda ? read_conda() : read_venv();
    if (!environment_.python.empty()) read_site_packages();
  }

 private:
  void read_conda() {
    CondaContents contents = conda_contents(prefix_);
    owned_ = std::move(contents.owned);
    environment_.files = contents.files;
    environment_.conda_packages = std::move(contents.packages);
    for (const CondaPackage& package : environment_.conda_packages) {
      if (!is_plain_word(name_of(package.url)) ||
          !(package.url.ends_with(".conda") || package.url.ends_with(".tar.bz2")))
        throw Error("conda has not recorded where " + package.name + " came from");
      if (package.name == "python") find_python(package.version);
    }
    for (const std::string directory : {"etc/conda/activate.d/", "etc/conda/deactivate.d/"}) {
      for (const std::string& name : names_in(prefix_ + "/" + directory)) add_loose(directory + name);
    }
    const std::string state = text_if_there(prefix_ + "/conda-meta/state");
    for (const auto& [name, value] : state.empty() ? StringMap{} : parse_conda_variables(state)) {
      if (value == "***unset***") continue;
      environment_.loose_files["etc/conda/activate.d/~variables.sh"] += "export " + sh_quote(name + "=" + value) + "\n";
      environment_.loose_files["etc/conda/deactivate.d/~variables.sh"] += "unset " + sh_quote(name) + "\n";
    }
  }

  void read_venv() {
    const std::string settings = replace_all(text_if_there(prefix_ + "/pyvenv.cfg"), "\n\n", "\n");
    find_python(value_in(settings, "version_info", '=') + value_in(settings, "version", '=').insert(0, "."));
    if (environment_.python.empty()) throw Error("it is not an environment of CPython 3");
    if (lower(value_in(settings, "include-system-site-packages", '=')) == "true")
      throw Error("it also has the packages of this machine's Python (--system-site-packages)");
  }

  void find_python(const std::string& version) {
    std::vector<std::string> parts = split(version, '.');
    std::erase(parts, "");
    for (const char* threading : {"t", ""}) {
      if (parts.size() < 2 || !parse_integer(parts[0]) || !parse_integer(parts[1])) return;
      environment_.python = parts[0] + "." + parts[1] + threading;
      if (access((prefix_ + "/" + environment_.site_packages()).c_str(), F_OK) == 0) return;
    }
    environment_.python.clear();
  }

  void read_site_packages() {
    const std::string below = environment_.site_packages() + "/";
    const std::string site = prefix_ + "/" + environment_.site_packages();
    const std::vector<std::string> names = names_in(site);
    for (const std::string& name : names) {
      if (!(name.ends_with(".dist-info") || name.ends_with(".egg-info")) || owned_.contains(below + name)) continue;
      if (names_in(site + "/" + name).empty() && name.ends_with(".dist-info")) continue;
      const PythonPackage package = read_package(site, name, &environment_.files);
      bool is_cjs = false;  // its qsub would stand before the job's own
      for (const RecordedFile& file : parse_record(text_if_there(site + "/" + name + "/RECORD"))) {
        is_cjs = is_cjs || file.path.ends_with("/bin/cjs-core");
        if (contains(file.path, "/")) continue;
        owned_.insert(below + file.path);
        if (package.is_editable) add_sources(file.path, text_if_there(site + "/" + file.path));
      }
      if (!is_cjs) environment_.python_packages.push_back(package);
    }
    for (const std::string& name : names) {
      if (name.starts_with("_virtualenv.") || owned_.contains(below + name)) continue;
      if (name.ends_with(".egg")) throw Error(name + " was installed by easy_install; install it with pip");
      if (name.ends_with(".py") || name.ends_with(".pth")) add_loose(below + name);
    }
  }

  void add_loose(const std::string& path) {
    std::error_code unreadable;
    const std::string full = prefix_ + "/" + path;
    if (owned_.contains(path) || !is_within(std::filesystem::canonical(full, unreadable).string(), prefix_)) return;
    std::string text = text_if_there(full);
    if ((loose_bytes_ += text.size()) > kMaxLooseBytes || text.find('\0') != std::string::npos)
      throw Error(full + " belongs to no package, and is too large or is not text");
    if (path.ends_with(".pth")) {
      add_sources(path, text);
      text = importing_from_copy(path, text);
    }
    environment_.loose_files[path] = text;
  }

  void add_sources(const std::string& name, const std::string& text) {
    for (const std::string& path : paths_imported_by(name, text)) {
      // setuptools names a module without its suffix.
      for (const std::string& source : {path_from("/", path), path + ".py"}) {
        if (access(source.c_str(), F_OK) == 0 && std::ranges::count(environment_.sources, source) == 0)
          environment_.sources.push_back(source);
      }
    }
  }

  Environment& environment_;
  const std::string& prefix_;
  std::set<std::string> owned_;
  std::size_t loose_bytes_ = 0;
};

}  // namespace

std::vector<std::string> names_in(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(directory, unreadable))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string text_if_there(const std::string& path, std::size_t limit) {
  struct stat status {};
  const bool is_fit = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                      static_cast<std::size_t>(status.st_size) <= limit && access(path.c_str(), R_OK) == 0;
  return is_fit ? read_file(path) : "";
}

bool is_conda_prefix(const std::string& directory) { return access((directory + "/conda-meta").c_str(), F_OK) == 0; }

bool is_environment_prefix(const std::string& directory) {
  return access((directory + "/pyvenv.cfg").c_str(), F_OK) == 0 || is_conda_prefix(directory);
}

std::vector<RecordedFile> parse_record(std::string_view text) {
  static const std::set<std::string> installers{"RECORD",          "INSTALLER",     "REQUESTED",    "RECORD.jws",
                                                "direct_url.json", "uv_cache.json", "uv_build.json"};
  std::vector<RecordedFile> files;
  for (const std::string& line : split(text, '\n')) {
    const std::size_t size_at = line.rfind(',');
    const std::size_t hash_at = size_at == std::string::npos || size_at == 0 ? 0 : line.rfind(',', size_at - 1);
    if (hash_at == std::string::npos || hash_at == 0) continue;
    std::string path = line.substr(0, hash_at);
    if (path.size() > 2 && path.starts_with('"')) path = replace_all(path.substr(1, path.size() - 2), "\"\"", "\"");
    const std::size_t slash = path.rfind('/');
    if (contains(path, "__pycache__/") ||
        (slash != std::string::npos && path.substr(0, slash).ends_with(".dist-info") && slash == path.find('/') &&
         installers.contains(path.substr(slash + 1)))) {
      continue;
    }
    files.push_back({std::move(path), line.substr(hash_at + 1, size_at - hash_at - 1)});
  }
  return files;
}

PythonPackage describe_package(const std::string& site, const std::string& info) {
  return read_package(site, info, nullptr);
}

std::vector<std::string> paths_imported_by(const std::string& name, const std::string& text) {
  std::vector<std::string> paths;
  if (name.ends_with(".py")) {
    for (const auto& [begin, end] : path_literals(text)) paths.push_back(text.substr(begin + 1, end - begin - 2));
  } else if (name.ends_with(".pth")) {
    for (const std::string& line : split(text, '\n')) {
      if (line.starts_with('/')) paths.emplace_back(trim(line));
    }
  }
  return paths;
}

std::string importing_from_copy(const std::string& name, const std::string& text) {
  std::string result = text;
  if (name.ends_with(".py")) {
    const auto literals = path_literals(text);
    for (auto literal = literals.rbegin(); literal != literals.rend(); ++literal)
      result.insert(literal->first, kCopyInPython);
  } else if (name.ends_with(".pth")) {
    std::vector<std::string> lines = split(text, '\n');
    for (std::string& line : lines) {
      if (!line.starts_with('/')) continue;
      line = fmt::format("import sys; sys.path.append({}\"{}\")", kCopyInPython,
                         replace_all(replace_all(trim(line), "\\", "\\\\"), "\"", "\\\""));
    }
    result = join(lines, "\n");
  }
  return result;
}

std::vector<CondaPackage> in_install_order(const std::vector<CondaRecord>& records) {
  std::map<std::string, const CondaRecord*> waiting;
  for (const CondaRecord& record : records) waiting[record.package.name] = &record;
  std::vector<CondaPackage> order;
  const std::function<void(const std::string&)> add = [&](const std::string& name) {
    const auto taken = waiting.extract(name);
    if (taken.empty()) return;
    for (const std::string& needed : taken.mapped()->depends) {
      // conda has Python depend on pip, which cannot be installed before it.
      if (name != "python" || needed != "pip") add(needed);
    }
    order.push_back(taken.mapped()->package);
  };
  add("python");
  for (const CondaRecord& record : records) add(record.package.name);
  return order;
}

Environment describe_environment(const std::string& prefix) {
  utsname system{};
  uname(&system);
  std::error_code gone;
  Environment environment{.prefix = std::filesystem::weakly_canonical(prefix, gone),
                          .is_conda = is_conda_prefix(prefix),
                          .machine = system.machine};
  try {
    EnvironmentReader(environment).read();
  } catch (const Error& error) {
    environment.problem = one_line(error.what());
  }
  return environment;
}

}  // namespace cjs
