#include "daemon/job_requests.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/text.hpp"
#include "daemon/admission.hpp"
#include "daemon/inner_request.hpp"
#include "daemon/job_server.hpp"
#include "job/sbatch.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/slurm.hpp"
#include "stage/scope.hpp"
#include "stage/workspace.hpp"

namespace cjs {
namespace {

struct Asker {
  engine::Parent parent;
  JobSpec spec;
  InnerNames names;
  std::string directory;
  std::shared_ptr<const Config> config;
  std::shared_ptr<const ClusterConfig> cluster;
  std::string manifest;
};

std::optional<Asker> find_asker(engine::State& state, const std::shared_ptr<const ClusterConfig>& cluster,
                                Token token) {
  const race::Copy* copy = state.copy(token);
  if (copy == nullptr || copy->is_waiting() || !copy->is_live()) return std::nullopt;
  const Job& job = state.jobs.active().at(token.job);
  const JobSpec& spec = *state.jobs.spec(token.job.number);
  const std::string& directory = copy->run.directory;
  const std::string workspace = workspace_on(*cluster, spec);
  const bool has_private_files = !workspace.empty() || path_in_job(*cluster, directory, spec.workdir) != spec.workdir;
  return Asker{{token.job, job.chain, cluster->login.is_local(), has_private_files, job.confined_to},
               spec,
               {(workspace.empty() ? directory : workspace) + "/files",
                traits_of(*cluster).shows_job_its_id ? copy->allocation.remote_id : "", state.name_of(token.job),
                traits_of(*cluster).dialect == Dialect::slurm ? sequence_of(copy->allocation.remote_id) : "",
                std::to_string(slurm_job_number(token.job))},
               directory,
               state.configuration.config,
               cluster,
               state.store.manifest(token.job, token.serial)};
}

Printout submit_from_job(Daemon& daemon, const Asker& asker, const InnerRequest& request, const std::string& key) {
  const Invocation& invocation = request.invocation;
  engine::Parent parent = asker.parent;
  if (parent.root.empty()) {
    const Scope scope = scope_of(*asker.config, *asker.cluster, asker.spec, daemon.directory);
    parent.root = widened_root(scope, asker.spec.workdir);
  }
  // A job starts in the home directory of the cluster, which means nothing here.
  const bool is_in_root = is_within(invocation.directory, parent.root);
  const bool is_sbatch = invocation.program == "sbatch";
  Submission submission;
  try {
    submission = (is_sbatch ? parse_sbatch : parse_submission)(
        invocation.arguments, {.directory = is_in_root ? invocation.directory : asker.spec.workdir,
                               .environment = invocation.environment,
                               .host = short_host_name(),
                               .now = now(),
                               .read_script = [&](const std::string&) { return request.script; },
                               .is_directory =
                                   [&](const std::string& path) {
                                     std::error_code error;
                                     return is_within(path, parent.root) && std::filesystem::is_directory(path, error);
                                   },
                               .user = user_name,
                               .umask = asker.spec.umask});
  } catch (const Error& error) {
    return {.err = error.what() + std::string("\n"), .status = error.status()};
  }
  const StringMap& options = submission.spec.sbatch_options;
  if (options.contains("version")) return {fmt::format("slurm {}\n", kSlurmVersion)};
  if (options.contains("help") || options.contains("usage")) return {sbatch_help()};
  if (submission.interactive || submission.block || options.contains("test-only"))
    throw Error((is_sbatch ? "--wait and --test-only" : "-I and -W block=true") +
                std::string(" cannot be used inside a job"));
  require_confined(submission.spec, parent.root, &asker.spec);
  std::error_code no_home;
  if (!parent.ran_here &&
      is_within(std::filesystem::weakly_canonical(home_directory(), no_home).native(), parent.root)) {
    require_same_places(submission.spec, asker.spec);
  }
  submission.spec.workdir = std::filesystem::weakly_canonical(submission.spec.workdir);
  submission.spec.origin = asker.spec.origin;
  submission.spec.reach =
      parent.ran_here ? asker.spec.reach.value_or(Reach{.read = {"/"}}) : Stager::reach_of(asker.manifest);
  // These describe the allocation that the parent runs in.
  std::erase_if(submission.spec.exported, [](const auto& variable) {
    return variable.first.starts_with("SLURM") || variable.first.starts_with("CJS_") || variable.first == "TMPDIR";
  });
  if (!is_sbatch) {
    const Accepted job = admit(daemon, submission, key, parent);
    return {submission.quiet ? "" : job.text + "\n"};
  }
  try {
    return {submitted_text(submission.spec, admit(daemon, submission, key, parent).id)};
  } catch (const Error& error) {
    throw Error("Batch job submission failed: " + slurm_refusal(error));
  }
}

Printout carry_out(Daemon& daemon, const Asker& asker, const std::string& bytes, const std::string& key) {
  std::string program = "cjs";
  try {
    if (bytes.size() > kMaxInnerRequestBytes)
      throw Error("the request is larger than " + human_bytes(kMaxInnerRequestBytes));
    const InnerRequest request = in_our_names(parse_inner_request(bytes), asker.names);
    program = request.invocation.program;
    if (program == "qsub" || program == "sbatch") return submit_from_job(daemon, asker, request, key);
    JobServer chain(daemon, {.chain = asker.parent.chain});
    return (is_slurm_view(program) ? run_slurm_command : run_pbs_command)(request.invocation, chain, {});
  } catch (const Error& error) {
    if (program.starts_with('s')) return {.err = fmt::format("{}: error: {}\n", program, error.what()), .status = 1};
    return {.err = fmt::format("{}: {}\n", program, error.what()), .status = error.status()};
  }
}

}  // namespace

Nothing answer_requests(Daemon& daemon, const ClusterClient& client, Token token) {
  const auto asker = daemon.call([&] { return find_asker(daemon.state(), client.endpoint().config, token); });
  if (!asker) return {};
  const std::string key = token_text(daemon.call([&] { return daemon.state().store_id; }), token) + "/";
  for (const std::string& name : client.pending_requests(asker->directory)) {
    const Printout printout =
        carry_out(daemon, *asker, client.read_request(asker->directory, name, kMaxInnerRequestBytes), key + name);
    // The job may have stopped waiting for the answer long ago.
    if (printout.status != 0 && (printout.err.starts_with("qsub") || printout.err.starts_with("sbatch"))) {
      daemon.send(engine::AddNote{token.job, "inside the job, " + split(printout.err, '\n').front()});
    }
    client.reply(asker->directory, name, printout);
  }
  return {};
}

}  // namespace cjs
