// One account's packed jobs at one site, and the runners that take them.
// This models remote/runner.sh, and the gates of packed copies and bundles, on sites where nothing fails.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "replay/gates.hpp"

namespace cjs::replay {

class Runners {
 public:
  struct Member {
    std::int64_t index;  // of a subjob
    std::size_t job;
    LoggedJob logged;
    race::GateState gate{.entrusted = true};
    race::GateState shown = gate;
  };

  // `leave_hint` is given a directory's name when a look would show something new there.
  Runners(Gates& gates, std::size_t site, std::function<void(const std::string&)> leave_hint)
      : gates_(gates), site_(site), leave_hint_(std::move(leave_hint)) {}

  void make(const std::string& name, std::vector<Member> members) { directories_[name] = {std::move(members)}; }
  bool has(const std::string& name) const { return directories_.contains(name); }
  engine::GateReport obey(const std::string& name, const engine::GateOrder& order);
  engine::GateReport look(const std::string& name) const;
  // The copy `id` is a runner, and has passed its gate.
  void start(std::size_t id, const Runner& runner);

 private:
  struct Directory {
    std::vector<Member> members;  // more than one in a bundle
    std::optional<engine::Offer> offer;
  };
  struct AtWork {
    Runner runner;
    std::int64_t began = 0;
    std::int64_t ends = 0;
    std::int64_t busy_slots = 0;
    std::int64_t idle_since = 0;
  };
  using OfferKey = std::tuple<std::string, std::int64_t, std::string>;  // pack, rank and directory

  void withdraw_offer(const std::string& name);
  bool has_time(const AtWork& runner, std::int64_t seconds) const;
  void fill_slots(std::size_t id);
  void run_next(std::size_t id, const std::string& name);
  void tell_core(const std::string& name);

  Gates& gates_;
  std::size_t site_;
  std::function<void(const std::string&)> leave_hint_;
  std::map<std::string, Directory> directories_;
  std::map<OfferKey, std::int64_t> offers_;  // the seconds that each needs
  std::map<std::size_t, AtWork> at_work_;
};

}  // namespace cjs::replay
