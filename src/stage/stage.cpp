#include "stage/stage.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "stage/paths.hpp"
#include "stage/spool.hpp"
#include "stage/stager_state.hpp"
#include "stage/targets.hpp"

namespace cjs {
namespace {

std::vector<std::string> at_most_a_screen(std::vector<std::string> notes) {
  constexpr std::size_t kMaxNotes = 20;
  if (notes.size() > kMaxNotes + 1) {
    const std::size_t more = notes.size() - kMaxNotes;
    notes.resize(kMaxNotes);
    notes.push_back(fmt::format("and {} more like these", more));
  }
  for (std::string& note : notes) note = one_line(note);
  return notes;
}

}  // namespace

struct Stager::State : StagerState {};

Stager::Stager(std::string state_directory, EndpointFinder find_endpoint) : state_(std::make_unique<State>()) {
  state_->state_directory = std::move(state_directory);
  state_->find_endpoint = std::move(find_endpoint);
}

Stager::~Stager() = default;

InputSummary Stager::measure(const Config& config, const ClusterConfig& cluster, const JobSpec& job) const {
  if (const std::string cause = unknown_store(config, job); !cause.empty()) throw StageRefused(cause);
  const Scope scope = scope_of(config, cluster, job, state_->state_directory);
  InputSummary summary{.root = scope.roots.empty() ? "" : scope.roots.front()};
  for (const std::string& root : scope.roots) {
    const Tree tree = walk_root(config, cluster, job, scope, root);
    summary.files += std::ssize(tree.files);
    summary.bytes += tree.bytes;
  }
  return summary;
}

SentInputs Stager::send(const Config& config, const Endpoint& endpoint, const JobSpec& job, const Progress& progress) {
  SentInputs sent = send_inputs(*state_, config, endpoint, job, progress);
  sent.notes = at_most_a_screen(std::move(sent.notes));
  return sent;
}

std::string Stager::note_targets(const JobSpec& job) { return Targets::here(job).text(); }

Collected Stager::collect(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request,
                          const Progress& progress) {
  Collected collected = collect_results(*state_, endpoint, job, request, progress);
  collected.notes = at_most_a_screen(std::move(collected.notes));
  return collected;
}

std::string Stager::replicate(const Endpoint& endpoint, const StagedFile& file) {
  const CachedInput brought = state_->bring_intermediate(endpoint, file, {});
  return transfer_note(brought.from, endpoint.config->name, brought.moved);
}

Seconds Stager::time_to_move(const std::string& cluster, std::int64_t bytes) {
  return bytes / state_->mover.bytes_per_second(cluster);
}

void Stager::prune_cache(const Endpoint& endpoint, Seconds lifetime) { prune_spool(endpoint, lifetime); }
void Stager::make_room(const Endpoint& endpoint) { prune_spool(endpoint, std::nullopt); }

}  // namespace cjs
