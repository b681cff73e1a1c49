// Reading what schedulers print. Sites wrap their commands, so any reply may have other lines around it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

using Words = std::vector<std::string>;
using Phrases = std::initializer_list<std::string_view>;

// Trimmed, without the blank ones.
Words lines_of(std::string_view text);
// In any letter case; the phrases are in lower case.
bool mentions(std::string_view text, Phrases phrases);
bool is_one_of(std::string_view word, Phrases choices);
bool is_number(std::string_view word);
// "758" or "758.pbs1"
bool is_job_id(std::string_view word);

// 0 for what is no such thing, as with "UNLIMITED".
std::int64_t count_in(std::string_view word);
std::int64_t bytes_in(std::string_view word);
Seconds seconds_in(std::string_view word);

// The text that follows the line "cjs-section NAME", up to the next such line.
std::string_view section(std::string_view output, std::string_view name);

// Begins a line of our own submit commands, when nothing was submitted.
inline constexpr std::string_view kTryLater = "cjs: not submitted yet:";

// `id` is the job id that the reply names, if any.
SubmitResult judge_submission(const Reply& reply, const std::string& id);
// Whether it succeeded, or complained only of jobs that are gone.
bool succeeded_or_gone(const Reply& reply, Phrases gone);

}  // namespace cjs::adapters
