// The input is what a scheduler printed. Every adapter reads it as the answer to each of its commands.
#include <cstdlib>

#include "base/text.hpp"
#include "cjs/adapter.hpp"
#include "config/config.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using cjs::ClusterKind;
  for (const ClusterKind kind : {ClusterKind::pbspro, ClusterKind::torque, ClusterKind::nqsv, ClusterKind::nqs,
                                 ClusterKind::slurm, ClusterKind::host}) {
    const auto adapter = cjs::make_adapter({.kind = kind});
    const cjs::Reply reply{size % 8 == 0, std::string(data, data + size)};
    const cjs::SubmitResult result = adapter->parse_submit(reply);
    const bool accepted = result.kind == cjs::SubmitResult::Kind::accepted;
    // An id is stored, shown and put on command lines: it must be one plain word, but for Slurm's ";CLUSTER".
    const std::string id = cjs::replace_all(result.text, ";", ".");
    if (id.empty() || (accepted && cjs::sh_quote(id) != id)) std::abort();
    const int answers = accepted + adapter->parse_list(reply).has_value() + adapter->parse_survey(reply).has_value() +
                        adapter->parse_find(reply, "cjs-1").has_value() +
                        adapter->parse_ask(reply, {"767.pbs1", "7", "7;b"}).has_value();
    if (reply.status != 0 && answers > 0) std::abort();
    adapter->parse_cancel(reply);
    adapter->cause_in(reply.output);
  }
  return 0;
}
