// A job's results and output, home.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cluster/client.hpp"
#include "cluster/direct_output.hpp"
#include "cluster/site_output.hpp"
#include "job/sbatch_values.hpp"
#include "job/submission.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// Whether the site's text for standard output, or for `error`, goes to the job's error file.
bool goes_to_error(const JobSpec& spec, bool error) { return spec.join == "n" ? error : spec.join == "eo"; }

// In PBS's words, which people search their error files for.
void add_walltime_line(std::string& text, Seconds seconds, Seconds limit) {
  constexpr std::string_view kWords = "=>> PBS: job killed: walltime";
  if (limit != 0 && !contains(text, kWords))
    text += fmt::format("{} {} exceeded limit {}\n", kWords, std::max(seconds, limit), limit);
}

// The same in Slurm's.
void add_time_limit_line(std::string& text, JobId id) {
  if (!contains(text, "DUE TO TIME LIMIT"))
    text += fmt::format("slurmstepd: error: *** JOB {} CANCELLED DUE TO TIME LIMIT ***\n", slurm_job_number(id));
}

// Of a run that has ended, or that a subjob of a bundle never began.
WantedOutput wanted_output(const engine::Collect& command, const engine::Collect::Earlier& run,
                           std::array<engine::SiteText, 2> texts) {
  const JobSpec& spec = *command.spec;
  const JobId id = run.token.job;
  WantedOutput wanted{.index = id.index,
                      .job_id = to_string(id, command.server),
                      .appends = run.append_output || appends_to_output(spec),
                      .began = run.seen.runs > 0};
  const OutputPaths paths = output_paths(spec, id, command.server, run.seen.node);
  const auto& exit = run.seen.exit;
  const bool succeeded = exit && exit->cause == race::Exit::Cause::finished && exit->status == 0;
  if (!succeeded || !contains(spec.remove, "o")) wanted.streams[0].path = paths.out;
  if (!succeeded || !contains(spec.remove, "e")) wanted.streams[1].path = paths.err;
  if (run.kill == Kill::walltime && spec.dialect == Dialect::slurm) {
    add_time_limit_line(texts[1].after, id);
  } else if (run.kill == Kill::walltime) {
    add_walltime_line(texts[1].after, run.seconds, spec.resources.walltime);
  }
  for (const bool error : {false, true}) {
    WantedOutput::Stream& stream = wanted.streams.at(goes_to_error(spec, error));
    stream.prefix += texts.at(error).before;
    stream.suffix += texts.at(error).after;
  }
  return wanted;
}

void ask_for(CollectRequest& request, const WantedOutput& wanted) {
  const auto& [out, error] = wanted.streams;
  request.stdout_path = out.path;
  request.stdout_prefix = out.prefix;
  request.stdout_suffix = out.suffix;
  request.stderr_path = error.path;
  request.stderr_prefix = error.prefix;
  request.stderr_suffix = error.suffix;
}

// What concerns the subjob that the directory is collected for becomes the directory's.
void share_out(Collected& collected, std::int64_t last, engine::Collect::Result& result) {
  for (auto& [index, member] : collected.members) {
    if (index != last) {
      if (!member.notes.empty()) result.earlier_notes[index] = std::move(member.notes);
      continue;
    }
    std::ranges::move(member.notes, std::back_inserter(result.notes));
    collected.stdout_path = member.paths[0];
    collected.stderr_path = member.paths[1];
  }
}

}  // namespace

// Output that was written in place is home already, and is only finished.
Collected ClusterClient::collect(const engine::Collect& command, CollectRequest request,
                                 const Progress& progress) const {
  auto direct = direct_outputs(*endpoint_.config, *command.spec, command.token.job, command.server, command.directory);
  std::erase_if(direct, [&](const DirectOutput& output) {
    return request.interim || request.is_bundle || !was_written_directly(endpoint_, command.directory, output);
  });
  const std::array<std::string, 2> wanted{request.stdout_path, request.stderr_path};
  for (const DirectOutput& output : direct) {
    for (const std::string& stream : output.streams)
      (stream == "stdout" ? request.stdout_path : request.stderr_path) = "";
  }
  Collected collected = stager_.collect(endpoint_, *command.spec, request, progress);
  for (const DirectOutput& output : direct) {
    stager_.set_aside(request, *command.spec, output.hidden_path + ".old", output.path);
    const bool has_out = output.streams.front() == "stdout" && !wanted[0].empty();
    const bool has_error = output.streams.back() == "stderr" && !wanted[1].empty();
    if (!has_out && !has_error) {
      remove_direct_output(output);
      continue;
    }
    const std::string path =
        finish_direct_output(output, (has_out ? request.stdout_prefix : "") + (has_error ? request.stderr_prefix : ""),
                             (has_out ? request.stdout_suffix : "") + (has_error ? request.stderr_suffix : ""),
                             request.job_id, collected.notes);
    if (has_out) collected.stdout_path = path;
    if (has_error) collected.stderr_path = path;
  }
  return collected;
}

engine::Collect::Result ClusterClient::perform(const engine::Collect& command, const Progress& progress) const {
  const JobSpec& spec = *command.spec;
  const auto& exit = command.seen.exit;
  CollectRequest request{.directory = command.directory,
                         .manifest = command.manifest,
                         .job_id = to_string(command.token.job, command.server),
                         .append_output = command.append_output || appends_to_output(spec),
                         .interim = command.interim_for.has_value(),
                         .only_live = command.only_live,
                         .brings_results = !command.only_live || (!spec.marks.live.empty() &&
                                                                  !used_in_place(*endpoint_.config, spec.workdir)),
                         .job = command.token.job,
                         .deleted_at = command.deleted_at,
                         .max_undo_bytes = command.max_undo_bytes,
                         .is_bundle = command.is_bundled};
  if (command.only_live && command.is_bundled) return {};
  if (command.only_live) {
    const OutputPaths paths = output_paths(spec, command.token.job, command.server);
    // A rerun's is added to the earlier run's at its end, and -R may yet drop it.
    const auto grows_here = [&](const char* stream, const std::string& path) {
      return contains(spec.keep, stream) && !contains(spec.remove, stream) && !command.append_output &&
             !used_in_place(*endpoint_.config, path) && paths.out != paths.err;
    };
    if (grows_here("o", paths.out)) request.stdout_path = paths.out;
    if (grows_here("e", paths.err)) request.stderr_path = paths.err;
    if (request.stdout_path.empty() && request.stderr_path.empty() && !request.brings_results) return {};
  }
  const auto& texts = command.site_texts;
  for (const engine::Collect::Earlier& run : command.earlier)
    request.members.push_back(wanted_output(command, run, {}));
  if (!request.interim) {
    request.began = command.seen.runs > 0 || !command.earlier.empty();
    request.witness = exit ? exit->witness : "";
    request.last_try = command.last_try;
    const WantedOutput last = wanted_output(
        command, {command.token, command.seen, command.append_output, command.kill, command.seconds}, texts);
    command.is_bundled ? request.members.push_back(last) : ask_for(request, last);
  }
  Collected collected = collect(command, std::move(request), progress);
  engine::Collect::Result result{
      std::move(collected.notes), !collected.missing.empty(), collected.is_whole, {}, std::move(collected.array_notes)};
  share_out(collected, command.token.job.index, result);
  for (const bool error : {false, true}) {
    const std::string& path = goes_to_error(spec, error) ? collected.stderr_path : collected.stdout_path;
    result.site_streams.push_back({texts.at(error).bytes, path, file_stamp(path)});
  }
  return result;
}

}  // namespace cjs
