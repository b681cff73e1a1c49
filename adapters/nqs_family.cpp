#include "adapters/nqs_family.hpp"

#include "base/text.hpp"

namespace cjs::adapters {

std::string NqsFamily::submit_with(const Words& options, const std::string& directory) const {
  const Words files{"-o", site_output_path(directory, false), "-e", site_output_path(directory, true)};
  return submit_script(directory, call("qsub", options + files + Words{directory + "/batch"}));
}

// "Request 949560.nqsv submitted to queue: gen_S."
SubmitResult NqsFamily::parse_submit(const Reply& reply) const {
  std::string id;
  for (const std::string& line : lines_of(reply.output)) {
    const Words words = split_words(line);
    if (words.size() >= 3 && words[0] == "Request" && is_job_id(words[1]) && words[2] == "submitted") id = words[1];
  }
  return judge_submission(reply, id, nqs_complaint(reply.output));
}

std::string NqsFamily::list_command() const { return preamble() + call("qstat"); }

std::string NqsFamily::cancel_with(const Words& options, const Words& ids) const {
  return script("nqs_cancel " + sh_words(Words{join(options, " ")} + ids));
}

bool NqsFamily::parse_cancel(const Reply& reply) const { return reply.status == 0; }

}  // namespace cjs::adapters
