// One user's account at one site: it carries out the engine's commands there.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "replay/runners.hpp"

namespace cjs::replay {

// The engine's numbers are one higher than ours, and an array's subjobs have those that follow its own.
inline std::size_t number_of(JobId id) {
  return static_cast<std::size_t>(id.number - 1 + std::max<std::int64_t>(id.index, 0));
}

class Account {
 public:
  using Jobs = std::map<std::size_t, LoggedJob>;  // by number; see number_of()

  // `on_hint` is told when a look would show something new.
  Account(Gates& gates, const std::vector<EasySite>& sites, std::size_t site, const Jobs& jobs,
          std::function<void()> on_hint)
      : gates_(gates), sites_(sites), site_(site), jobs_(jobs), on_hint_(std::move(on_hint)) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  std::function<std::int64_t()> clock;  // if set, listings have the site's estimates

  static engine::LogIn::Result perform(const engine::LogIn& command);
  Survey perform(const engine::TakeSurvey& command);
  Nothing perform(const engine::MakeCopy& command);
  SubmitResult perform(const engine::Submit& command);
  engine::WorkGates::Result perform(const engine::WorkGates& command);
  engine::List::Result perform(const engine::List& command);
  engine::Ask::Result perform(const engine::Ask& command);
  Nothing perform(const engine::Cancel& command);
  // The rest are about files, and these jobs have none.
  template <class Asked>
  typename Asked::Result perform(const Asked& /*command*/) {
    return {};
  }

 private:
  std::optional<ListedJob> listed(const std::string& name) const;
  engine::GateReport look(const std::string& name) const;
  void leave_hint(const std::string& name);

  Gates& gates_;
  const std::vector<EasySite>& sites_;
  std::size_t site_;
  const Jobs& jobs_;
  std::function<void()> on_hint_;
  std::map<std::string, std::size_t> ids_;  // of its copies, by name
  std::set<std::string> hints_;
  Runners runners_{gates_, site_, [this](const std::string& name) { leave_hint(name); }};
};

}  // namespace cjs::replay
