// Keeps the gateway's copy of one core's qstat lines up to date, by sending what has changed.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "bank/client/messages.hpp"
#include "pbs/server.hpp"

namespace cjs {

class Publisher {
 public:
  static constexpr std::size_t kMaxRows = 100'000;
  static constexpr std::int64_t kMaxSubjobRows = 10'000;  // a larger array is listed as one line

  Publisher(Server& server, std::string store) : server_(server), store_(std::move(store)) {}

  // Looks at the unfinished jobs and `finished`, or if `thorough` at the whole history. Throws GatewayDown.
  void publish(const std::string& site, bool thorough, const std::set<JobId>& finished,
               std::chrono::milliseconds patience);

 private:
  using Rows = std::map<JobId, std::optional<JobRow>>;  // nothing: no longer listed

  Rows current_rows(bool thorough, const std::set<JobId>& finished);
  bool lists_subjobs(JobId array);
  bool send(const std::string& site, const Rows& rows, bool thorough, std::chrono::milliseconds patience);

  Server& server_;
  const std::string store_;
  std::int64_t revision_ = 0;
  std::map<JobId, JobRow> published_;
  std::map<JobId, bool> small_arrays_;
};

}  // namespace cjs
