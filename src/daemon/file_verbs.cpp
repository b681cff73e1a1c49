// `cjs ls`, `tail` and `get`: tells src/browse where a job's files are.
#include <algorithm>

#include "browse/get.hpp"
#include "daemon/verbs.hpp"
#include "pbs/job_id.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kGetNewsEveryMs = 200;

// The latest of the job's copies whose directory was kept. If it never won, only the last part of that is known.
std::optional<race::Copy> kept_copy_of(Daemon& daemon, const Job& job) {
  std::optional<race::Copy> latest;
  for (const race::Copy& copy : job.race.copies) {
    if (copy.run.kept) latest = copy;
  }
  for (const auto& [name, entry] : daemon.store().kept_copies()) {
    const auto token = parse_token(daemon.state().store_id, name);
    if (!token || token->job != job.row.id || (latest && latest->serial >= token->serial)) continue;
    const std::string directory = name_of_copy(job.directory) == name ? job.directory : name;
    latest = {.serial = token->serial, .allocation = {.cluster = job.row.cluster, .entry = entry}, .run = {directory}};
  }
  return latest;
}

JobFiles files_of_job(Daemon& daemon, const PathOfJob& asked, bool takes_arrays) {
  const JobId id = asked.id;
  JobFiles files{.workdir = asked.directory, .stage = JobStage::ended};
  files.find_endpoint = [&daemon](const std::string& cluster) { return daemon.client_named(cluster)->endpoint(); };
  std::optional<race::Copy> copy;
  const bool is_known = daemon.call([&] {
    engine::State& state = daemon.state();
    files.name = state.name_of(id);
    const auto job = state.jobs.find(id);
    if (!job) return false;
    const auto spec = state.jobs.spec(id.number);
    files.workdir = spec->workdir;
    if (job->array) return true;
    files.outputs = output_paths(*spec, id, state.configuration.config->server);
    const race::Copy* winner = job->race.winner();
    files.has_started = job->row.started != 0 && (job->is_finished() || winner != nullptr);
    if (!job->is_finished()) {
      files.stage = files.has_started ? JobStage::running : JobStage::waiting;
      if (files.has_started) copy = *winner;
      return true;
    }
    copy = kept_copy_of(daemon, *job);
    for (std::size_t index = 0; index < job->site_streams.size(); ++index) {
      std::string& path = index == 0 ? files.outputs.out : files.outputs.err;
      const std::string& landed = job->site_streams[index].path;
      if (!path.empty() && !landed.empty() && !landed.ends_with(".site")) path = landed;
    }
    if (files.outputs.err == files.outputs.out) files.outputs.err.clear();
    return true;
  });
  if (files.stage == JobStage::ended) {
    files.stayed = daemon.executor().stager.stayed();
    std::erase_if(files.stayed, [&](const StayedFile& file) { return !is_or_holds(id, file.job); });
    files.has_started = files.has_started || copy || !files.stayed.empty();
  }
  if (!is_known && files.stayed.empty()) throw unknown_job(files.name);
  if (id.is_array() && (files.stayed.empty() || !takes_arrays))
    throw Error(files.name + " is an array: name one of its subjobs");
  if (!copy) return files;
  files.endpoint = [&daemon, copy] { return daemon.client_of(*copy)->endpoint(); };
  files.directory = copy->run.directory;
  if (copy->run.is_bundled) files.stream_ending = "." + std::to_string(id.index);
  if (!files.directory.starts_with('/'))
    files.directory = daemon.client_of(*copy)->login().copies + "/" + files.directory;
  return files;
}

// A job may end, and its directory go, while that is looked at.
bool has_moved_on(Daemon& daemon, const JobFiles& job, const PathOfJob& asked) {
  return job.stage == JobStage::running && files_of_job(daemon, asked, true).stage != JobStage::running;
}

template <class Look>
auto look_at_job(Daemon& daemon, const PathOfJob& asked, Look look) {
  const JobFiles job = files_of_job(daemon, asked, true);
  try {
    return look(job);
  } catch (const NoSuchFile&) {
    if (!has_moved_on(daemon, job, asked)) throw;
    return look(files_of_job(daemon, asked, true));
  }
}

}  // namespace

void serve_file_verbs(Daemon& daemon, CoreServices& services) {
  services.serve("list-files", [&daemon](Connection& caller) {
    const auto request = caller.receive<ListRequest>();
    caller.send(look_at_job(daemon, request.file, [&](const JobFiles& job) { return list_files(job, request); }));
  });
  services.serve("read-file", [&daemon](Connection& caller) {
    const auto request = caller.receive<ReadRequest>();
    const JobFiles job = files_of_job(daemon, request.file, false);
    const FilePiece piece = read_file_piece(job, request);
    const bool is_stale = !piece.size && has_moved_on(daemon, job, request.file);
    caller.send(is_stale ? read_file_piece(files_of_job(daemon, request.file, false), request) : piece);
  });
  services.serve("get-files", [&daemon](Connection& caller) {
    const auto request = caller.receive<GetRequest>();
    std::int64_t next_ms = 0;
    const Progress tell = [&](std::int64_t done, std::int64_t total) {
      if (steady_milliseconds() < next_ms) return;
      next_ms = steady_milliseconds() + kGetNewsEveryMs;
      caller.send(GetNews{done, total});  // it throws once the caller has gone, which ends the transfer
    };
    caller.send(look_at_job(daemon, request.file, [&](const JobFiles& job) {
      GetNews end = get_files(job, request, tell);
      if (!end.troubles.empty() && has_moved_on(daemon, job, request.file))
        end.troubles.push_back(job.name + " has ended meanwhile");
      return end;
    }));
  });
}

}  // namespace cjs
