// Copies of parcels on this machine, so that a job gets its files as they were. Small ones are in files.db, where they
// need no sync of their own; the others are files in `snapshots`.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "stage/checksum.hpp"
#include "stage/file_store.hpp"
#include "stage/parcels.hpp"
#include "stage/pieces.hpp"

namespace cjs {

// Thread-safe.
class SavedFiles {
 public:
  SavedFiles(FileStore& store, const std::string& state_directory)
      : store_(store), directory_(state_directory + "/snapshots") {}

  // Additions that count once they are committed. Thread-safe.
  class Batch {
   public:
    Batch(SavedFiles& saved, std::int64_t budget) : saved_(saved), budget_(budget) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();
    bool has_room(std::int64_t bytes) { return saved_.bytes() + bytes <= budget_; }
    // Without room in the budget, these save nothing.
    void save_pack(const Parcel& pack, const std::string& bytes);
    // Names it too. False if there is no room.
    bool save_large(Parcel& parcel, int input);
    // In one transaction with `more`.
    void commit(const std::function<void(Database&)>& more);

   private:
    bool reserve(std::int64_t bytes);
    void add(const std::string& name, std::int64_t size, std::string bytes);

    SavedFiles& saved_;
    std::int64_t budget_;
    std::int64_t reserved_ = 0;
    std::map<std::string, std::pair<std::int64_t, std::string>> added_;  // sizes, and the bytes of the small
  };

  bool has(const std::string& name);
  std::int64_t bytes();
  // No batch may be under way. The second removes the files that a batch has left without a commit.
  void keep_only(const std::set<std::string>& names);
  void remove_strays();

  // These read the saved copy, or else the original. They throw InputsChanged if that is no longer what it was.
  std::string bytes_of(const Parcel& pack);
  Fd open_large(const Parcel& parcel);
  // After a large file has been read from open_large().
  void note_read(Parcel& parcel, const Sums& sums);

  // By a file's identity.
  std::optional<Sums> sums_of(std::uint64_t identity);
  void note_sums(const std::map<std::uint64_t, Sums>& sums);

 private:
  // With the mutex.
  std::map<std::string, std::int64_t>& sizes();

  FileStore& store_;
  std::string directory_;
  std::mutex mutex_;
  std::optional<std::map<std::string, std::int64_t>> sizes_;
  std::int64_t bytes_ = 0;  // with what batches have reserved
};

}  // namespace cjs
