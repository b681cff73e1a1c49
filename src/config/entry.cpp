#include "config/entry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "config/default_chunks.hpp"
#include "config/submit_options.hpp"
#include "config/window.hpp"

namespace cjs {
namespace {

constexpr Seconds kHostPoll = 2;  // a host has no scheduler that frequent polls could overload
constexpr std::size_t kMaxClusters = 5000;

std::string without_last_slash(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string remote_path(const Yaml& value) {
  const std::string path = value.text();
  if (!path.starts_with('/') && !path.starts_with('$') && !path.starts_with("~/") && path != "~") {
    value.fail(fmt::format("'{}' must start with /, ~/ or a $VARIABLE", path));
  }
  return without_last_slash(path);
}

std::string absolute_path(const Yaml& where, const std::string& path) {
  if (!path.starts_with('/')) where.fail(fmt::format("'{}' must be an absolute path", path));
  return without_last_slash(std::filesystem::path(path).lexically_normal());
}

std::string ssh_address(const Yaml& value) {
  std::string address = value.text();
  if (address.starts_with('-') || address.ends_with('@') || address.find_first_of(" /") != std::string::npos) {
    value.fail(fmt::format("'{}' is not [user@]host[:port]; for a command line use 'command'", address));
  }
  return address;
}

std::vector<std::string> command_words(const Yaml& value) {
  if (value.kind != Yaml::Kind::list || value.children.empty()) value.fail("expected a list, such as [ssh, -T, host]");
  std::vector<std::string> words;
  for (const Yaml& word : value.items()) words.push_back(word.lines());
  if (words[0].starts_with("~/")) words[0].replace(0, 1, home_directory());
  return words;
}

StringMap queue_map(const Yaml& value) {
  if (value.kind == Yaml::Kind::map) return value.text_map();
  if (value.kind == Yaml::Kind::empty) value.fail("needs a list or a map; leave it out to ask the cluster");
  StringMap queues;
  for (const Yaml& item : value.items()) {
    if (item.text().find_first_of(", ") != std::string::npos) item.fail("write a list in brackets: [workq, long]");
    queues[item.text()] = item.text();
  }
  return queues;
}

StringMap path_map(const Yaml& value) {
  StringMap paths;
  for (const Yaml& entry : value.entries()) {
    if (absolute_path(entry, entry.key) == "/") entry.fail("name a directory below /");
    // It goes into scripts of any language, inside quotes or not.
    if (entry.text().find_first_of(" !\"#$&'()*;<>?[\\]`{|}") != std::string::npos) {
      entry.fail("the new path cannot hold blanks, quotes, variables or other shell syntax");
    }
    paths[absolute_path(entry, entry.key)] = absolute_path(entry, entry.text());
  }
  return paths;
}

std::vector<std::string> text_lines(const Yaml& value) {
  if (value.kind == Yaml::Kind::empty) value.fail("needs a value; put text that starts with # in quotes");
  std::vector<std::string> lines;
  for (const Yaml& item : value.items()) {
    const std::string text = replace_all(item.lines(), "\r\n", "\n");
    std::ranges::copy(split(trim(text), '\n'), std::back_inserter(lines));
  }
  return lines;
}

std::vector<std::string> directive_lines(const Yaml& value) {
  std::vector<std::string> lines = text_lines(value);
  for (const std::string& line : lines) {
    if (!line.starts_with('#'))
      value.fail(fmt::format("'{}' must be a whole line, such as \"#PBS -l place=excl\"", line));
  }
  return lines;
}

std::vector<Window> window_list(const Yaml& value) {
  if (value.kind == Yaml::Kind::empty) value.fail("needs a window; leave it out for a host that is always open");
  std::vector<Window> windows;
  for (const Yaml& item : value.items()) {
    const std::string text = item.text();
    try {
      windows.push_back(parse_window(text));
    } catch (const Error& error) {
      item.fail(error.what());
    }
  }
  return windows;
}

std::string time_zone_name(const Yaml& value) {
  if (!is_time_zone(value.text())) value.fail(fmt::format("'{}' is not a time zone such as Asia/Seoul", value.scalar));
  return value.text();
}

ClusterKind cluster_kind(const Yaml& value) {
  const std::string kind = lower(value.text());
  if (kind == "openpbs") return ClusterKind::pbspro;
  if (kind == "nqsii") return ClusterKind::nqsv;
  if (contains(kind, "pbs") && kind != "pbspro") {
    value.fail(fmt::format("'{}' could be either of two: write pbspro for PBS Professional and OpenPBS, or torque",
                           value.scalar));
  }
  if (kind == "moab" || kind == "maui") value.fail("name the resource manager below it: torque or slurm");
  if (kind == "local" || kind == "ssh" || kind == "none") value.fail("a machine without a scheduler is 'host'");
  if (contains(" sge uge gridengine lsf condor htcondor flux pjm oar ", " " + kind + " ")) {
    value.fail(fmt::format("cjs cannot speak to {}; it knows {}", value.scalar, join(kind_names(), ", ")));
  }
  return static_cast<ClusterKind>(value.choice(kind_names()));
}

std::vector<std::string> variable_names(const Yaml& value) {
  for (const Yaml& item : value.items()) {
    const std::string name = item.text();
    if (!std::ranges::all_of(name, is_name_letter)) item.fail("list whole names in brackets, such as [RTYPE, USE_SSH]");
  }
  return value.texts();
}

Seconds duration_or_off(const Yaml& value) {
  const std::string word = lower(value.text());
  return word == "off" || word == "no" || word == "false" ? 0 : value.duration();
}

Yaml::Fields cluster_fields(ClusterConfig& cluster) {
  using V = const Yaml&;
  return {
      {"kind", [&](V v) { cluster.kind = cluster_kind(v); }},
      {"enabled", [](V) {}},
      {"ssh", [&](V v) { cluster.login.ssh = ssh_address(v); }},
      {"identity_file", [&](V v) { cluster.login.identity_file = local_path(v); }},
      {"known_hosts", [&](V v) { cluster.login.known_hosts = local_path(v); }},
      {"command", [&](V v) { cluster.login.command = command_words(v); }},
      {"forward_agent", [&](V v) { cluster.login.forward_agent = v.boolean(); }},
      {"spool", [&](V v) { cluster.spool = remote_path(v); }},
      {"path", [&](V v) { cluster.path = remote_path(v); }},
      {"queues", [&](V v) { cluster.queues = queue_map(v); }},
      {"shared_paths",
       [&](V v) {
         for (V item : v.items()) cluster.shared_paths.push_back(absolute_path(item, item.text()));
       }},
      {"poll", [&](V v) { cluster.poll = v.duration(1); }},
      {"gate_timeout", [&](V v) { cluster.gate_timeout = v.duration(1); }},
      {"max_queued", [&](V v) { cluster.max_queued = v.integer(1); }},
      {"max_look_interval", [&](V v) { cluster.max_look_interval = v.duration(1); }},
      {"submits_per_minute", [&](V v) { cluster.submits_per_minute = v.integer(); }},
      {"submit_burst", [&](V v) { cluster.submit_burst = v.integer(1); }},
      {"pack_up_to", [&](V v) { cluster.pack_up_to = duration_or_off(v); }},
      {"max_allocations", [&](V v) { cluster.max_allocations = v.integer(1); }},
      {"cjs_jobid", [&](V v) { cluster.cjs_jobid = v.boolean(); }},
      {"accounts", [&](V v) { cluster.accounts = v.text_map(); }},
      {"resources", [&](V v) { cluster.resources = v.text_map(); }},
      {"modules", [&](V v) { cluster.modules = v.text_map(); }},
      {"paths", [&](V v) { cluster.paths = path_map(v); }},
      {"account", [&](V v) { cluster.account = v.text(); }},
      {"directives", [&](V v) { cluster.directives = directive_lines(v); }},
      {"setup", [&](V v) { cluster.setup = text_lines(v); }},
      {"commands", [&](V v) { cluster.commands = v.text_map(); }},
      {"scheduler_variables", [&](V v) { cluster.scheduler_variables = variable_names(v); }},
      {"whole_nodes", [&](V v) { read_default_chunks(v, true, cluster); }},
      {"default_chunk", [&](V v) { read_default_chunks(v, false, cluster); }},
      {"max_walltime", [&](V v) { cluster.max_walltime = v.duration(); }},
      {"max_cpus", [&](V v) { cluster.max_cpus = v.integer(); }},
      {"max_nodes", [&](V v) { cluster.max_nodes = v.integer(); }},
      {"slots", [&](V v) { cluster.slots = v.integer(); }},
      {"hosts", [](V v) { v.fail("a pool cannot be inside a pool"); }},
      {"pool", [&](V v) { cluster.pool = checked_name(v, v.text()); }},
      {"windows", [&](V v) { cluster.windows = window_list(v); }},
      {"time_zone", [&](V v) { cluster.time_zone = time_zone_name(v); }},
      {"idle_time", [&](V v) { cluster.idle_time = duration_or_off(v); }},
      {"filesystems", [&](V v) { cluster.filesystems = mount_points(v); }},
      {"peers", [&](V v) { cluster.peers = v.text_map(); }},
      {"cpu_rate_milli", [&](V v) { cluster.cpu_rate_milli = v.integer(); }},
      {"gpu_rate_milli", [&](V v) { cluster.gpu_rate_milli = v.integer(); }},
  };
}

ClusterConfig read_cluster(const Yaml& entry) {
  ClusterConfig cluster{.name = checked_name(entry, entry.key)};
  entry.read(cluster_fields(cluster));
  entry.require("kind");
  const SchedulerTraits traits = traits_of(cluster);
  if (traits.submit_syntax != nullptr) check_submit_options(entry, *traits.submit_syntax);
  if (!cluster.login.ssh.empty() && !cluster.login.command.empty()) {
    entry.require("command").fail("takes the place of 'ssh': give one of them");
  }
  if (!cluster.scheduler_variables.empty() && !traits.sets_pbs_jobid) {
    entry.require("scheduler_variables").fail("only for a qsub that has -v: pbspro, torque or nqsv");
  }
  // A rate that someone has written down is likely to be the site's rule, which allows no burst.
  const bool has_own_pace = entry.find("submits_per_minute") != nullptr;
  if (has_own_pace && entry.find("submit_burst") == nullptr) cluster.submit_burst = 1;
  if (!traits.has_queue) {
    if (entry.find("poll") == nullptr) cluster.poll = kHostPoll;
    if (!has_own_pace) cluster.submits_per_minute = 0;
    return cluster;
  }
  for (const char* key : {"slots", "windows", "time_zone", "idle_time"}) {
    if (const Yaml* value = entry.find(key)) value->fail("only for 'kind: host'");
  }
  return cluster;
}

// `entry`, with the keys of `base` that it does not give itself.
Yaml amend(const Yaml& base, const Yaml& entry) {
  Yaml result = entry;
  const bool has_login = entry.find("ssh") != nullptr || entry.find("command") != nullptr;
  result.kind = Yaml::Kind::map;
  for (const Yaml& value : base.entries()) {
    const bool is_login = lower(value.key) == "ssh" || lower(value.key) == "command";
    if (entry.find(value.key) == nullptr && !(is_login && has_login)) result.children.push_back(value);
  }
  return result;
}

Yaml with_scalar(const Yaml& place, const std::string& key, const std::string& text) {
  return {.kind = Yaml::Kind::scalar, .key = key, .scalar = text, .file = place.file, .line = place.line};
}

// "pc[08-10]" is pc08, pc09 and pc10.
std::vector<std::string> expand_range(const Yaml& value) {
  const std::string text = value.text();
  const auto open = text.find('[');
  if (open == std::string::npos) return {text};
  const auto close = text.find(']', open);
  const auto ends = split(text.substr(open + 1, close - open - 1), '-');
  const auto first = ends.size() == 2 ? parse_integer(ends[0]).value_or(-1) : -1;
  const auto last = ends.size() == 2 ? parse_integer(ends[1]).value_or(-1) : -1;
  if (close == std::string::npos || first < 0 || last < first || last - first >= std::int64_t{kMaxClusters}) {
    value.fail(fmt::format("'{}' is not a range such as pc[01-40], of at most {} hosts", text, kMaxClusters));
  }
  std::vector<std::string> names;
  for (std::int64_t step = 0; step <= last - first; ++step) {
    names.push_back(
        fmt::format("{}{:0{}}{}", text.substr(0, open), first + step, ends[0].size(), text.substr(close + 1)));
  }
  return names;
}

std::string name_for_address(std::string address) {
  address.erase(0, address.rfind('@') + 1);
  address = address.substr(0, address.find(':'));
  const bool numeric = address.find_first_not_of("0123456789.") == std::string::npos;
  return numeric ? address : address.substr(0, address.find('.'));
}

// Each host's own keys, as an entry.
std::vector<Yaml> pool_members(const Yaml& hosts) {
  std::vector<Yaml> members;
  const auto add = [&](const Yaml& place, const std::string& name, const std::string& address) {
    if (members.size() == kMaxClusters) place.fail(fmt::format("more than {} hosts", kMaxClusters));
    members.push_back({Yaml::Kind::map, name, "", {with_scalar(place, "ssh", address)}, place.file, place.line});
  };
  if (hosts.kind != Yaml::Kind::map) {
    for (const Yaml& item : hosts.items()) {
      for (const std::string& address : expand_range(item)) add(item, name_for_address(address), address);
    }
    return members;
  }
  for (const Yaml& host : hosts.entries()) {
    add(host, host.key, host.kind == Yaml::Kind::scalar ? host.text() : host.key);
    if (host.kind != Yaml::Kind::scalar) members.back() = amend(members.back(), host);
  }
  return members;
}

// What a pool's hosts have in common.
Yaml pool_defaults(Yaml pool) {
  for (const char* key : {"ssh", "command", "pool"}) {
    if (const Yaml* value = pool.find(key)) value->fail("cannot stand beside 'hosts'; give it to one of the hosts");
  }
  std::erase_if(pool.children, [](const Yaml& value) { return lower(value.key) == "hosts"; });
  pool.children.push_back(with_scalar(pool, "pool", pool.key));
  read_cluster(pool);  // for its mistakes, even if it has no host yet
  return pool;
}

std::vector<Yaml> overlaid_entries(const std::vector<Yaml>& sections) {
  std::vector<Yaml> entries;
  std::map<std::string, std::size_t> places;
  for (const Yaml& section : sections) {
    for (const Yaml& entry : section.entries()) {
      const auto [place, is_new] = places.emplace(entry.key, entries.size());
      if (is_new) {
        entries.push_back(entry);
      } else {
        entries[place->second] = amend(entries[place->second], entry);
      }
    }
  }
  return entries;
}

}  // namespace

std::vector<ClusterConfig> read_clusters(const std::vector<Yaml>& sections) {
  const std::vector<Yaml> entries = overlaid_entries(sections);
  std::map<std::string, Yaml> pools;
  for (const Yaml& entry : entries) {
    if (entry.find("hosts") != nullptr) pools[entry.key] = pool_defaults(entry);
  }
  std::vector<ClusterConfig> clusters;
  std::set<std::string> names;
  std::set<std::string> pool_names;
  const auto add = [&](const Yaml& entry) {
    if (const Yaml* enabled = entry.find("enabled"); enabled != nullptr && !enabled->boolean()) return;
    if (clusters.size() == kMaxClusters) entry.fail(fmt::format("more than {} clusters", kMaxClusters));
    const ClusterConfig& cluster = clusters.emplace_back(read_cluster(entry));
    pool_names.insert(lower(cluster.pool));
    if (!names.insert(lower(cluster.name)).second || pool_names.contains(lower(cluster.name)) ||
        names.contains(lower(cluster.pool))) {
      entry.fail("each cluster, host and pool needs a name of its own");
    }
  };
  for (const Yaml& entry : entries) {
    const Yaml* joins = entry.find("pool");
    if (const Yaml* hosts = entry.find("hosts")) {
      for (const Yaml& member : pool_members(*hosts)) add(amend(pools.at(entry.key), member));
    } else {
      add(joins != nullptr && pools.contains(joins->text()) ? amend(pools.at(joins->text()), entry) : entry);
    }
  }
  if (clusters.empty() && !entries.empty()) sections.back().fail("none of them is enabled, or has a host");
  return clusters;
}

std::string checked_name(const Yaml& where, const std::string& name) {
  if (!is_safe_name(name)) {
    where.fail(fmt::format("'{}' must be up to 63 letters, digits and _ . -, starting with a letter or digit", name));
  }
  return name;
}

std::string local_path(const Yaml& value) {
  const std::string path = value.text();
  if (path.starts_with("~/")) return home_directory() + path.substr(1);
  return (std::filesystem::absolute(value.file).parent_path() / path).lexically_normal();
}

StringMap mount_points(const Yaml& value) {
  StringMap mounts;
  for (const Yaml& entry : value.entries()) mounts[entry.key] = remote_path(entry);
  return mounts;
}

}  // namespace cjs
