#include "job/paths.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxPathBytes = 4096;

std::string below(const std::string& directory, std::string_view relative) {
  return (std::filesystem::path(directory) / relative).string();
}

std::string normal_path(const std::string& path) { return std::filesystem::path(path).lexically_normal().string(); }

// The length of $NAME or ${NAME} at the start of `text`, or 0.
std::size_t variable_length(std::string_view text, const std::string& name) {
  if (text.starts_with("${" + name + "}")) return name.size() + 3;
  if (!text.starts_with("$" + name)) return 0;
  const bool goes_on = text.size() > name.size() + 1 && is_identifier(text.substr(1, name.size() + 1));
  return goes_on ? 0 : name.size() + 1;
}

std::string home_of(const SubmitContext& context) {
  const auto home = context.environment.find("HOME");
  if (home == context.environment.end() || !home->second.starts_with('/')) throw BadValue("HOME is not set");
  return home->second;
}

struct HostAndPath {
  std::string host;  // empty if there is none
  std::string path;
};

HostAndPath split_host(std::string_view text) {
  const auto colon = text.find(':');
  const std::string_view host = text.substr(0, colon);
  const std::string letters = replace_all(replace_all(host, "-", "_"), ".", "_");
  if (colon == text.npos || host.empty() || !is_identifier("_" + letters)) return {"", std::string(text)};
  return {std::string(host), std::string(text.substr(colon + 1))};
}

bool is_this_machine(const std::string& host, const SubmitContext& context) {
  return host == "localhost" || same_host(host, context.host);
}

// With a host in front, PBS takes a relative path from the home directory.
std::string local_path(const HostAndPath& named, const SubmitContext& context) {
  if (named.path.empty()) throw BadValue("the path is empty");
  const bool from_home = !named.host.empty() && named.path.find_first_of("/~$") != 0;
  return from_home ? below(home_of(context), named.path) : absolute_path(named.path, context);
}

void check_path_length(std::string_view typed) {
  if (typed.size() > kMaxPathBytes) throw BadValue(fmt::format("a path is at most {} bytes", kMaxPathBytes));
}

struct Expansion {
  std::string text;
  bool names_subjob = false;
};

Expansion expand_job_variables(std::string_view text, const JobSpec& job, JobId id, const std::string& server) {
  const std::string index = id.is_subjob() ? std::to_string(id.index) : id.is_array() ? std::string(kIndexMark) : "";
  const StringMap variables{{"PBS_JOBID", to_string(id, server)},
                            {"PBS_JOBNAME", job.name},
                            {"PBS_ARRAY_INDEX", index},
                            {"PBS_ARRAYID", index},
                            {"PBS_SUBREQNO", index}};
  Expansion result;
  while (!text.empty()) {
    std::size_t used = 0;
    const auto substitute = [&](std::size_t length, const std::string& value, bool names_subjob) {
      if (used > 0 || length == 0) return;
      used = length;
      result.text += value;
      result.names_subjob |= names_subjob;
    };
    if (text[0] == '$') {
      for (const auto& [name, value] : variables) substitute(variable_length(text, name), value, name != "PBS_JOBNAME");
    }
    if (job.array && text.starts_with(kIndexMark)) substitute(kIndexMark.size(), index, true);
    if (job.dialect == Dialect::nqsv && text.starts_with("%s")) substitute(2, variables.at("PBS_JOBID"), true);
    if (used == 0) result.text += text[used++];
    text.remove_prefix(used);
  }
  return result;
}

}  // namespace

std::string absolute_path(std::string_view typed, const SubmitContext& context) {
  if (typed == "~" || typed.starts_with("~/")) return home_of(context).append(typed.substr(1));
  for (const std::string name : {"HOME", "PBS_O_HOME", "PBS_O_WORKDIR"}) {
    if (const auto length = variable_length(typed, name)) {
      return (name == "PBS_O_WORKDIR" ? std::string(context.directory) : home_of(context)).append(typed.substr(length));
    }
  }
  return below(context.directory, typed);
}

std::string parse_output_path(std::string_view typed, const SubmitContext& context) {
  check_path_length(typed);
  const HostAndPath named = split_host(typed);
  if (!named.host.empty() && !is_this_machine(named.host, context)) {
    throw BadValue(
        fmt::format("output comes to this machine, not {}; for a file so named, write ./{}", named.host, typed));
  }
  std::string path = local_path(named, context);
  if (!path.ends_with('/') && context.is_directory && context.is_directory(path)) path += '/';
  return path;
}

StagedFile parse_staged_file(std::string_view typed, const SubmitContext& context) {
  check_path_length(typed);
  const auto is_storage = [](std::string_view text) { return text.starts_with('/') || !split_host(text).host.empty(); };
  auto at = typed.find('@');
  while (at != typed.npos && !is_storage(typed.substr(at + 1))) at = typed.find('@', at + 1);
  const HostAndPath kept = split_host(at == typed.npos ? typed : typed.substr(at + 1));
  if (at == 0 || (at == typed.npos && kept.host.empty())) {
    throw BadValue("write each file as PATH_IN_JOB@HOST:PATH or CLUSTER:/PATH");
  }

  StagedFile file;
  if (kept.host.empty() || is_this_machine(kept.host, context)) {
    file.path = normal_path(local_path(kept, context));
  } else if (kept.path.starts_with('/')) {
    file.cluster = kept.host;
    file.path = normal_path(kept.path);
  } else {
    throw BadValue(fmt::format("a path on {} must be absolute", kept.host));
  }
  const std::filesystem::path whole = file.path;
  file.job_path = at != typed.npos ? normal_path(std::string(typed.substr(0, at)))
                                   : (whole.has_filename() ? whole : whole.parent_path()).filename().string();
  if (file.job_path.empty()) throw BadValue("name the path in the job too, as PATH_IN_JOB@CLUSTER:/");
  return file;
}

std::string stream_path(const JobSpec& job, char stream, JobId id, const std::string& server, const std::string& node) {
  const std::string& given = stream == 'o' ? job.stdout_path : job.stderr_path;
  if (job.dialect == Dialect::slurm) {
    const std::string& pattern = given.empty() ? job.stdout_path : given;
    const std::string_view name = !pattern.ends_with('/') ? "" : job.array ? "slurm-%A_%a.out" : "slurm-%j.out";
    return expand_file_pattern(pattern + std::string(name), job, id, node);
  }
  const bool torque = job.dialect == Dialect::torque;
  std::string suffix;
  if (id.is_subjob()) suffix = fmt::format("{}{}", torque ? '-' : '.', id.index);
  if (id.is_array()) suffix = fmt::format("{}{}", torque ? '-' : '.', kIndexMark);
  const std::string default_name = fmt::format("{}.{}{}{}", job.name, stream, id.number, suffix);
  if (given.empty()) return below(job.workdir, default_name);
  if (given == "/dev/null") return given;

  // The submit directory's own name is not the user's pattern.
  const std::size_t fixed = is_within(given, job.workdir) ? std::min(job.workdir.size(), given.size()) : 0;
  const Expansion expanded = expand_job_variables(std::string_view(given).substr(fixed), job, id, server);
  const std::string path = given.substr(0, fixed) + expanded.text;
  if (!path.ends_with('/')) return torque && !expanded.names_subjob ? path + suffix : path;
  if (job.dialect != Dialect::pbspro) return path + default_name;
  return fmt::format("{}{}.{}", path, to_string(id, server), stream == 'o' ? "OU" : "ER");
}

std::vector<std::string> replaceable_outputs(const JobSpec& job) {
  constexpr std::size_t kMostPaths = 20'000;  // sbatch waits while they are looked at
  if (job.dialect != Dialect::slurm) return {job.stdout_path, job.stderr_path};
  std::vector<std::string> paths;
  if (appends_to_output(job)) return paths;
  const auto ranges = job.array ? job.array->ranges : std::vector<IndexRange>{{JobId::kPlain, JobId::kPlain}};
  for (const std::string& pattern : {job.stdout_path, job.stderr_path}) {
    if (pattern.empty() || names_job_number(pattern, job)) continue;
    for (const IndexRange& range : ranges) {
      for (std::int64_t index = range.first; index <= range.last && paths.size() < kMostPaths; index += range.step)
        paths.push_back(expand_file_pattern(pattern, job, {0, index}));
    }
  }
  return paths;
}

OutputPaths output_paths(const JobSpec& job, JobId id, const std::string& server, const std::string& node) {
  const auto settled = [&](char stream) {
    const std::string path = normal_path(stream_path(job, stream, id, server, node));
    return path == "/dev/null" ? "" : path;
  };
  return {.out = job.join == "eo" ? "" : settled('o'), .err = job.join == "oe" ? "" : settled('e')};
}

}  // namespace cjs
