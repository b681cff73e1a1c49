// One user's account at one site: it carries out the engine's commands there.
#pragma once

#include <map>
#include <set>
#include <string>

#include "replay/gates.hpp"

namespace cjs::replay {

class Account {
 public:
  using Jobs = std::map<std::size_t, LoggedJob>;  // by number; the engine's numbers are one higher

  // `on_hint` is told when a look would show something new.
  Account(Gates& gates, const std::vector<EasySite>& sites, std::size_t site, const Jobs& jobs,
          std::function<void()> on_hint)
      : gates_(gates), sites_(sites), site_(site), jobs_(jobs), on_hint_(std::move(on_hint)) {}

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

  Gates& gates_;
  const std::vector<EasySite>& sites_;
  std::size_t site_;
  const Jobs& jobs_;
  std::function<void()> on_hint_;
  std::map<std::string, std::size_t> ids_;  // of its copies, by name
  std::set<std::string> hints_;
};

}  // namespace cjs::replay
