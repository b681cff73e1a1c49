#include "race/complaints.hpp"

#include <algorithm>

namespace cjs::race {
namespace {

constexpr std::int64_t kShortestPauseMs = 500;
constexpr std::int64_t kForgottenAfterMs = 60'000;

}  // namespace

void Pause::renew(std::int64_t now, std::int64_t longest, const std::string& why) {
  reason = why;
  if (until > now) return;
  length = std::clamp(length * 2, kShortestPauseMs, std::max(longest, kShortestPauseMs));
  until = now + length;
}

bool is_final(Pause& pause, const SubmitResult& result, const Circumstances& circumstances) {
  using enum SubmitResult::Kind;
  const std::int64_t now = circumstances.now;
  const bool is_about_request = result.kind == mistake || result.kind == complaint;
  if (!is_about_request || now > pause.until + kForgottenAfterMs) pause.complaints = 0;
  if (!is_about_request) {
    pause.renew(now, circumstances.longest_pause, result.text);
    return false;
  }
  if (pause.complaints++ == 0) {
    pause.first_complaint = now;
    pause.length = 0;
  }
  const std::int64_t final_at = pause.first_complaint + (circumstances.taken_before     ? kFinalIfTakenBeforeMs
                                                         : !circumstances.at_the_prompt ? kFinalMs
                                                         : result.kind == complaint     ? kFinalAtThePromptMs
                                                                                        : 0);
  if (pause.complaints > 1 && now >= final_at) return true;
  pause.renew(now, circumstances.longest_pause, result.text);
  if (final_at > now) pause.until = std::min(pause.until, final_at);
  return false;
}

}  // namespace cjs::race
