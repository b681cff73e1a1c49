// A core's side of the lease: what it knows of the gateway without asking. Thread-safe.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "bank/client/messages.hpp"

namespace cjs {

class NumberLease {
 public:
  // The file is made when a gateway first answers.
  NumberLease(std::string path, std::string store) : path_(std::move(path)), store_(std::move(store)) {}

  // False if it is worth renewing the lease first.
  bool has_number(const std::string& site, std::int64_t least);
  // From the lease, else from the user's own range.
  std::int64_t take_number(const std::string& site, std::int64_t least);
  bool runs_short(const std::string& site);
  // Throws GatewayDown.
  void renew(const std::string& site, std::int64_t least, std::chrono::milliseconds patience);
  // Whether the user's jobs need the ledger.
  bool is_charged(const std::string& site);

 private:
  const Lease& lease_from(const std::string& site);

  const std::string path_;
  const std::string store_;
  std::mutex renewing_;  // so that an older answer cannot replace a newer one
  std::mutex mutex_;
  std::optional<Lease> lease_;
  std::int64_t next_ = 1;
};

}  // namespace cjs
