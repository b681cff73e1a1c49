// The files that jobs have replaced or removed here, kept for `cjs undo`.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <vector>

#include "stage/ledger.hpp"

namespace cjs {

struct AsideFile {
  std::string name;  // what it is kept as
  std::string job_id;
  std::string path;
  std::string workdir;
  unsigned mode = 0;
  std::int64_t size = 0;
};

// Thread-safe.
class SetAside {
 public:
  SetAside(FileStore& store, std::string state_directory)
      : store_(store), state_directory_(std::move(state_directory)) {}

  static AsideFile describe(const std::string& job_id, const std::string& workdir, const std::string& path,
                            const struct stat& status);
  // In the transaction before keep().
  static void record(Database& database, const AsideFile& file, std::int64_t number);
  // A second name for it if that can be had and the file will not be written to, else a copy. Returns what must be
  // flushed, or nothing if the file cannot be kept. Throws Error if it may work later.
  std::vector<std::string> keep(const AsideFile& file, bool will_be_written, std::int64_t budget) const;
  // Empty if it is not kept.
  std::string where_is(const AsideFile& file) const;

  // Drops the oldest until the rest fit. One job's are never dropped to make room for themselves.
  void trim(std::int64_t budget, Seconds oldest, const std::string& spared_job_id = "");
  std::int64_t bytes();

  // Brings back what the job, or any subjob of the array, has displaced. Returns a line for each file.
  std::vector<std::string> undo(Ledger& ledger, JobId job, const std::string& job_id);

 private:
  std::vector<AsideFile> select(std::string_view rest, Database::Values values);
  void drop(const std::vector<AsideFile>& files);
  std::string bring_back(Ledger& ledger, std::int64_t number, const AsideFile& file) const;

  FileStore& store_;
  std::string state_directory_;
};

}  // namespace cjs
