// A job while its options are applied, and what each option does to it. These throw BadValue or Mistake.
#pragma once

#include "job/resources.hpp"
#include "job/submission.hpp"

namespace cjs {

struct JobDraft {
  const SubmitContext& context;
  Submission& submission;
  JobSpec& job;
  ResourceRequests resources;
  std::optional<std::int64_t> max_running;
  bool has_topology = false;  // NQSV's -T
  bool cancel_after = false;
  bool has_typed_variables = false;     // the command line has a -v
  std::vector<Option> unset_variables;  // each names one that -v wants from here
};

void set_job_name(JobDraft& draft, const Option& option);
void set_start_time(JobDraft& draft, const Option& option);
void set_checkpoint(JobDraft& draft, const Option& option);
void set_join(JobDraft& draft, const Option& option);
void set_keep(JobDraft& draft, const Option& option);
void set_remove(JobDraft& draft, const Option& option);
void set_mail_points(JobDraft& draft, const Option& option);
void set_mail_users(JobDraft& draft, const Option& option);
void set_priority(JobDraft& draft, const Option& option);
void set_destinations(JobDraft& draft, const Option& option);
void set_rerunnable(JobDraft& draft, const Option& option);
void set_shell(JobDraft& draft, const Option& option);
void set_user(JobDraft& draft, const Option& option);
void set_start_directory(JobDraft& draft, const Option& option);
void set_array(JobDraft& draft, const Option& option);
void set_max_running(JobDraft& draft, const Option& option);
void set_umask(JobDraft& draft, const Option& option);
void set_pack(JobDraft& draft, const Option& option);
void set_block(JobDraft& draft, const Option& option);
void add_variables(JobDraft& draft, const Option& option);
void add_dependencies(JobDraft& draft, const Option& option);
void add_excluded(JobDraft& draft, const Option& option);
void add_staged_files(JobDraft& draft, const Option& option);
void add_mark(JobDraft& draft, const Option& option, std::vector<std::string>& patterns);

// Settles and checks what involves several options.
void finish_draft(JobDraft& draft);

}  // namespace cjs
