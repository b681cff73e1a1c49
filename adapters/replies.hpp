// Reading what schedulers print. Sites wrap their commands, so any reply may have other lines around it.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

using Words = std::vector<std::string>;
using Jobs = std::vector<ListedJob>;
using Phrases = std::initializer_list<std::string_view>;

// Trimmed, without the blank ones.
Words lines_of(std::string_view text);
// In any letter case; the phrases are in lower case.
bool mentions(std::string_view text, Phrases phrases);
bool is_number(std::string_view word);
// "758" or "758.pbs1"
bool is_job_id(std::string_view word);

// 0 for what is no such thing, as with "UNLIMITED".
std::int64_t count_in(std::string_view word);
std::int64_t bytes_in(std::string_view word);
Seconds seconds_in(std::string_view word);

// The text that follows the line "cjs-section NAME", up to the next such line.
std::string_view section(std::string_view output, std::string_view name);

// Whether the whole line fits one of these shell patterns, in any letter case.
bool fits(const std::string& line, Phrases patterns);
bool has_line(std::string_view text, Phrases patterns);

// A job of this name, which a listing may have cut.
ListedJob job_named(const std::string& id, const std::string& name, bool whole = true);
// Text from a site as a job's `words`.
std::string short_line(std::string_view text);
// The answer about `ids`, from the jobs that the scheduler described and the ids that it called unknown.
std::optional<Jobs> answer_about(
    const Words& ids, const Jobs& described, const Words& unknown,
    const std::function<bool(const std::string&, const std::string&)>& same = same_remote_job);

}  // namespace cjs::adapters
