#include "gateway/publisher.hpp"

#include <tuple>
#include <utility>

#include "bank/client/gateway.hpp"

namespace cjs {
namespace {

constexpr std::size_t kRowsPerPublication = 200;  // with the longest names, still within the gateway's limit

auto listed_fields(const JobRow& row) {
  return std::tie(row.state, row.name, row.queue, row.nodes, row.cpus, row.memory_bytes, row.walltime, row.started,
                  row.ended, row.cpu_used, row.cluster);
}

}  // namespace

bool Publisher::lists_subjobs(JobId array) {
  const auto [known, is_new] = small_arrays_.try_emplace(array, false);
  if (const auto job = is_new ? server_.details(array) : std::nullopt; job && job->array) {
    known->second = job->array->queued + job->array->running + job->array->finished <= kMaxSubjobRows;
  }
  return known->second;
}

Publisher::Rows Publisher::current_rows(bool thorough, const std::set<JobId>& finished) {
  if (thorough) small_arrays_.clear();
  Rows rows;
  for (const JobRow& row : server_.list({.finished = thorough})) {
    rows[row.id] = row;
    if (!row.id.is_array() || row.state == 'F' || rows.size() > kMaxRows || !lists_subjobs(row.id)) continue;
    for (const JobRow& subjob : server_.subjobs(row.id, 0, kMaxSubjobRows)) rows[subjob.id] = subjob;
  }
  // Past the limit, history goes first, oldest first; then the far end of the queue.
  for (auto row = rows.begin(); rows.size() > kMaxRows && row != rows.end();) {
    row = row->second->state == 'F' ? rows.erase(row) : std::next(row);
  }
  while (rows.size() > kMaxRows) rows.erase(std::prev(rows.end()));

  for (const auto& [id, row] : published_) {
    if (rows.contains(id) || (!thorough && row.state == 'F')) continue;
    rows[id] = thorough || id.is_subjob() ? std::nullopt : server_.row(id);
  }
  for (const JobId id : finished) {
    if (!thorough && !rows.contains(id)) rows[id] = server_.row(id);
  }
  return rows;
}

bool Publisher::send(const std::string& site, const Rows& rows, bool thorough, std::chrono::milliseconds patience) {
  std::vector<JobRow> changed;
  std::vector<JobId> removed;
  const auto flush = [&] {
    const Publication publication{store_, std::exchange(revision_, 0), encode(changed), removed};
    revision_ = ask_gateway<std::int64_t>(site, "publish", publication, patience);
    changed.clear();
    removed.clear();
    return revision_ != 0;
  };
  for (const auto& [id, row] : rows) {
    const auto before = published_.find(id);
    if (!row) {
      if (published_.erase(id) > 0) removed.push_back(id);
    } else if (before == published_.end() || listed_fields(before->second) != listed_fields(*row)) {
      changed.push_back(published_[id] = *row);
      for (std::string* text : {&changed.back().name, &changed.back().queue}) *text = text->substr(0, kMaxListedText);
    }
    if (changed.size() + removed.size() == kRowsPerPublication && !flush()) return false;
  }
  // An empty one tells the gateway that we are still here, and us whether it still has our lines.
  return (changed.empty() && removed.empty() && !thorough) || flush();
}

void Publisher::publish(const std::string& site, bool thorough, const std::set<JobId>& finished,
                        std::chrono::milliseconds patience) {
  if (revision_ != 0 && send(site, current_rows(thorough, finished), thorough, patience)) return;
  published_.clear();  // we cannot know what the gateway has, so it is all replaced
  send(site, current_rows(true, {}), true, patience);
}

}  // namespace cjs
