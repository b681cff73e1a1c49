// Takes snapshots, keeps them for as long as jobs need them, and shares all that has not changed between them.
#pragma once

#include <deque>
#include <map>
#include <shared_mutex>

#include "stage/contents.hpp"
#include "stage/named_locks.hpp"
#include "stage/saved_files.hpp"
#include "stage/snapshot.hpp"

namespace cjs {

// Thread-safe. A snapshot stays while a pointer to it lives.
class SnapshotStore {
 public:
  SnapshotStore(FileStore& store, SavedFiles& saved) : store_(store), saved_(saved) {}

  // On disk when it returns. What does not fit the budget, or is very large, is only pinned.
  std::shared_ptr<const Snapshot> take(Contents contents, std::int64_t budget);
  // Null if it is not there.
  std::shared_ptr<const Snapshot> load(const std::string& id);
  // The parcels of a tree that is read when it is sent, as a stage-in file is. Nothing is saved.
  Parcels pin(const std::string& path, Tree& tree);

  // The next snapshot of the tree is to have these packs, of which only the files' names count.
  void keep_together(const std::string& top, std::vector<Parcel> packs);

  // Removes all but those in use, and each directory's latest if that is newer than `latest_since`, which makes the
  // next one quick. It does nothing while one is being taken.
  void prune(const std::function<std::set<std::string>()>& in_use, Seconds latest_since);

 private:
  // With no batch, nothing is saved.
  Parcels read_tree(const std::string& top, std::vector<LocalFile> files, SavedFiles::Batch* batch, bool& is_new,
                    std::vector<std::string>& notes);
  void read_parcel(Parcel& parcel, SavedFiles::Batch* batch, std::vector<std::string>& unread);
  Parcels last_parcels(const std::string& top);
  void remember(const std::string& top, const Parcels& parcels);
  std::shared_ptr<const Snapshot> load_snapshot(const std::string& id);
  std::shared_ptr<const Parcel> load_parcel(const std::string& key);
  std::shared_ptr<const Snapshot> hand_out(const std::shared_ptr<const Snapshot>& snapshot);

  FileStore& store_;
  SavedFiles& saved_;
  std::shared_mutex pruning_;
  NamedLocks readers_;

  std::mutex mutex_;
  std::map<std::string, Parcels> last_;  // by the top of their tree
  std::size_t remembered_files_ = 0;
  std::map<std::string, std::weak_ptr<const Parcel>> parcels_;  // all are in the store
  std::deque<std::shared_ptr<const Snapshot>> recent_;          // likewise
  std::map<std::string, std::weak_ptr<const Snapshot>> leases_;
};

}  // namespace cjs
