#include "stage/snapshot_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "base/wire.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kMaxSavedFileBytes = 256 << 20;
constexpr std::size_t kMaxRememberedFiles = 300'000;
constexpr std::size_t kRecentSnapshots = 16;
constexpr Seconds kSumsLifetime = Seconds{90} * 86400;

std::string top_of(const SnapshotRecord::Part& part) { return (part.links.empty() ? "" : "read-only ") + part.path; }

std::size_t count_files(const Parcels& parcels) {
  std::size_t count = 0;
  for (const auto& parcel : parcels) count += parcel->files.size();
  return count;
}

bool is_worth_saving(const Parcel& parcel) { return parcel.size <= kMaxSavedFileBytes; }

// By several threads if there are many, since opening and syncing files is mostly waiting for the file system.
void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto work_through = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers(count < 16 ? 0 : 3);
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, work_through);
  work_through();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

void SnapshotStore::read_parcel(Parcel& parcel, SavedFiles::Batch* batch, std::vector<std::string>& unread) {
  if (parcel.is_pack()) {
    const std::string bytes = read_pack(parcel, unread);
    if (batch != nullptr && !parcel.files.empty()) batch->save_pack(parcel, bytes);
    return;
  }
  const Fd input = open_input(parcel.files[0], unread);
  if (!input) return parcel.files.clear();
  if (batch != nullptr && is_worth_saving(parcel) && batch->save_large(parcel, input.get())) return;
  if (const auto sums = saved_.sums_of(parcel.files[0].identity)) name_large(parcel, sums->name, sums->cksum);
}

Parcels SnapshotStore::read_tree(const std::string& top, std::vector<LocalFile> files, SavedFiles::Batch* batch,
                                 bool& is_new, std::vector<std::string>& notes) {
  Division division = divide(std::move(files), last_parcels(top));
  // What found no room last time, or has been pruned since, gets another try.
  std::erase_if(division.unchanged, [&](const auto& parcel) {
    if (batch == nullptr || !is_worth_saving(*parcel) || saved_.has(parcel->name) || !batch->has_room(parcel->size))
      return false;
    division.to_read.push_back(*parcel);
    return true;
  });
  std::vector<std::vector<std::string>> unread(division.to_read.size());
  for_each_index(division.to_read.size(), [&](std::size_t index) {
    Parcel& parcel = division.to_read[index];
    read_parcel(parcel, batch, unread[index]);
    parcel.key = digest_of(encode(parcel));
  });
  for (const std::vector<std::string>& paths : unread) {
    for (const std::string& path : paths) notes.push_back(path + " was not sent: it cannot be read");
  }
  Parcels parcels = std::move(division.unchanged);
  for (Parcel& parcel : division.to_read) {
    if (!parcel.files.empty()) parcels.push_back(std::make_shared<const Parcel>(std::move(parcel)));
    is_new = true;
  }
  std::ranges::sort(parcels, {}, [](const auto& parcel) { return std::tie(parcel->kind, parcel->files[0].name); });
  remember(top, parcels);
  return parcels;
}

std::shared_ptr<const Snapshot> SnapshotStore::take(Contents contents, std::int64_t budget) {
  const std::shared_lock no_pruning(pruning_);
  const NamedLocks::Hold turn(readers_, contents.scope.roots, [] {});
  SavedFiles::Batch batch(saved_, budget);
  const auto snapshot = std::make_shared<Snapshot>();
  static_cast<SnapshotRecord&>(*snapshot) = {std::move(contents.scope),
                                             {},
                                             std::move(contents.directories),
                                             std::move(contents.stayed),
                                             std::move(contents.notes)};
  bool is_new = false;
  const auto add = [&](SnapshotRecord::Part part, std::vector<LocalFile> files, SavedFiles::Batch* saver) {
    snapshot->parcels.push_back(read_tree(top_of(part), std::move(files), saver, is_new, snapshot->notes));
    for (const auto& parcel : snapshot->parcels.back()) part.keys.push_back(parcel->key);
    snapshot->parts.push_back(std::move(part));
  };
  for (auto& [path, origin, tree, why] : contents.tops) {
    snapshot->notes.insert(snapshot->notes.end(), tree.notes.begin(), tree.notes.end());
    add({.path = path, .origin = origin, .rules = std::move(tree.rules)}, std::move(tree.files), &batch);
    if (tree.read_only.empty()) continue;
    add({.path = tree.read_only_tops[0], .origin = "/", .links = tree.read_only_tops}, std::move(tree.read_only),
        nullptr);
  }
  const std::string record = encode<SnapshotRecord>(*snapshot);
  snapshot->id = digest_of(record);

  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(recent_, snapshot->id, &Snapshot::id);
  if (known != recent_.end() && !is_new) return hand_out(*known);
  std::vector<const Parcel*> to_store;
  for (const Parcels& parcels : snapshot->parcels) {
    for (const auto& parcel : parcels) {
      if (parcels_[parcel->key].expired()) to_store.push_back(parcel.get());
    }
  }
  lock.unlock();
  batch.commit([&](Database& database) {
    for (const Parcel* parcel : to_store) {
      database.run("INSERT OR IGNORE INTO parcels VALUES(?, ?, ?)", {parcel->key, parcel->name, encode(*parcel)});
    }
    database.run("INSERT OR IGNORE INTO snapshots VALUES(?, ?)", {snapshot->id, record});
    for (const SnapshotRecord::Part& part : snapshot->parts) {
      database.run("REPLACE INTO latest VALUES(?, ?, ?)", {top_of(part), snapshot->id, now()});
    }
  });
  lock.lock();
  for (const Parcels& parcels : snapshot->parcels) {
    for (const auto& parcel : parcels) parcels_[parcel->key] = parcel;
  }
  return hand_out(snapshot);
}

// With the mutex. The pointer is a lease, apart from the one that only keeps the snapshot in memory.
std::shared_ptr<const Snapshot> SnapshotStore::hand_out(const std::shared_ptr<const Snapshot>& snapshot) {
  if (auto lease = leases_[snapshot->id].lock()) return lease;
  const auto keeper = std::make_shared<std::shared_ptr<const Snapshot>>(snapshot);
  std::shared_ptr<const Snapshot> lease(keeper, keeper->get());
  leases_[lease->id] = lease;
  if (std::ranges::count(recent_, lease->id, &Snapshot::id) == 0) recent_.push_back(*keeper);
  if (recent_.size() > kRecentSnapshots) recent_.pop_front();
  return lease;
}

std::shared_ptr<const Parcel> SnapshotStore::load_parcel(const std::string& key) {
  std::unique_lock lock(mutex_);
  if (auto known = parcels_[key].lock()) return known;
  lock.unlock();
  const std::string record =
      store_.use([&](Database& database) { return database.text("SELECT record FROM parcels WHERE key = ?", {key}); });
  if (record.empty()) return nullptr;
  const auto parcel = std::make_shared<Parcel>(decode<Parcel>(record));
  parcel->key = key;
  lock.lock();
  parcels_[key] = parcel;
  return parcel;
}

std::shared_ptr<const Snapshot> SnapshotStore::load(const std::string& id) {
  const std::shared_lock no_pruning(pruning_);
  return load_snapshot(id);
}

std::shared_ptr<const Snapshot> SnapshotStore::load_snapshot(const std::string& id) {
  std::unique_lock lock(mutex_);
  if (const auto known = std::ranges::find(recent_, id, &Snapshot::id); known != recent_.end()) return hand_out(*known);
  lock.unlock();
  const std::string record =
      store_.use([&](Database& database) { return database.text("SELECT record FROM snapshots WHERE id = ?", {id}); });
  if (record.empty()) return nullptr;
  const auto snapshot = std::make_shared<Snapshot>();
  static_cast<SnapshotRecord&>(*snapshot) = decode<SnapshotRecord>(record);
  snapshot->id = id;
  for (const SnapshotRecord::Part& part : snapshot->parts) {
    Parcels& parcels = snapshot->parcels.emplace_back();
    for (const std::string& key : part.keys) {
      if (parcels.emplace_back(load_parcel(key)) == nullptr) return nullptr;
    }
  }
  lock.lock();
  return hand_out(snapshot);
}

Parcels SnapshotStore::pin(const std::string& path, Tree& tree) {
  const std::shared_lock no_pruning(pruning_);
  const NamedLocks::Hold turn(readers_, {path}, [] {});
  bool is_new = false;
  return read_tree("staged " + path, std::move(tree.files), nullptr, is_new, tree.notes);
}

void SnapshotStore::keep_together(const std::string& top, std::vector<Parcel> packs) {
  const std::shared_lock no_pruning(pruning_);
  const NamedLocks::Hold turn(readers_, {top}, [] {});
  Parcels parcels;
  for (Parcel& pack : packs) parcels.push_back(std::make_shared<const Parcel>(std::move(pack)));
  std::ranges::move(last_parcels(top), std::back_inserter(parcels));
  remember(top, parcels);
}

Parcels SnapshotStore::last_parcels(const std::string& top) {
  std::unique_lock lock(mutex_);
  if (const auto found = last_.find(top); found != last_.end()) return found->second;
  lock.unlock();
  const auto snapshot = load_snapshot(store_.use(
      [&](Database& database) { return database.text("SELECT snapshot FROM latest WHERE top = ?", {top}); }));
  for (std::size_t part = 0; snapshot && part < snapshot->parts.size(); ++part) {
    if (top_of(snapshot->parts[part]) == top) return snapshot->parcels[part];
  }
  return {};
}

void SnapshotStore::remember(const std::string& top, const Parcels& parcels) {
  const std::lock_guard lock(mutex_);
  remembered_files_ -= count_files(last_[top]);
  if (remembered_files_ > kMaxRememberedFiles) {
    last_.clear();
    remembered_files_ = 0;
  }
  remembered_files_ += count_files(last_[top] = parcels);
}

void SnapshotStore::prune(const std::function<std::set<std::string>()>& in_use, Seconds latest_since) {
  const std::unique_lock alone(pruning_, std::try_to_lock);
  if (!alone) return;
  // Leases first: one is let go only once a job names its snapshot.
  std::set<std::string> wanted;
  std::unique_lock lock(mutex_);
  std::erase_if(leases_, [](const auto& lease) { return lease.second.expired(); });
  for (const auto& [id, lease] : leases_) wanted.insert(id);
  lock.unlock();
  wanted.merge(in_use());
  std::vector<std::string> unwanted;
  store_.use([&](Database& database) {
    database.run("SELECT snapshot FROM latest WHERE at >= ?", {latest_since},
                 [&](const Row& row) { wanted.insert(row.text(0)); });
    database.run("SELECT id FROM snapshots", {}, [&](const Row& row) {
      if (!wanted.contains(row.text(0))) unwanted.push_back(row.text(0));
    });
  });
  if (unwanted.empty()) return saved_.remove_strays();
  std::set<std::string> keys;
  std::set<std::string> names;
  for (const std::string& id : wanted) {
    const std::string record = store_.use(
        [&](Database& database) { return database.text("SELECT record FROM snapshots WHERE id = ?", {id}); });
    for (const SnapshotRecord::Part& part :
         record.empty() ? SnapshotRecord().parts : decode<SnapshotRecord>(record).parts) {
      keys.insert(part.keys.begin(), part.keys.end());
    }
  }
  store_.change([&](Database& database) {
    for (const std::string& id : unwanted) database.run("DELETE FROM snapshots WHERE id = ?", {id});
    database.run("DELETE FROM latest WHERE snapshot NOT IN (SELECT id FROM snapshots)");
    database.run("DELETE FROM sums WHERE at < ?", {now() - kSumsLifetime});
    std::vector<std::string> unused;
    database.run("SELECT key, name FROM parcels", {}, [&](const Row& row) {
      keys.contains(row.text(0)) ? void(names.insert(row.text(1))) : unused.push_back(row.text(0));
    });
    for (const std::string& key : unused) database.run("DELETE FROM parcels WHERE key = ?", {key});
  });
  lock.lock();
  std::erase_if(recent_, [&](const auto& snapshot) { return !wanted.contains(snapshot->id); });
  std::erase_if(parcels_, [&](const auto& parcel) { return !keys.contains(parcel.first); });
  lock.unlock();
  saved_.keep_only(names);
  saved_.remove_strays();
}

}  // namespace cjs
