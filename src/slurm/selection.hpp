// Which jobs a command is about.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "slurm/job_view.hpp"

namespace cjs::slurm {

using Words = std::vector<std::string>;

struct NamedId {
  std::string typed;
  std::int64_t number = 0;
  std::vector<IndexRange> subjobs;  // empty: the whole job
  std::string step;                 // "batch", or a number
};
// 993, 993_4, 993_[4-9], 993_* or 993.batch; a subjob's $SLURM_JOB_ID; or an id as qsub prints it.
std::optional<NamedId> parse_id(Call& call, const std::string& typed);
// At commas and blanks, but for those in brackets.
Words split_ids(std::string_view text);

// A job must match each list that is there, so an empty one matches none.
struct Filter {
  std::optional<Words> users;
  std::optional<Words> names;
  std::optional<Words> partitions;
  std::optional<Words> accounts;
  std::optional<Words> clusters;
  std::optional<Words> nodes;
  std::map<std::string, Words> options;  // of sbatch
  bool names_in_any_case = false;

  bool matches(const JobView& job) const;
};

// The name of a user who is given by name or number, if there is one.
std::optional<std::string> user_named(const Call& call, const std::string& typed);
// For Filter::clusters: nothing if the list stands for all of them. Throws Error for a name that is unknown.
std::optional<Words> clusters_named(Call& call, const std::string& list);

using EntryVisitor = std::function<void(Entry)>;
inline constexpr Seconds kOnlyUnfinished = INT64_MAX;

// Of jobs that have ended, only those that did so at or after `ended_since`. An array comes as its subjobs.
void for_each_entry(Call& call, Seconds ended_since, const EntryVisitor& visit);
// The same, of those that are named. Each comes once.
void for_each_entry(Call& call, std::vector<NamedId> ids, Seconds ended_since, const EntryVisitor& visit);

// A job's row, or an array's own.
std::optional<JobRow> row_numbered(Server& server, std::int64_t number);

}  // namespace cjs::slurm
