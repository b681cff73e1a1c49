// What PBS Professional, OpenPBS and Torque still have in common. Neither JSON nor XML is used, since both can be
// invalid, and nothing depends on job history, which can be off.
#pragma once

#include "adapters/scheduler.hpp"

namespace cjs::adapters {

class PbsFamily : public Scheduler {
 public:
  using Scheduler::Scheduler;

  SubmitResult parse_submit(const Reply& reply) const override;
  std::string list_command() const override;
  std::optional<Jobs> parse_list(const Reply& reply) const override;
  std::string ask_command(const Words& ids) const override;
  std::optional<Jobs> parse_ask(const Reply& reply, const Words& ids) const override;
  EndCause cause_in(std::string_view site_output) const override;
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
  // qstat's options for a table with the jobs' comments.
  virtual Words comment_options() const = 0;
  // Whether output can be sent below this directory.
  virtual bool takes_path(const std::string& directory) const = 0;
  // Defines the sh function `name`: qsub with its arguments, and then with the job's own options.
  std::string qsub_function(const std::string& name, const SiteRequest& request, const std::string& token,
                            const std::string& directory) const;

 private:
  Words request_options(SiteRequest request) const;
  Words site_output_options(const std::string& directory) const;
};

}  // namespace cjs::adapters
