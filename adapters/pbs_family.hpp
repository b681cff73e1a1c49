// What PBS Professional, OpenPBS and Torque still have in common. Neither JSON, XML nor job history is used:
// the first two can be invalid, and the last can be off.
#pragma once

#include "adapters/scheduler.hpp"

namespace cjs::adapters {

class PbsFamily : public Scheduler {
 public:
  using Scheduler::Scheduler;

  SubmitResult parse_submit(const Reply& reply) const override;
  std::string list_command() const override;
  std::optional<std::vector<ListedJob>> parse_list(const Reply& reply) const override;
  std::string find_command(const std::string& token) const override;
  std::optional<Words> parse_find(const Reply& reply, const std::string& token) const override;
  std::string cancel_command(const Words& ids) const override;
  bool parse_cancel(const Reply& reply) const override;
  std::string signal_command(const std::string& id, const std::string& signal) const override;
  std::string survey_command() const override;
  std::optional<Survey> parse_survey(const Reply& reply) const override;
  std::string interactive_command(const SiteRequest& request) const override;

 protected:
  // qsub's options for the size, and for who pays.
  virtual Words own_options(const SiteRequest& request) const = 0;
  // Submits with the `quiet` options against mail and files, or with `older` ones if qsub does not know those.
  std::string submit_with(const Words& quiet, const Words& older, const SiteRequest& request, const std::string& token,
                          const std::string& directory) const;

 private:
  Words request_options(const SiteRequest& request) const;
};

}  // namespace cjs::adapters
