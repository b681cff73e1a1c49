// `cjs clean`: what is held on each cluster and here, and what of it may go.
#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "browse/usage.hpp"
#include "daemon/verbs.hpp"

namespace cjs {
namespace {

using Kind = Holding::Kind;

std::string copy_of(const StayedFile& file) { return split(file.remote, '/').at(1); }

// The name of a setting. It marks outputs that are forgotten here, while a cluster that was not asked may have them.
std::string replica_setting(const std::string& copy) { return "replica of " + copy; }

// For a job that has no snapshot yet. It errs towards yes: the file is in the job's directory, or the job names the
// first step of the way to it.
bool may_use(const JobSpec& job, const std::string& path) {
  if (is_within(path, job.workdir)) return true;
  std::string reached;
  for (const std::string& level : split(path.substr(1), '/')) {
    reached += "/" + level;
    if (!is_within(job.workdir, reached)) return contains(job.script + job.submit_arguments, level);
  }
  return true;
}

class Cleaner {
 public:
  Cleaner(Daemon& daemon, const CleanRequest& request) : daemon_(daemon), request_(request) {}

  CleanReport clean() {
    std::vector<std::string> clusters = request_.clusters;
    const std::size_t configured = daemon_.call([&] {
      for (const std::string& name : clusters) daemon_.state().cluster(name);  // it throws if there is none
      const auto& all = daemon_.state().configuration.config->clusters;
      for (std::size_t index = 0; request_.clusters.empty() && index < all.size(); ++index)
        clusters.push_back(all[index].name);
      return all.size();
    });
    std::vector<std::future<Visit>> visits;
    visits.reserve(clusters.size());
    for (const std::string& name : clusters)
      visits.push_back(std::async(std::launch::async, &Cleaner::visit, this, name));

    CleanReport report;
    std::set<std::string> reached;
    std::set<JobId> found;
    for (std::size_t index = 0; index < visits.size(); ++index) {
      const Visit visit = visits[index].get();
      report.held.insert(report.held.end(), visit.held.begin(), visit.held.end());
      report.freed_bytes += visit.freed_bytes;
      for (const std::string& trouble : visit.troubles) {
        if (std::ranges::count(report.troubles, trouble) == 0) report.troubles.push_back(trouble);
      }
      found.merge(std::set(visit.found));
      if (visit.is_whole) reached.insert(clusters[index]);
    }
    forget_removed(reached, reached.size() == configured, found);
    for (const JobId id : request_.jobs) {
      if (report.troubles.empty() && std::ranges::none_of(found, [&](JobId job) { return is_or_holds(id, job); }))
        report.troubles.push_back(name_of_job(id) + " has no kept directory there, and no outputs that stayed");
    }
    report.saved_bytes = stager_.saved_bytes();
    if (!request_.saved) return report;
    stager_.free_saved();
    const std::int64_t before = std::exchange(report.saved_bytes, stager_.saved_bytes());
    report.freed_bytes += std::max<std::int64_t>(before - report.saved_bytes, 0);
    return report;
  }

 private:
  // What one cluster has shown.
  struct Visit {
    std::vector<Holding> held;
    std::int64_t freed_bytes = 0;
    std::vector<std::string> troubles;
    std::set<JobId> found;  // those that had something to remove
    bool is_whole = false;  // it has answered, and done all that it was told
  };

  std::string name_of_job(JobId id) const {
    return daemon_.call([&] { return daemon_.state().name_of(id); });
  }

  std::optional<Token> token_of(const std::string& copy) const { return parse_token(store_id_, copy); }

  bool is_asked_for(Kind kind, JobId job) const {
    if (kind != Kind::kept && kind != Kind::stayed) return false;
    return (kind == Kind::kept ? request_.kept : request_.stayed) ||
           std::ranges::any_of(request_.jobs, [&](JobId id) { return is_or_holds(id, job); });
  }

  // On the loop. Only what this store has made is its to remove, whatever it is called.
  Kind kind_of(const SpoolPart& part) const {
    if (part.kind != Kind::jobs && part.kind != Kind::stayed) return part.kind;
    const auto token = token_of(part.copy);
    if (!token) return Kind::unknown;
    const race::Copy* copy = daemon_.state().copy(*token);
    const bool is_active = copy != nullptr && name_of_copy(copy->run.directory) == part.copy;
    const auto past = daemon_.store().past_copy(part.copy);
    if (part.kind == Kind::stayed) {
      const bool is_ours = is_active || past || stayed_.contains(part.copy) ||
                           !daemon_.store().setting(replica_setting(part.copy)).empty();
      return is_ours ? Kind::stayed : Kind::unknown;
    }
    if (is_active) return copy->run.kept ? Kind::kept : Kind::jobs;
    return !past ? Kind::unknown : past->keep_until != 0 ? Kind::kept : Kind::jobs;
  }

  // On the loop. Why it must stay for now; empty if it need not.
  std::string reason_to_spare(Kind kind, const std::string& copy) const {
    engine::State& state = daemon_.state();
    const Token token = *token_of(copy);
    const auto job = state.jobs.find(token.job);
    if (job && !job->is_finished()) return state.name_of(token.job) + " has not finished, so its files stay";
    if (kind == Kind::kept && state.copy(token) != nullptr)
      return state.name_of(token.job) + " is still being cleared away; try again in a moment";
    const auto files = stayed_.find(copy);
    if (kind == Kind::kept || files == stayed_.end()) return "";
    if (std::ranges::any_of(files->second, [&](const StayedFile& file) { return in_use_.contains(file.remote); }))
      return fmt::format("the outputs of {} stay, since a job that has not finished uses them",
                         state.name_of(whole_of(token.job)));
    for (const auto& [id, spec] : unfinished_) {
      if (std::ranges::any_of(files->second,
                              [&spec = spec](const StayedFile& file) { return may_use(spec, file.path); }))
        return fmt::format("the outputs of {} stay, since {} has not finished and may use them",
                           state.name_of(whole_of(token.job)), state.name_of(id));
    }
    return "";
  }

  static JobId whole_of(JobId id) { return id.is_subjob() ? JobId{id.number, JobId::kWholeArray} : id; }

  void remove_kept(const ClusterClient& client, const std::string& copy) const {
    client.perform(engine::Tidy{.strays = {{race::Action::retire, client.login().copies + "/" + copy, 0, true}}});
    if (std::ranges::count(client.perform(engine::ListCopies{}), copy) > 0) throw Error("cannot remove " + copy);
    daemon_.call([&] {
      if (const auto past = daemon_.store().past_copy(copy)) daemon_.store().add_past_copy(copy, {past->entry, now()});
    });
  }

  // Returns whether it has gone.
  bool remove_if_asked(const ClusterClient& client, const SpoolPart& part, Visit& visit) const {
    if (!token_of(part.copy) || !is_asked_for(part.kind, token_of(part.copy)->job)) return false;
    visit.found.insert(token_of(part.copy)->job);
    if (std::string reason = daemon_.call([&] { return reason_to_spare(part.kind, part.copy); }); !reason.empty()) {
      visit.troubles.push_back(std::move(reason));
      return false;
    }
    part.kind == Kind::kept ? remove_kept(client, part.copy) : remove_stayed(client.endpoint(), part.copy);
    visit.freed_bytes += part.bytes;
    return true;
  }

  std::vector<SpoolPart> measure(const ClusterClient& client) const {
    std::vector<SpoolPart> parts = measure_spool(client.endpoint());
    daemon_.call([&] {
      for (SpoolPart& part : parts) part.kind = kind_of(part);
    });
    return parts;
  }

  Visit visit(const std::string& cluster) const {
    Visit visit;
    try {
      const auto client = daemon_.client_named(cluster);
      std::vector<SpoolPart> parts = measure(*client);
      std::erase_if(parts, [&](const SpoolPart& part) { return remove_if_asked(*client, part, visit); });
      // Only now, since a kept directory holds on to its inputs in the cache.
      if (request_.cache) {
        const std::int64_t before = cached_bytes(parts);
        stager_.make_room(client->endpoint());
        parts = measure(*client);
        visit.freed_bytes += std::max<std::int64_t>(before - cached_bytes(parts), 0);
      }
      std::map<std::pair<Kind, JobId>, Holding> rows;
      for (const SpoolPart& part : parts) {
        const bool has_own_row = part.kind == Kind::kept || part.kind == Kind::stayed;
        Holding& row = rows[{part.kind, has_own_row ? whole_of(token_of(part.copy)->job) : JobId{}}];
        row.bytes += part.bytes;
        row.inodes += part.inodes;
      }
      for (const auto& [key, row] : rows)
        visit.held.push_back(
            {cluster, key.first, key.second == JobId{} ? "" : name_of_job(key.second), row.bytes, row.inodes});
      visit.is_whole = true;
    } catch (const Error& error) {
      const std::string words = error.what();
      visit.troubles.push_back(one_line(words.starts_with(cluster + ": ") ? words : cluster + ": " + words));
    }
    return visit;
  }

  static std::int64_t cached_bytes(const std::vector<SpoolPart>& parts) {
    std::int64_t bytes = 0;
    for (const SpoolPart& part : parts)
      bytes += part.kind == Kind::cache || part.kind == Kind::data_sets ? part.bytes : 0;
    return bytes;
  }

  // Those that a site has purged too.
  void forget_removed(const std::set<std::string>& reached, bool reached_all, std::set<JobId>& found) const {
    for (const auto& entry : stayed_) {
      const auto& files = entry.second;
      if (!reached.contains(files[0].cluster) || !is_asked_for(Kind::stayed, files[0].job)) continue;
      const bool is_gone = daemon_.call([&] {
        if (!reason_to_spare(Kind::stayed, entry.first).empty()) return false;
        if (!reached_all) daemon_.store().set_setting(replica_setting(entry.first), "yes");
        return true;
      });
      if (is_gone) stager_.forget_stayed(files);
      found.insert(files[0].job);
    }
  }

  std::map<std::string, std::vector<StayedFile>> stayed_by_copy() const {
    std::map<std::string, std::vector<StayedFile>> copies;
    for (StayedFile& file : stager_.stayed()) copies[copy_of(file)].push_back(std::move(file));
    return copies;
  }

  std::map<JobId, JobSpec> unfinished_jobs() const {
    std::map<JobId, JobSpec> jobs;
    if (stayed_.empty() || (!request_.stayed && request_.jobs.empty())) return jobs;
    for (const JobSummary& row :
         daemon_.call([&] { return daemon_.store().rows(false, std::nullopt, std::nullopt); })) {
      daemon_.call([&] {
        const auto job = daemon_.state().jobs.find(row.id);
        if (!job || !job->snapshot.empty() || job->row.is_running()) return;
        const JobSpec spec = daemon_.store().spec(row.id.number);
        jobs[row.id] = {.script = daemon_.store().script(row.id.number),
                        .workdir = spec.workdir,
                        .submit_arguments = spec.submit_arguments};
      });
    }
    return jobs;
  }

  Daemon& daemon_;
  const CleanRequest& request_;
  Stager& stager_ = daemon_.executor().stager;
  const std::string store_id_ = daemon_.call([this] { return daemon_.state().store_id; });
  const std::map<std::string, std::vector<StayedFile>> stayed_ = stayed_by_copy();
  const std::map<JobId, JobSpec> unfinished_ = unfinished_jobs();
  const std::set<std::string> in_use_ = !stayed_.empty() ? stager_.stayed_in_use() : std::set<std::string>();
};

}  // namespace

CleanReport clean_up(Daemon& daemon, const CleanRequest& request) { return Cleaner(daemon, request).clean(); }

}  // namespace cjs
