// What NQSV, NQSII and classic NQS have in common. None has been run for real, so nothing here rests on a reply that
// no source shows: starts and ends come from the spool, and a deletion is judged by the listing.
#pragma once

#include "adapters/scheduler.hpp"

namespace cjs::adapters {

class NqsFamily : public Scheduler {
 public:
  using Scheduler::Scheduler;

  SubmitResult parse_submit(const Reply& reply) const override;
  std::string list_command() const override;
  bool parse_cancel(const Reply& reply) const override;

 protected:
  std::string submit_with(const Words& options, const std::string& directory) const;
  std::string cancel_with(const Words& options, const Words& ids) const;
};

}  // namespace cjs::adapters
