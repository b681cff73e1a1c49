// The three-way merge of one path: what the job was given, what it left, and what is here now. Pure.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "stage/marks.hpp"
#include "stage/mentions.hpp"

namespace cjs {

// What the job has done.
enum class Change { made, changed, appended, removed };

enum class Here {
  absent,
  as_given,
  users,        // or anything else that cjs cannot account for
  superseded,   // by a job that was deleted before this one was submitted; or there before, and not sent
  by_peer,      // by a job beside this one
  by_successor  // by a job that was submitted after this one was deleted
};

struct MergeCase {
  Change change = Change::made;
  Here here = Here::absent;
  bool is_equal = false;        // what is here has the job's content
  bool here_has_base = false;   // it still begins with what the job was given
  bool is_appended_to = false;  // the script or the user says so
  bool is_contested = false;    // jobs beside this one have already put their versions in a folder
  bool is_dropping = false;
};

// The ledger stores these by number.
enum class Verdict {
  nothing,
  take_name,
  join,       // the job's addition goes at the end of what is here
  go_beside,  // what is here keeps the name
  contest,    // no version keeps the name; all go in one folder
  remove,
  keep,  // although the job removed it
};

Verdict decide(const MergeCase& facts);

// What tools write for themselves, and would write again: these, in any directory, and all below them.
inline constexpr std::array kDroppings{"__pycache__", ".pytest_cache",   ".mypy_cache", ".ruff_cache",
                                       ".git/index",  ".git/FETCH_HEAD", ".DS_Store"};
bool is_dropping(const std::string& path);

// What a job's script and -W append say of how its files are written.
class Writing {
 public:
  enum class Way { unknown, overwritten, appended, appended_after_header };

  explicit Writing(const JobSpec& job);
  Way way_of(const std::string& path) const;

 private:
  Marked marked_;
  std::vector<Mention> mentions_;
};

}  // namespace cjs
