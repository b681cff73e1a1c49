#include "daemon/inner_request.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "route/srun.hpp"

namespace cjs {
namespace {

std::string take_field(std::string_view& bytes) {
  const auto colon = bytes.find(':');
  const std::int64_t length = parse_integer(bytes.substr(0, colon)).value_or(-1);
  if (colon == std::string_view::npos || length < 0 || length > std::ssize(bytes.substr(colon + 1)))
    throw Error("the request is damaged");
  std::string field(bytes.substr(colon + 1, static_cast<std::size_t>(length)));
  bytes.remove_prefix(colon + 1 + field.size());
  return field;
}

std::vector<std::string> take_fields(std::string_view& bytes) {
  std::vector<std::string> fields;
  for (auto count = parse_integer(take_field(bytes)).value_or(0); count > 0; --count)
    fields.push_back(take_field(bytes));
  return fields;
}

// Scripts pass $PBS_JOBID whole or cut at its dot, alone or in a list of dependencies.
std::string with_own_id(const std::string& word, const InnerNames& names) {
  const auto is_the_job = [&](const std::string& text) {
    return text == names.remote_id ||
           (contains(names.remote_id, ".") && text == names.remote_id.substr(0, names.remote_id.find('.')));
  };
  if (!contains(word, "depend=")) return is_the_job(word) ? names.own_id : word;
  std::vector<std::string> clauses = split(replace_all(word, ":0:" + names.remote_id, ":" + names.remote_id), ',');
  for (std::string& clause : clauses) {
    std::vector<std::string> parts = split(clause, ':');
    std::ranges::replace_if(parts, is_the_job, names.own_id);
    clause = join(parts, ":");
  }
  return join(clauses, ",");
}

// In Slurm's commands an id stands alone, after -j or "=", or in a list with commas, colons or question marks.
std::string with_own_number(const std::string& word, const InnerNames& names) {
  std::string result;
  for (std::size_t at = 0; at < word.size();) {
    const bool has_letter = at == 0 && (word.starts_with("-j") || word.starts_with("-d"));
    const std::size_t end = has_letter ? 2 : std::min(word.find_first_of("=,:?+", at), word.size());
    const std::string part = word.substr(at, end - at);
    result += part == names.slurm_id ? names.own_number : part;
    at = end;
    if (!has_letter && at < word.size()) result += word[at++];
  }
  return result;
}

}  // namespace

InnerRequest parse_inner_request(std::string_view bytes) {
  InnerRequest request;
  request.invocation.directory = take_field(bytes);
  const std::vector<std::string> words = take_fields(bytes);
  const std::vector<std::string> programs = provided_commands({.dialect = Dialect::slurm});
  if (words.empty() || words[0] == "srun" || std::ranges::count(programs, words[0]) == 0)
    throw Error("the request is damaged");
  request.invocation.program = words[0];
  request.invocation.arguments.assign(words.begin() + 1, words.end());
  for (const std::string& variable : take_fields(bytes)) {
    const auto equals = variable.find('=');
    if (equals != std::string::npos)
      request.invocation.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  request.script = bytes;
  return request;
}

InnerRequest in_our_names(InnerRequest request, const InnerNames& names) {
  const auto unmirror = [&](std::string& text) { text = replace_all(text, names.mirror, ""); };
  Invocation& invocation = request.invocation;
  unmirror(invocation.directory);
  unmirror(request.script);
  for (auto& [name, value] : invocation.environment) unmirror(value);
  const auto shown = invocation.environment.find("SLURM_JOB_ID");
  const bool knows_site_number = shown != invocation.environment.end() && shown->second == names.slurm_id;
  for (std::string& word : invocation.arguments) {
    unmirror(word);
    if (invocation.program.starts_with('s')) {
      if (knows_site_number && (invocation.program != "sbatch" || contains(word, "after")))
        word = with_own_number(word, names);
      continue;
    }
    const bool may_be_id = invocation.program != "qsub" || contains(word, "depend=");
    if (may_be_id && !names.remote_id.empty()) word = with_own_id(word, names);
  }
  return request;
}

void require_same_places(const JobSpec& job, const JobSpec& parent) {
  const auto is_known = [&](const std::string& path) {
    return path.empty() || path == "/dev/null" || path == parent.stdout_path || path == parent.stderr_path;
  };
  if (job.workdir != parent.workdir || !job.stage_in.empty() || !job.stage_out.empty() || !is_known(job.stdout_path) ||
      !is_known(job.stderr_path)) {
    throw Error("a job submitted from the home directory may not name other places there", pbs_status::kUnauthorized);
  }
}

void require_confined(const JobSpec& job, const std::string& root, const JobSpec* parent) {
  const auto require = [&](const std::string& path) {
    std::error_code error;
    if (!is_within(std::filesystem::weakly_canonical(path, error).native(), root) || error) {
      throw Error("a job may reach only its own directory, " + root + ", and not " + one_line(path),
                  pbs_status::kUnauthorized);
    }
  };
  require(job.workdir);
  for (const auto* files : {&job.stage_in, &job.stage_out}) {
    for (const StagedFile& file : *files) {
      if (!file.cluster.empty())
        throw Error("a job may not stage files on " + one_line(file.cluster), pbs_status::kUnauthorized);
      require(file.path);
      require(std::filesystem::path(job.workdir) / file.job_path);
    }
  }
  if (parent == nullptr) return;
  for (const std::string& path : {job.stdout_path, job.stderr_path}) {
    if (!path.empty() && path != "/dev/null" && path != parent->stdout_path && path != parent->stderr_path)
      require(path);
  }
}

}  // namespace cjs
