#include "config/config.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "config/entry.hpp"
#include "config/yaml.hpp"

namespace cjs {
namespace {

Yaml::Fields top_fields(Config& config, std::vector<Yaml>& sections) {
  using V = const Yaml&;
  return {
      {"server", [&](V v) { config.server = checked_name(v, v.text()); }},
      {"unattended_start", [&](V v) { config.unattended_start = v.boolean(); }},
      {"max_copies", [&](V v) { config.max_copies = v.integer(); }},
      {"history", [&](V v) { config.history = v.duration(); }},
      {"cache_lifetime", [&](V v) { config.cache_lifetime = v.duration(); }},
      {"max_input_bytes", [&](V v) { config.max_input_bytes = v.bytes(); }},
      {"max_input_files", [&](V v) { config.max_input_files = v.integer(1); }},
      {"max_snapshot_bytes", [&](V v) { config.max_snapshot_bytes = v.bytes(); }},
      {"max_undo_bytes", [&](V v) { config.max_undo_bytes = v.bytes(); }},
      {"sendmail", [&](V v) { config.sendmail = contains(v.text(), "/") ? local_path(v) : v.text(); }},
      {"storage", [&](V v) { config.storage = v.texts(); }},
      {"filesystems", [&](V v) { config.filesystems = mount_points(v); }},
      {"site", [&](V v) { config.site = local_path(v); }},
      {"clusters", [&](V v) { sections.push_back(v); }},
  };
}

// The NAME of a $NAME or ${NAME} at the front of `text`, which is then taken off it.
std::string take_variable(std::string_view& text) {
  if (!text.starts_with('$')) return "";
  const bool braced = text.starts_with("${");
  const std::string_view rest = text.substr(braced ? 2 : 1);
  std::string name(leading_name(rest));
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) return "";
  if (braced && !rest.substr(name.size()).starts_with('}')) return "";
  text = rest.substr(name.size() + (braced ? 1 : 0));
  return name;
}

}  // namespace

std::vector<std::string> config_files(const std::string& chosen) {
  if (!chosen.empty()) return {chosen};
  return {"/etc/cjs/clusters.yaml", home_directory() + "/.config/cjs/clusters.yaml"};
}

Config load_config(const std::string& chosen) {
  std::vector<Yaml> files;
  for (const std::string& path : config_files(chosen)) {
    // A file that was named, or is there but out of reach, must not turn into "run everything on this machine".
    std::error_code ignored;
    const bool absent = std::filesystem::symlink_status(path, ignored).type() == std::filesystem::file_type::not_found;
    if (!absent || !chosen.empty()) files.push_back(Yaml::load(path));
  }
  return read_config(files);
}

Config read_config(const std::vector<Yaml>& files) {
  Config config;
  config.server = is_safe_name(short_host_name()) ? short_host_name() : "cjs";
  std::vector<Yaml> sections;
  for (const Yaml& file : files) file.read(top_fields(config, sections));
  config.clusters = read_clusters(sections);
  if (config.clusters.empty()) config.clusters = read_clusters({Yaml::parse("local: {kind: host}", "")});
  return config;
}

const std::vector<std::string>& kind_names() {
  static const std::vector<std::string> names{"pbspro", "torque", "nqsv", "nqs", "slurm", "host"};
  return names;
}

std::string to_string(ClusterKind kind) { return kind_names().at(static_cast<std::size_t>(kind)); }

bool is_safe_name(const std::string& name) {
  const auto allowed = [](char letter) { return is_name_letter(letter) || letter == '.' || letter == '-'; };
  return !name.empty() && name.size() <= 63 && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, allowed);
}

std::string remote_path_word(const std::string& path) {
  std::string word;
  std::string_view rest = path;
  if (path == "~" || path.starts_with("~/")) {
    word = "\"$HOME\"";
    rest.remove_prefix(1);
  }
  while (!rest.empty()) {
    // An unset variable is a failure: $SCRATCH/cjs must not become /cjs. Only some logins set USER.
    if (const std::string name = take_variable(rest); !name.empty()) {
      word += name == "USER" ? "\"${USER:-$(id -un)}\"" : "\"${" + name + ":?}\"";
      continue;
    }
    const auto length = std::min(rest.find('$', 1), rest.size());
    word += sh_quote(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return word.empty() ? "''" : word;
}

}  // namespace cjs
