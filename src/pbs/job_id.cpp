#include "pbs/job_id.hpp"

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

Error ill_formed(const std::string& typed) { return Error("illegally formed job identifier: " + one_line(typed)); }

// "993.a-long-na*", copied from a narrow table.
bool is_cut_from(std::string_view typed, const std::string& server) {
  return typed.ends_with('*') && server.starts_with(typed.substr(0, typed.size() - 1));
}

TypedId checked_id(const std::string& typed, const std::string& server) {
  const auto id = split_job_id(typed);
  if (!id) throw ill_formed(typed);
  for (const std::string& name : {id->server, id->at_server}) {
    if (!name.empty() && !same_host(name, server) && !is_cut_from(name, server)) throw ill_formed(typed);
  }
  return *id;
}

std::string shown_id(const TypedId& id, const std::string& server) {
  return id.number + (id.indices ? "[" + *id.indices + "]" : "") + "." + server;
}

std::int64_t number_of(const TypedId& id, const std::string& server) {
  const auto number = parse_integer(id.number);
  if (!number || id.number[0] == '0') throw unknown_job(one_line(shown_id(id, server)));
  return *number;
}

}  // namespace

Error unknown_job(const std::string& id) { return Error("Unknown Job Id " + id, pbs_status::kUnknownJob); }

JobId parse_job_id(const std::string& typed, const std::string& server) {
  const TypedId id = checked_id(typed, server);
  const std::int64_t number = number_of(id, server);
  if (!id.indices) return {number};
  if (id.indices->empty()) return {number, JobId::kWholeArray};
  const auto index = parse_integer(*id.indices);
  if (!index || *index < 0) throw ill_formed(typed);
  return {number, *index};
}

std::optional<SubjobRange> parse_subjob_range(const std::string& typed, const std::string& server) {
  const TypedId id = checked_id(typed, server);
  if (!id.indices || id.indices->find_first_of("-,") == std::string::npos) return std::nullopt;

  std::vector<IndexRange> ranges;
  try {
    ranges = parse_index_ranges(*id.indices);
  } catch (const BadValue&) {
    throw ill_formed(typed);
  }
  return SubjobRange{{{number_of(id, server), JobId::kWholeArray}, std::move(ranges)}, shown_id(id, server)};
}

}  // namespace cjs
