#include "slurm/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"
#include "pbs/listing.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

// Takes "993_4" or "993[4]" apart. False if it is neither.
bool read_job_part(std::string_view text, NamedId& id) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  id.number = parse_integer(text.substr(0, digits)).value_or(0);
  std::string_view rest = text.substr(digits);
  if (id.number <= 0 || rest.empty() || rest == "_*" || rest == "[]") return id.number > 0;
  if (rest.starts_with('_')) rest.remove_prefix(1);
  if (rest.starts_with('[') && rest.ends_with(']')) {
    rest = rest.substr(1, std::min(rest.find('%'), rest.size() - 1) - 1);
  } else if (text[digits] != '_' || !parse_integer(rest)) {
    return false;
  }
  try {
    id.subjobs = parse_index_ranges(rest);
  } catch (const BadValue&) {
    return false;
  }
  return !id.subjobs.empty();
}

bool lists(const Words& wanted, std::string_view word, bool in_any_case) {
  return std::ranges::any_of(
      wanted, [&](const std::string& item) { return in_any_case ? equal_in_any_case(item, word) : item == word; });
}

bool is_on(const JobView& job, const Words& clusters) {
  if (job.has_run()) return lists(clusters, job.row.cluster, false);
  const auto waiting = job.call.details_of(job.row.id);  // a subjob has copies of its own
  const auto& places = waiting->spec.destinations;
  return std::ranges::any_of(places, [&](const Destination& place) { return lists(clusters, place.cluster, false); }) ||
         std::ranges::any_of(waiting->copies,
                             [&](const CopyView& copy) { return lists(clusters, copy.cluster, false); });
}

// Gathers an array's subjobs into entries.
class SubjobGroups {
 public:
  SubjobGroups(const JobRow& array, Seconds ended_since, const EntryVisitor& visit)
      : array_(array), ended_since_(ended_since), visit_(visit) {}

  void add(JobRow row) {
    if (has_ended(row) && row.ended < ended_since_) return;
    if (is_pending(row) && (array_.state == 'H' || array_.state == 'W')) {
      row.state = array_.state;
      row.is_dependent = array_.is_dependent;
    }
    if (row.started != 0 || row.is_running()) return visit_({std::move(row)});
    Entry& group = groups_[row.ended];
    group.indices.push_back(row.id.index);
    if (group.indices.size() == 1) group.row = std::move(row);
  }

  void finish() {
    for (auto& [ended, group] : groups_) {
      std::ranges::sort(group.indices);
      if (group.indices.size() == 1) group.indices.clear();
      visit_(std::move(group));
    }
  }

 private:
  const JobRow& array_;
  Seconds ended_since_;
  const EntryVisitor& visit_;
  std::map<Seconds, Entry> groups_;  // by when they ended
};

using SubjobLists = std::vector<std::vector<IndexRange>>;

// With no lists, the whole job.
void visit_job(Call& call, JobRow job, const SubjobLists& parts, Seconds ended_since, const EntryVisitor& visit) {
  static const std::string me = user_name();
  // A gateway does not say how other users' jobs ended.
  if (has_ended(job) && (job.ended < ended_since || job.owner != me)) return;
  if (!job.id.is_array()) {
    if (parts.empty()) visit({std::move(job)});
    return;
  }
  SubjobGroups groups(job, job.owner == me ? ended_since : kOnlyUnfinished, visit);
  std::set<std::int64_t> seen;
  const RowVisitor add = [&](const JobRow& row) {
    if (parts.size() < 2 || seen.insert(row.id.index).second) groups.add(row);
  };
  if (parts.empty()) for_each_subjob(call.server, {job.id}, add);
  for (const auto& ranges : parts) for_each_subjob(call.server, {job.id, ranges}, add);
  groups.finish();
}

}  // namespace

std::optional<NamedId> parse_id(Call& call, const std::string& typed) {
  NamedId id{typed};
  const std::size_t dot = std::min(typed.find('.'), typed.size());
  if (!read_job_part(std::string_view(typed).substr(0, dot), id)) return std::nullopt;
  if (dot < typed.size() && !same_host(typed.substr(dot + 1), call.server_name)) {
    id.step = typed.substr(dot + 1);
    if (id.step != "batch" && id.step != "extern" && parse_integer(id.step).value_or(-1) < 0) return std::nullopt;
  }
  const auto subjob = id.subjobs.empty() ? subjob_numbered(id.number) : std::nullopt;
  if (subjob && !row_numbered(call.server, id.number)) {
    id.number = subjob->number;
    id.subjobs = {{subjob->index, subjob->index}};
  }
  return id;
}

Words split_ids(std::string_view text) {
  std::string spaced(text);
  bool is_in_brackets = false;
  for (char& letter : spaced) {
    if (letter == '[' || letter == ']') is_in_brackets = letter == '[';
    if (letter == ',' && !is_in_brackets) letter = ' ';
  }
  return split_words(spaced);
}

bool Filter::matches(const JobView& job) const {
  const auto was_given = [&](const auto& option) {
    return std::ranges::any_of(split(job.given(option.first), ','), [&](const std::string& value) {
      return lists(option.second, value.substr(0, value.find(':')), true);
    });
  };
  const auto is_on_node = [&](const Words& wanted) {
    const std::string node = job.first_node();
    return lists(wanted, node, false) || lists(wanted, node + "@" + job.row.cluster, false);
  };
  return (!users || lists(*users, job.row.owner, false)) &&
         (!names || lists(*names, job.row.name, names_in_any_case)) &&
         (!partitions || lists(*partitions, job.row.queue, false)) &&
         (!accounts || (!job.spec().account.empty() && lists(*accounts, job.spec().account, true))) &&
         (!clusters || is_on(job, *clusters)) && (!nodes || is_on_node(*nodes)) &&
         std::ranges::all_of(options, was_given);
}

std::optional<std::string> user_named(const Call& call, const std::string& typed) {
  // A job brings its variables, and knows its user by that cluster's name.
  if (typed == user_name() || typed == call.variable("USER")) return user_name();
  const std::int64_t uid = parse_integer(typed).value_or(-1);
  const auto user = uid >= 0 && uid <= UINT32_MAX ? find_user(static_cast<std::uint32_t>(uid)) : find_user(typed);
  return user ? std::optional(user->name) : std::nullopt;
}

std::optional<Words> clusters_named(Call& call, const std::string& list) {
  const Words names = split(list, ',');
  bool means_all = false;
  for (const std::string& name : names) {
    if (lower(name) == "all" || name == "-1") {
      means_all = true;
    } else if (std::ranges::count(call.clusters(), name, &ClusterView::name) == 0) {
      if (name != call.server_name) throw Error(fmt::format("No cluster '{}' known by database.", one_line(name)));
      means_all = true;
    }
  }
  return means_all ? std::nullopt : std::optional(names);
}

std::optional<JobRow> row_numbered(Server& server, std::int64_t number) {
  std::vector<JobRow> rows = server.list({.finished = true, .number = number});
  return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
}

void for_each_entry(Call& call, Seconds ended_since, const EntryVisitor& visit) {
  for (JobRow& job : call.server.list({.finished = ended_since != kOnlyUnfinished}))
    visit_job(call, std::move(job), {}, ended_since, visit);
}

void for_each_entry(Call& call, std::vector<NamedId> ids, Seconds ended_since, const EntryVisitor& visit) {
  // A whole job comes before any of its parts.
  std::ranges::sort(ids, {}, [](const NamedId& id) {
    return JobId{id.number, id.subjobs.empty() ? JobId::kWholeArray : id.subjobs.front().first};
  });
  for (auto first = ids.begin(), next = first; first != ids.end(); first = next) {
    SubjobLists parts;
    for (; next != ids.end() && next->number == first->number; ++next) {
      if (!first->subjobs.empty()) parts.push_back(next->subjobs);
    }
    if (auto job = row_numbered(call.server, first->number))
      visit_job(call, std::move(*job), parts, ended_since, visit);
  }
}

}  // namespace cjs::slurm
