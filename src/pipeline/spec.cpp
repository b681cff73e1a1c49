#include "pipeline/spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/adapter.hpp"
#include "config/yaml.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::size_t kMaxSegments = 100;

std::string resolved(const std::string& directory, const std::string& path) {
  const std::string whole = path.starts_with("~/") ? home_directory() + path.substr(1) : path;
  std::error_code unreadable;
  const std::filesystem::path joined = std::filesystem::path(directory) / whole;
  std::string real = std::filesystem::weakly_canonical(joined, unreadable);
  if (unreadable) real = joined.lexically_normal();
  if (real.size() > 1 && real.ends_with('/')) real.pop_back();
  return real;
}

void read_input(const Yaml& value, Spec& spec) {
  const std::string text = value.text();
  const auto wildcard = text.find_first_of("*?[{");
  std::error_code absent;
  if (wildcard == std::string::npos && !std::filesystem::is_regular_file(resolved(spec.directory, text), absent)) {
    spec.input_directory = resolved(spec.directory, text);
    spec.input_pattern = "*";
    return;
  }
  const std::size_t start = text.rfind('/', wildcard) + 1;
  spec.input_directory = resolved(spec.directory, text.substr(0, start));
  spec.input_pattern = text.substr(start);
  if (contains(spec.input_pattern, "**")) value.fail("** is not supported; write a * for each level, as in */*.png");
}

std::vector<std::string> host_names(const Config& config, const std::string& pool) {
  std::vector<std::string> names;
  for (const ClusterConfig& cluster : config.clusters) {
    if (!traits_of(cluster).has_queue && (pool.empty() || cluster.pool == pool)) names.push_back(cluster.name);
  }
  return names;
}

std::vector<std::string> pool_names(const Config& config) {
  std::set<std::string> names;
  for (const ClusterConfig& cluster : config.clusters) {
    if (!traits_of(cluster).has_queue && !cluster.pool.empty()) names.insert(cluster.pool);
  }
  return {names.begin(), names.end()};
}

void require_known(const Yaml& value, const std::vector<std::string>& known, const char* what) {
  if (std::ranges::count(known, value.text()) > 0) return;
  value.fail(fmt::format("no {} is named '{}'; {}", what, value.text(),
                         known.empty() ? "`cjs host register` adds one"
                                       : fmt::format("the nearest is '{}'", nearest(value.text(), known))));
}

void read_hosts(const Yaml& value, const Config* config, Segment& segment) {
  if (value.kind != Yaml::Kind::list && parse_integer(value.text())) {
    segment.count = static_cast<std::size_t>(value.integer(1, 10'000));
    return;
  }
  for (const Yaml& host : value.items()) {
    if (config != nullptr) require_known(host, host_names(*config, ""), "cluster of kind host");
    if (std::ranges::count(segment.pinned, host.text()) > 0) host.fail(fmt::format("'{}' is named twice", host.text()));
    segment.pinned.push_back(host.text());
  }
  if (segment.pinned.empty()) value.fail("expected a number of PCs, or a list of their names");
}

void add_segment(const Yaml& entry, const Config* config, Spec& spec) {
  Segment segment;
  entry.read({
      {"name", [&](const Yaml& value) { segment.name = value.text(); }},
      {"run", [&](const Yaml& value) { segment.command = value.lines(); }},
      {"hosts", [&](const Yaml& value) { read_hosts(value, config, segment); }},
      {"cpus", [&](const Yaml& value) { segment.cpus = value.integer(1, 10'000); }},
      {"timeout", [&](const Yaml& value) { segment.timeout = value.duration(1); }},
  });
  entry.require("run");
  const Yaml& name = entry.require("name");
  if (std::ranges::count(spec.segments, segment.name, &Segment::name) > 0) {
    name.fail(fmt::format("an earlier segment is also named '{}'", segment.name));
  }
  if (spec.segments.size() == kMaxSegments) entry.fail(fmt::format("more than {} segments", kMaxSegments));
  spec.segments.push_back(std::move(segment));
}

void check_pool(const Yaml& root, const Spec& spec, const Config& config) {
  const std::vector<std::string> pools = pool_names(config);
  if (const Yaml* pool = root.find("pool")) return require_known(*pool, pools, "pool");
  if (std::ranges::none_of(spec.segments, [](const Segment& segment) { return segment.pinned.empty(); })) return;
  if (pools.size() > 1) root.fail("'pool' is missing; choose among " + join(pools, ", "));
  if (pool_of(spec, config).empty()) root.fail("no cluster is of kind host; `cjs host register` adds a PC");
}

}  // namespace

Spec parse_spec(const std::string& text, const std::string& file, const Config* config) {
  const Yaml root = Yaml::parse(text, file);
  Spec spec{.file = file, .directory = resolved(std::filesystem::path(file).parent_path(), "")};
  root.read({
      {"input", [&](const Yaml& value) { read_input(value, spec); }},
      {"output", [&](const Yaml& value) { spec.output = resolved(spec.directory, value.text()); }},
      {"code",
       [&](const Yaml& value) {
         for (const std::string& path : value.texts()) {
           spec.code.push_back(
               std::filesystem::path(spec.directory + "/" + path + "/").lexically_normal().parent_path());
         }
       }},
      {"pool", [&](const Yaml& value) { spec.pool = value.text(); }},
      {"account", [&](const Yaml& value) { spec.account = value.text(); }},
      {"watch", [&](const Yaml& value) { spec.watch = value.boolean(); }},
      {"settle", [&](const Yaml& value) { spec.settle = value.duration(); }},
      {"buffer", [&](const Yaml& value) { spec.buffer = static_cast<std::size_t>(value.integer(1, 100)); }},
      {"tries", [&](const Yaml& value) { spec.tries = value.integer(1, 100); }},
      {"segments",
       [&](const Yaml& value) {
         for (const Yaml& entry : value.items()) add_segment(entry, config, spec);
       }},
  });
  root.require("input");
  if (const Yaml& output = root.require("output"); config != nullptr && spec.output == spec.input_directory) {
    output.fail("results keep their items' names, so they need another directory than the input's");
  }
  if (const Yaml& segments = root.require("segments"); spec.segments.empty()) segments.fail("there are none");
  if (config != nullptr) check_pool(root, spec, *config);
  return spec;
}

std::vector<std::string> pool_of(const Spec& spec, const Config& config) {
  if (!spec.pool.empty()) return host_names(config, spec.pool);
  const std::vector<std::string> pools = pool_names(config);
  return host_names(config, pools.empty() ? "" : pools.front());
}

std::vector<std::string> pcs_of(const Spec& spec, const std::vector<std::string>& pool) {
  std::set<std::string> names;
  for (const Segment& segment : spec.segments) {
    const std::vector<std::string>& its = segment.pinned.empty() ? pool : segment.pinned;
    names.insert(its.begin(), its.end());
  }
  return {names.begin(), names.end()};
}

std::int64_t items_at_once(const Segment& segment, std::int64_t slots) {
  return std::max<std::int64_t>(slots / segment.cpus, 1);
}

}  // namespace cjs::pipeline
