// A job's files, out and home.
#include <fmt/format.h>

#include "base/text.hpp"
#include "cluster/client.hpp"
#include "cluster/direct_output.hpp"
#include "cluster/site_output.hpp"
#include "job/sbatch_values.hpp"
#include "job/submission.hpp"
#include "software/supply.hpp"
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

}  // namespace

engine::SendInputs::Result ClusterClient::perform(const engine::SendInputs& command, const Progress& progress) const {
  SentInputs sent =
      stager_.send(*command.config, endpoint_, *command.spec, progress, command.snapshot,
                   [&](const Supply& supply) { supply_software(stager_, endpoint_, *command.spec, supply, progress); });
  return {std::move(sent.script), std::move(sent.manifest), std::move(sent.notes), std::move(sent.targets_seen),
          sent.lease};
}

Nothing ClusterClient::perform(const engine::MakeCopy& command) const {
  const std::string& directory = command.directory;
  const JobSpec& spec = *command.spec;
  const std::string direct_output = direct_output_script(
      endpoint_, spec, direct_outputs(*endpoint_.config, spec, command.token.job, command.server, directory));
  const std::string archive =
      tar_of(copy_files({spec, command.token.job, command.server, *endpoint_.config, *adapter_, command.request, user_,
                         directory, command.inputs.script, command.closes_at, direct_output}));
  std::vector<std::string> words{"make_copy", directory, command.entrusted ? "holder.0" : "ticket.0"};
  if (traits_of(*endpoint_.config).has_queue)
    words.insert(words.end(), {site_output_path(directory, false), site_output_path(directory, true)});
  const Reply reply = endpoint_.link->quick(mark_command(command.mark) + in_spool(words), archive);
  if (reply.status != 0) throw Error("cannot write to the spool: " + complaint(reply));
  return {};
}

// Output that was written in place is home already, and is only finished.
Collected ClusterClient::collect(const engine::Collect& command, CollectRequest request,
                                 const Progress& progress) const {
  auto direct = direct_outputs(*endpoint_.config, *command.spec, command.token.job, command.server, command.directory);
  std::erase_if(direct, [&](const DirectOutput& output) {
    return request.interim || !was_written_directly(endpoint_, command.directory, output);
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
                         .max_undo_bytes = command.max_undo_bytes};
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
  auto texts = command.site_texts;
  if (!request.interim) {
    request.began = command.seen.runs > 0;
    request.witness = exit ? exit->witness : "";
    request.last_try = command.last_try;
    const OutputPaths paths = output_paths(spec, command.token.job, command.server, command.seen.node);
    const bool succeeded = exit && exit->cause == race::Exit::Cause::finished && exit->status == 0;
    if (!succeeded || !contains(spec.remove, "o")) request.stdout_path = paths.out;
    if (!succeeded || !contains(spec.remove, "e")) request.stderr_path = paths.err;
  }
  if (command.kill == Kill::walltime && spec.dialect == Dialect::slurm) {
    add_time_limit_line(texts[1].after, command.token.job);
  } else if (command.kill == Kill::walltime) {
    add_walltime_line(texts[1].after, command.seconds, spec.resources.walltime);
  }
  for (const bool error : {false, true}) {
    (goes_to_error(spec, error) ? request.stderr_prefix : request.stdout_prefix) += texts.at(error).before;
    (goes_to_error(spec, error) ? request.stderr_suffix : request.stdout_suffix) += texts.at(error).after;
  }
  Collected collected = collect(command, std::move(request), progress);
  engine::Collect::Result result{
      std::move(collected.notes), !collected.missing.empty(), collected.is_whole, {}, std::move(collected.array_notes)};
  for (const bool error : {false, true}) {
    const std::string& path = goes_to_error(spec, error) ? collected.stderr_path : collected.stdout_path;
    result.site_streams.push_back({texts.at(error).bytes, path, file_stamp(path)});
  }
  return result;
}

}  // namespace cjs
