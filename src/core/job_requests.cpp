#include "core/job_requests.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "core/admission.hpp"
#include "core/inner_request.hpp"
#include "core/job_server.hpp"
#include "core/lifecycle.hpp"
#include "stage/scope.hpp"

namespace cjs {
namespace {

struct Asker {
  Parent parent;
  JobSpec spec;
  InnerNames names;
  std::string directory;
  std::shared_ptr<const Config> config;
  std::shared_ptr<const ClusterConfig> cluster;
};

std::optional<Asker> find_asker(Core& core, const Reach& reach, Token token) {
  Lock lock(core.mutex);
  const race::Copy* copy = core.copy(token);
  if (copy == nullptr || copy->is_waiting() || !copy->is_live()) return std::nullopt;
  const Job& job = core.jobs.active().at(token.job);
  const ClusterConfig& cluster = *reach.site.config;
  Asker asker{{.id = token.job,
               .chain = job.chain,
               .ran_here = cluster.login.is_local(),
               .configuration = job.configuration,
               .is_frozen = job.race.frozen,
               .root = job.confined_to},
              *core.jobs.spec(token.job.number),
              {.own_id = core.name_of(token.job)},
              copy->directory,
              core.config,
              reach.site.config};
  if (cluster.kind != ClusterKind::host && cluster.kind != ClusterKind::slurm) asker.names.remote_id = copy->remote_id;
  lock.unlock();
  asker.names.mirror = asker.directory + "/files";
  asker.parent.has_private_files = path_in_job(cluster, asker.directory, asker.spec.workdir) != asker.spec.workdir;
  return asker;
}

Printout submit_from_job(Core& core, const Asker& asker, const InnerRequest& request, const std::string& key) {
  const Invocation& invocation = request.invocation;
  Parent parent = asker.parent;
  if (parent.root.empty()) {
    const Scope scope = scope_of(*asker.config, *asker.cluster, asker.spec, core.directory);
    parent.root = widened_root(scope, asker.spec.workdir);
  }
  // A job starts in the home directory of the cluster, which means nothing here.
  const bool is_in_root = is_within(invocation.directory, parent.root);
  Submission submission;
  try {
    submission = parse_submission(
        invocation.arguments, {.directory = is_in_root ? invocation.directory : asker.spec.workdir,
                               .environment = invocation.environment,
                               .host = short_host_name(),
                               .now = now(),
                               .read_script = [&](const std::string&) { return request.script; },
                               .is_directory =
                                   [&](const std::string& path) {
                                     std::error_code error;
                                     return is_within(path, parent.root) && std::filesystem::is_directory(path, error);
                                   }});
  } catch (const Error& error) {
    return {.err = error.what() + std::string("\n"), .status = error.status()};
  }
  if (submission.interactive || submission.block) throw Error("-I and -W block=true cannot be used inside a job");
  require_confined(submission.spec, parent.root, &asker.spec);
  std::error_code no_home;
  if (!parent.ran_here &&
      is_within(std::filesystem::weakly_canonical(home_directory(), no_home).native(), parent.root)) {
    require_same_places(submission.spec, asker.spec);
  }
  submission.spec.workdir = std::filesystem::weakly_canonical(submission.spec.workdir);
  submission.spec.origin = asker.spec.origin;
  // These describe the allocation that the parent runs in.
  std::erase_if(submission.spec.exported, [](const auto& variable) {
    return variable.first.starts_with("SLURM") || variable.first.starts_with("CJS_") || variable.first == "TMPDIR";
  });
  const bool quiet = submission.quiet;
  const Accepted job = admit(core, std::move(submission), key, parent);
  return {quiet ? "" : job.text + "\n"};
}

Printout carry_out(Core& core, const Asker& asker, const std::string& bytes, const std::string& key) {
  std::string program = "cjs";
  try {
    if (bytes.size() > kMaxInnerRequestBytes)
      throw Error("the request is larger than " + human_bytes(kMaxInnerRequestBytes));
    const InnerRequest request = in_our_names(parse_inner_request(bytes), asker.names);
    program = request.invocation.program;
    if (program == "qsub") return submit_from_job(core, asker, request, key);
    JobServer chain(core, {.chain = asker.parent.chain});
    return run_pbs_command(request.invocation, chain);
  } catch (const Error& error) {
    return {.err = fmt::format("{}: {}\n", program, error.what()), .status = error.status()};
  }
}

void answer(Core& core, const Reach& reach, Token token, const Asker& asker, const std::string& name) {
  const std::string prelude = fmt::format("cd {} && n={} && ", sh_quote(asker.directory), sh_quote(name));
  const Reply request =
      reach.site.link->run(prelude + fmt::format(R"([ -f "ask.$n" ] && dd if="ask.$n" bs=65536 count={} 2>/dev/null)",
                                                 kMaxInnerRequestBytes / 65536 + 1),
                           std::chrono::seconds(60));
  const Printout printout = carry_out(core, asker, request.output, token_text(core.store_id, token) + "/" + name);
  if (printout.status != 0 && printout.err.starts_with("qsub")) {
    // The job may have stopped waiting for the answer long ago.
    const Lock lock(core.mutex);
    core.edit([&](JobTable::Edit& change) {
      add_note(change.job(token.job), "inside the job, " + split(printout.err, '\n').front());
    });
  }
  // The request goes first, so that a full quota cannot leave it to be answered for ever.
  reach.site.link->quick(
      prelude +
          fmt::format(
              R"(rm -f "gate/ask.$n" "ask.$n" && mkdir "reply.$n" && cd "reply.$n" && take {} >out && take {} >err && echo {} >status)",
              printout.out.size(), printout.err.size(), printout.status),
      printout.out + printout.err);
}

}  // namespace

void answer_requests(Core& core, Station& station, const Reach& reach, Token token) {
  const std::lock_guard one_at_a_time(station.answering);
  const auto asker = find_asker(core, reach, token);
  if (!asker) return;
  const Reply pending = reach.site.link->quick(
      fmt::format(R"(cd {}/gate 2>/dev/null && for n in ask.*; do [ ! -h "$n" ] || echo "${{n#ask.}}"; done)",
                  sh_quote(asker->directory)));
  for (const std::string& name : split_words(pending.output)) answer(core, reach, token, *asker, name);
}

void start_answering(Core& core, Station& station, Token token) {
  if (!station.reach) return;
  station.requests.post(
      [&core, &station, reach = station.reach, token] { answer_requests(core, station, *reach, token); });
}

}  // namespace cjs
