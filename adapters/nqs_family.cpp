#include "adapters/nqs_family.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace cjs::adapters {

std::string NqsFamily::submit_with(const Words& options, const std::string& directory) const {
  const Words files{"-o", site_output_path(directory, false), "-e", site_output_path(directory, true)};
  return submit_preamble(directory) + call("qsub", options + files + Words{directory + "/batch"});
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

// One request at a time, since qdel may stop at one that is gone.
std::string NqsFamily::cancel_with(const Words& options, const Words& ids) const {
  return preamble() +
         fmt::format("left=\nfor id in {}; do {} \"$id\" || left=\"$left ${{id%%.*}}\"; done\n", sh_words(ids),
                     call("qdel", options)) +
         fmt::format("[ -z \"$left\" ] || listing=$({}) || exit\n", call("qstat")) +
         R"sh(for id in $left; do ! printf '%s\n' "$listing" | grep -Eq "(^| )$id[.]" || exit; done)sh";
}

bool NqsFamily::parse_cancel(const Reply& reply) const { return reply.status == 0; }

}  // namespace cjs::adapters
