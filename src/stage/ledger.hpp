// What each copy has put where on this machine. It tells one job's result from another's and from the user's edit, and
// lets a merge that was cut off go on without doing anything twice.
//
// A merge records what it is about to do, does it, and then records that it has finished. Before any other merge, what
// an unfinished one meant to do is compared with the files, and only what was done stays in the ledger.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "stage/file_store.hpp"
#include "stage/merge_rules.hpp"
#include "stage/stage.hpp"

namespace cjs {

struct Landed {
  std::int64_t sequence = 0;
  std::string name;   // a result's path; for any other file, where it is from and where it was to go
  std::string place;  // where it is
  std::string stamp;  // of the job's version, as the next three are
  unsigned mode = 0;
  std::int64_t size = 0;
  std::string cksum;
  Verdict verdict = Verdict::nothing;
  std::uint64_t inode = 0;  // of the file here afterwards
  std::uint64_t mark = 0;   // see mark_of(); 0 if the job has not written it
  std::string note;

  // For a join, until it has finished.
  std::int64_t addition_start = 0;
  std::string addition_cksum;
  std::string addition;  // if it is written in place
};

// The job that last wrote a file here.
struct Maker {
  std::int64_t sequence = 0;
  std::string directory;
  std::int64_t number = 0;
  std::string job_id;
  std::int64_t deleted_at = 0;
  std::uint64_t mark = 0;
};

// Thread-safe.
class Ledger {
 public:
  explicit Ledger(FileStore& store) : store_(store) {}

  // The latest row for each name. It first settles what was left unfinished.
  std::map<std::string, Landed> rows_of(const std::string& directory);
  // In whose name its first merge was; empty if there has been none.
  std::string job_id_of(const std::string& directory);
  std::optional<Maker> maker_of(const std::string& place);
  // Those whose versions have gone in a folder since.
  std::set<std::string> contested_since(std::int64_t sequence);
  // All up to this one have finished.
  std::int64_t last_sequence();

  // It gives the rows their sequence numbers. The same transaction holds `more`.
  void begin(const CollectRequest& request, const std::vector<Landed*>& rows,
             const std::function<void(Database&)>& more);
  // `amended` have changed since begin(). `replaced` are earlier rows that are of no more use.
  void finish(const std::vector<Landed*>& rows, const std::vector<const Landed*>& amended,
              const std::vector<std::int64_t>& replaced, const std::map<std::int64_t, std::string>& moved);
  void abandon(const std::vector<Landed*>& rows);
  void settle();

  void forget_before(Seconds time);

 private:
  FileStore& store_;
  std::set<std::int64_t> under_way_;  // the first row of each merge; guarded by the store's lock
};

}  // namespace cjs
