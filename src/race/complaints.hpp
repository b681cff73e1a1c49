// What to do when a scheduler does not take a request. Its words decide little: sites write their own, and say the same
// of a mistake and of a bad moment. Pure.
#pragma once

#include <cstdint>
#include <string>

#include "cjs/adapter.hpp"

namespace cjs::race {

// Holds back some work on one cluster, for longer each time. Times are steady milliseconds.
struct Pause {
  std::int64_t until = 0;
  std::int64_t length = 0;
  std::string reason;
  // Of complaints about the request itself, with nothing else in between.
  int complaints = 0;
  std::int64_t first_complaint = 0;

  void renew(std::int64_t now, std::int64_t longest, const std::string& why);
};

struct Circumstances {
  std::int64_t now = 0;
  std::int64_t longest_pause = 0;
  bool taken_before = false;  // this cluster has taken such a request
  bool at_the_prompt = false;
};

inline constexpr std::int64_t kFinalAtThePromptMs = 10'000;
inline constexpr std::int64_t kFinalMs = 30'000;
inline constexpr std::int64_t kFinalIfTakenBeforeMs = 600'000;

// Pauses the request, or returns true if the refusal is final. Each try but the first follows a query that the
// scheduler answered.
bool is_final(Pause& pause, const SubmitResult& result, const Circumstances& circumstances);

}  // namespace cjs::race
