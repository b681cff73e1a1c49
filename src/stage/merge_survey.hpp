// Finds the facts that stage/merge_rules.hpp goes by: what a job was given, and whose the file here is. It changes
// nothing.
#pragma once

#include "stage/arrival.hpp"
#include "stage/manifest.hpp"
#include "stage/saved_files.hpp"
#include "stage/set_aside.hpp"
#include "stage/snapshot.hpp"
#include "stage/targets.hpp"

namespace cjs {

struct Finding {
  MergeCase facts;
  std::optional<struct stat> here;
  std::optional<Maker> peer;
  bool is_unchanged = false;        // it is only an input, or came home before
  bool is_own = false;              // what is here is this copy's earlier delivery
  bool only_grows = false;          // and the arrival begins with all of that
  std::int64_t addition_start = 0;  // in the arrival
};

class MergeSurvey {
 public:
  // `snapshot` may be null.
  MergeSurvey(Ledger& ledger, SavedFiles& saved, const SetAside& aside, const CollectRequest& request,
              const JobSpec& job, const Manifest& manifest, const Snapshot* snapshot);

  // The ledger's name for it.
  static std::string name_for(const Arrival& arrival);
  // What earlier collections of this copy have done. Null if nothing.
  const Landed* earlier(const std::string& name) const;
  const std::map<std::string, Landed>& all_earlier() const { return earlier_; }
  void note(const Landed& row) { earlier_[row.name] = row; }
  const LocalFile* given(const std::string& path) const {
    return snapshot_ == nullptr ? nullptr : snapshot_->find(path);
  }
  const Snapshot* snapshot() const { return snapshot_; }
  bool is_appended_to(const std::string& path);

  // Once other merges are kept away.
  void refresh();
  // An arrival that came home before is sent to where that one is.
  Finding look_at(Arrival& arrival);
  Finding look_at_removal(const Arrival& removal);

 private:
  // What the job's version is compared with.
  struct Base {
    unsigned mode = 0;  // 0: there is none
    std::int64_t size = 0;
    std::string cksum;
    const LocalFile* given = nullptr;
    const Landed* own = nullptr;
  };

  Base base_of(const Arrival& arrival) const;
  std::optional<struct stat> status_of(const LocalPlace& place);
  void find_owner(const Arrival& arrival, const Base& base, Finding& found);
  bool is_in_manifest(const std::string& given_path, unsigned mode, const std::string& file,
                      const std::string& target) const;
  bool is_unchanged(const Arrival& arrival, const Base& base, const Finding& found) const;
  void find_change(const Arrival& arrival, const Base& base, Finding& found);

  Ledger& ledger_;
  SavedFiles& saved_;
  const SetAside& aside_;
  const CollectRequest& request_;
  const JobSpec& job_;
  const Manifest& manifest_;
  const Snapshot* snapshot_;
  const SnapshotRef taken_ = SnapshotRef::parse(manifest_.snapshot);
  const Targets targets_{job_.targets_seen};
  std::optional<Writing> writing_;
  std::map<std::string, Landed> earlier_;
  std::set<std::string> contested_;
  std::map<std::string, bool> plain_directories_;
};

}  // namespace cjs
