#include "stage/stage.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/text.hpp"
#include "model/job.hpp"
#include "stage/aliases.hpp"
#include "stage/disk.hpp"
#include "stage/manifest.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"
#include "stage/spool.hpp"
#include "stage/stager_state.hpp"
#include "stage/stayed.hpp"
#include "stage/supply.hpp"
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

InputSummary summary_of(const Contents& contents) {
  constexpr std::size_t kLargestShown = 3;
  InputSummary summary{.root = contents.scope.roots.empty() ? "" : contents.scope.roots.front(),
                       .named_paths = contents.named_paths};
  for (const auto& [path, origin, tree, why] : contents.tops) {
    summary.files += std::ssize(tree.files);
    summary.bytes += tree.bytes;
    std::map<std::string, std::int64_t> by_name;
    for (const LocalFile& file : tree.files) by_name[file.name.substr(0, file.name.find('/'))] += file.size;
    std::vector<std::pair<std::string, std::int64_t>> largest(by_name.begin(), by_name.end());
    std::ranges::stable_sort(largest, std::greater(), &std::pair<std::string, std::int64_t>::second);
    largest.resize(path == origin ? std::min(largest.size(), kLargestShown) : 0);
    std::string line = fmt::format("{}: {} files, {}", path, tree.files.size(), human_bytes(tree.bytes));
    for (const auto& [name, bytes] : largest)
      line += fmt::format("{}{} {}", name == largest[0].first ? "; largest: " : ", ", name, human_bytes(bytes));
    if (tree.ignored > 0) line += fmt::format("; .cjsignore leaves out {}", tree.ignored);
    if (!tree.files.empty() || why.empty()) summary.contents.push_back(line + (why.empty() ? "" : "; " + why));
    std::int64_t shared = 0;
    for (const LocalFile& file : tree.read_only) shared += file.size;
    if (tree.read_only.empty()) continue;
    summary.contents.push_back(fmt::format("{}{}: {} files, {}; read-only, sent once and not copied",
                                           tree.read_only_tops[0], tree.read_only_tops.size() > 1 ? " and others" : "",
                                           tree.read_only.size(), human_bytes(shared)));
  }
  for (const StayedFile& file : contents.stayed) {
    summary.contents.push_back(
        fmt::format("{}: {}; from {}, where it stayed", file.path, human_bytes(file.bytes), file.cluster));
  }
  summary.contents.insert(summary.contents.end(), contents.notes.begin(), contents.notes.end());
  summary.contents = at_most_a_screen(std::move(summary.contents));
  return summary;
}

}  // namespace

struct Stager::State : StagerState {};

Stager::Stager(std::string state_directory, EndpointFinder find_endpoint,
               std::function<std::vector<std::string>()> in_use)
    : state_(new State{{std::move(state_directory), std::move(find_endpoint), std::move(in_use)}}) {}

Stager::~Stager() = default;

InputSummary Stager::measure(const Config& config, const ClusterConfig& cluster, const JobSpec& job, bool is_eligible) {
  if (const std::string cause = unknown_store(config, job); !cause.empty()) throw StageRefused(cause);
  return summary_of(state_->find_contents_for(config, cluster, job, is_eligible, true));
}

StringMap Stager::find_aliases(const Config& config, const JobSpec& job) const {
  return cjs::find_aliases(scope_of(config, common_view(config, {}), job, state_->state_directory), job);
}

TakenSnapshot Stager::take_snapshot(const Config& config, const std::vector<std::string>& names, const JobSpec& job) {
  const ClusterConfig view = common_view(config, names);
  if (!has_roots(view, job)) return {kNoSnapshot};
  const auto [snapshot, reference] = state_->take_snapshot(config, view, job);
  TakenSnapshot taken{reference.text(), snapshot};
  std::map<std::string, std::int64_t> bytes;
  for (const StayedFile& file : snapshot->stayed) {
    if ((bytes[file.cluster] += file.bytes) > taken.stayed_bytes)
      taken = {taken.reference, snapshot, file.cluster, bytes[file.cluster]};
  }
  return taken;
}

std::string Stager::first_change_since(const std::string& reference) {
  const auto snapshot = state_->store.exists() ? state_->snapshots.load(SnapshotRef::parse(reference).id) : nullptr;
  return snapshot ? snapshot->first_change() : "";
}

Reach Stager::reach_of(const std::string& manifest) { return parse_manifest(manifest).scope.beside; }

std::vector<std::string> Stager::undo(JobId job, const std::string& job_id) {
  return state_->aside.undo(state_->ledger, job, job_id);
}

void Stager::set_aside(const CollectRequest& request, const JobSpec& job, const std::string& file,
                       const std::string& path) {
  struct stat status {};
  if (lstat(file.c_str(), &status) != 0) return;
  AsideFile aside = SetAside::describe(request.job_id, job.workdir, path, status);
  state_->store.change([&](Database& database) { SetAside::record(database, aside, request.job.number); });
  aside.path = file;
  flush_to_disk(state_->aside.keep(aside, false, request.max_undo_bytes));
  unlink(file.c_str());
  if (aside.size >= kLargeFileBytes) state_->aside.trim(request.max_undo_bytes, 0, request.job_id);
}

std::set<std::string> Stager::stayed_in_use() const {
  std::set<std::string> places;
  for (const std::string& id : state_->snapshots_in_use()) {
    if (const auto snapshot = state_->snapshots.load(id)) {
      for (const StayedFile& file : snapshot->stayed) places.insert(file.remote);
    }
  }
  return places;
}

std::vector<StayedFile> Stager::stayed() const { return stayed_below(state_->store, "/"); }
void Stager::forget_stayed(const std::vector<StayedFile>& files) { cjs::forget_stayed(state_->store, files); }

std::int64_t Stager::saved_bytes() const {
  return state_->store.exists() ? state_->saved.bytes() + state_->aside.bytes() : 0;
}

void Stager::prune_saved(const Config& config) {
  // A job that runs for longer than `history` still needs the ledger.
  constexpr Seconds kShortestLedger = Seconds{30} * 86400;
  prune_workshop(state_->state_directory, now() - config.cache_lifetime);
  if (!state_->store.exists()) return;
  state_->prune_snapshots(true);
  state_->aside.trim(INT64_MAX, now() - config.history);
  state_->ledger.forget_before(now() - std::max(config.history, kShortestLedger));
}

void Stager::free_saved() {
  if (!state_->store.exists()) return;
  state_->prune_snapshots(false);
  state_->aside.trim(0, INT64_MAX);
}

SentInputs Stager::send(const Config& config, const Endpoint& endpoint, const JobSpec& job, const Progress& progress,
                        const std::string& snapshot, const Supplier& supplier) {
  SentInputs sent = send_inputs(*state_, config, endpoint, job, progress, snapshot, supplier);
  sent.notes = at_most_a_screen(std::move(sent.notes));
  return sent;
}

void Stager::lay_out(const Endpoint& endpoint, const std::string& directory, const StringMap& files,
                     const Progress& progress) {
  Tree tree;
  for (const auto& [name, path] : files) {
    tree.files.push_back(walk_stage_in(Config(), path, state_->state_directory).files.front());
    tree.files.back().name = name;
  }
  Parcels parcels = state_->snapshots.pin("laid out", tree);
  PruneGuard lease(endpoint);
  Meter meter(progress);
  unpack_read_only(*state_, endpoint, directory, parcels, lease, meter);
}

std::string Stager::note_targets(const JobSpec& job) { return Targets::here(job).text(); }

Collected Stager::collect(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request,
                          const Progress& progress) {
  Collected collected = collect_results(*state_, endpoint, job, request, progress);
  collected.notes = at_most_a_screen(std::move(collected.notes));
  for (auto& [index, member] : collected.members) member.notes = at_most_a_screen(std::move(member.notes));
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
