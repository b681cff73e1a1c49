// qsub as typed in /home/me/run, with job.sh holding `script`.
#pragma once

#include "cjs/error.hpp"
#include "job/submission.hpp"

namespace cjs::test {

inline constexpr Seconds kNow = 1'798'681'600;

inline SubmitContext context_with(const std::string& script) {
  return {.directory = "/home/me/run",
          .environment = {{"HOME", "/home/me"}, {"LOGNAME", "me"}, {"GIVEN", "x,y \"z\""}},
          .host = "mars",
          .now = kNow,
          .read_script = [script](const std::string&) { return script; },
          .is_directory = [](const std::string& path) { return path == "/home/me/run/logs"; }};
}

inline JobSpec job_of(const std::string& script, std::vector<std::string> options = {}) {
  options.emplace_back("job.sh");
  return parse_submission(options, context_with(script)).spec;
}

inline JobSpec job_with(const std::vector<std::string>& options) { return job_of("true\n", options); }

}  // namespace cjs::test
