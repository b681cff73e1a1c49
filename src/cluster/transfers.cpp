// A job's inputs and its copy's directory, out.
#include "cluster/client.hpp"
#include "cluster/direct_output.hpp"
#include "cluster/site_output.hpp"
#include "software/supply.hpp"

namespace cjs {
namespace {

std::vector<PackedFile> without_hard_links(const std::vector<PackedFile>& files) {
  std::vector<PackedFile> plain;
  for (const PackedFile& file : files) {
    plain.push_back({file.name, file.content, file.mode});
    for (const std::string& name : file.other_names) plain.push_back({name, file.content, file.mode});
  }
  return plain;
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
  CopyPlan plan{.spec = spec,
                .id = command.token.job,
                .server = command.server,
                .cluster = *endpoint_.config,
                .adapter = *adapter_,
                .request = command.request,
                .user = user_,
                .directory = directory,
                .inputs_script = command.inputs.script,
                .closes_at = command.closes_at,
                .is_packed = command.is_packed,
                .default_walltime = command.default_walltime,
                .members = command.members};
  if (!command.runner && !plan.is_bundle()) {
    plan.direct_output =
        direct_output_script(endpoint_, spec, direct_outputs(plan.cluster, spec, plan.id, command.server, directory));
  }
  const std::vector<PackedFile> files = command.runner ? runner_files(plan, *command.runner) : copy_files(plan);
  const std::string archive = tar_of(lacks_hard_links_ ? without_hard_links(files) : files);
  std::vector<std::string> words{"make_copy", directory, command.entrusted ? "holder.0" : "ticket.0"};
  if (!command.is_packed && traits_of(*endpoint_.config).has_queue)
    words.insert(words.end(), {site_output_path(directory, false), site_output_path(directory, true)});
  const Reply reply = endpoint_.link->quick(mark_command(command.mark) + in_spool(words), archive);
  if (reply.status != 0 && (contains(reply.output, "hard link") || contains(reply.output, "hardlink")))
    lacks_hard_links_ = true;
  if (reply.status != 0) throw Error("cannot write to the spool: " + complaint(reply));
  return {};
}

}  // namespace cjs
