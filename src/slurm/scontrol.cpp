#include "slurm/scontrol.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "slurm/slurm.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

struct ControlWord {
  std::string_view word;
  std::size_t least;  // letters of it
  Control control;
};

constexpr std::array kControlWords{
    ControlWord{"hold", 4, Control::hold},       ControlWord{"holdu", 5, Control::hold},
    ControlWord{"uhold", 5, Control::hold},      ControlWord{"release", 3, Control::release},
    ControlWord{"requeue", 3, Control::requeue}, ControlWord{"requeuehold", 8, Control::requeue_and_hold},
};

}  // namespace

void run_scontrol(Call& call) {
  Options options(call,
                  "a,all d,details federation hide local M,clusters,cluster: o,oneliner Q,quiet sibling v,verbose");
  options.fall_back("clusters", "SLURM_CLUSTERS");
  if (options.operands().empty())
    throw Error("under cjs it needs a command on its command line; see `scontrol --help`");
  const std::string& keyword = options.operands().front();
  const Words words(options.operands().begin() + 1, options.operands().end());
  const auto is_with_words = [&](std::string_view word, std::size_t least) {
    if (!abbreviates(keyword, word, least)) return false;
    if (words.empty()) throw Verbatim("too few arguments for keyword:" + keyword);
    return true;
  };
  if (is_with_words("show", 3)) return scontrol_show(call, options, words);
  if (is_with_words("update", 1)) return scontrol_update(call, words);
  for (const auto& [word, least, control] : kControlWords) {
    if (is_with_words(word, least)) return scontrol_control(call, control, words);
  }
  if (abbreviates(keyword, "ping", 3))
    return call.print_line(fmt::format("Slurmctld(primary) at {} is UP", call.server_name));
  if (abbreviates(keyword, "version", 4)) return call.print_line(fmt::format("slurm {}", kSlurmVersion));
  throw Verbatim("invalid keyword: " + one_line(keyword));
}

}  // namespace cjs::slurm
