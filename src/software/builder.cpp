#include "software/builder.hpp"

#include <fmt/format.h>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "software/gather.hpp"
#include "stage/spool.hpp"

namespace cjs {
namespace {

constexpr std::chrono::hours kLongestBuild{3};
constexpr int kDoesNotRunStatus = 5;

// Something that was taken from this machine does not run there.
class DoesNotRun : public StageRefused {
 public:
  using StageRefused::StageRefused;
};

class EntryBuilder {
 public:
  EntryBuilder(Stager& stager, const BuildOrder& order, const Progress& progress, bool is_python)
      : stager_(stager),
        order_(order),
        environment_(order.environment),
        progress_(progress),
        is_python_(is_python),
        entry_(is_python ? order.placing.python_entry : order.placing.entry),
        path_(cache_directory(order.endpoint) + "/" + entry_) {}

  void build() {
    const auto turn = turn_to_make(order_.endpoint.spool + " " + entry_);
    if (are_built(order_.endpoint, {entry_}, meter_)) return;
    try {
      build_with_room(false);
    } catch (const DoesNotRun& first) {
      try {
        build_with_room(true);
      } catch (const StageRefused& second) {
        throw StageRefused(std::string_view(first.what()) == second.what()
                               ? first.what()
                               : fmt::format("{}; and {}", first.what(), second.what()));
      }
    }
  }

 private:
  void build_with_room(bool is_portable) {
    const Kit kit = (is_python_ ? gather_python : gather_environment)(order_.tools, environment_,
                                                                      order_.placing.platform, is_portable);
    try {
      return build_or_remove(kit);
    } catch (const NoRoom&) {
      stager_.make_room(order_.endpoint);
    }
    try {
      build_or_remove(kit);
    } catch (const NoRoom& full) {
      attempt("making room", [&] { stager_.make_room(order_.endpoint); });
      throw StageRefused(fmt::format("its spool has no room for {}: {}",
                                     is_python_ ? "a Python" : fmt::format("its {} files", environment_.files),
                                     full.what()));
    }
  }

  void build_or_remove(const Kit& kit) {
    try {
      run(fmt::format("software_make_room {} {}", sh_quote(path_), is_python_ ? 0 : environment_.files));
      stager_.lay_out(order_.endpoint, path_ + "/kit", kit.files, progress_);
      run(steps_for(kit));
    } catch (const LinkError&) {
      throw;
    } catch (const Error&) {
      order_.endpoint.link->run(software_script("software_remove " + sh_quote(path_)), kLongestBuild);
      throw;
    }
  }

  std::string steps_for(const Kit& kit) const {
    std::vector<std::string> steps{"cd " + sh_quote(path_), "software_try_tools"};
    steps.push_back(kit.files.contains("python.tar.gz") ? "software_unpack_python"
                    : kit.files.contains("micromamba")  ? "software_conda " + sh_words(kit.conda_order)
                                                        : "software_venv " + sh_quote(order_.placing.python));
    if (!kit.requirements.empty()) steps.push_back("software_wheels " + sh_words(kit.requirements));
    for (const std::string& info : kit.to_try)
      steps.push_back("software_try_libraries " + sh_words({environment_.site_packages(), info}));
    if (!is_python_) {
      for (const auto& [path, text] : environment_.loose_files)
        steps.push_back("software_write " + sh_words({path, text}));
      if (environment_.has_uv) steps.emplace_back("software_keep_uv");
    }
    if (!environment_.python.empty()) steps.emplace_back("software_try_python");
    steps.emplace_back("software_finish");
    return join(steps, " &&\n");
  }

  // Once the packages are there it is finished, whether or not a job still waits.
  void run(const std::string& commands) const {
    const Reply reply = order_.endpoint.link->run(software_script(commands), kLongestBuild);
    if (reply.status == 0) return;
    const std::string said = complaint_in(reply.output);
    if (contains(reply.output, "No space left") || contains(reply.output, "uota exceeded")) throw NoRoom(said);
    if (reply.status == kDoesNotRunStatus) throw DoesNotRun(said);
    throw StageRefused(said);
  }

  Stager& stager_;
  const BuildOrder& order_;
  const Environment& environment_;
  const Progress& progress_;
  Meter meter_{progress_};
  bool is_python_;
  std::string entry_;
  std::string path_;
};

}  // namespace

void build_environment(Stager& stager, const BuildOrder& order, const Progress& progress) {
  PruneGuard lease(order.endpoint);
  lease.add({"cache/" + order.placing.entry, "cache/" + order.placing.python_entry});
  if (!order.placing.python_entry.empty()) EntryBuilder(stager, order, progress, true).build();
  EntryBuilder(stager, order, progress, false).build();
}

}  // namespace cjs
