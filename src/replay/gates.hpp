// The racers' copies as the sites have them: each a job in a queue, and a wrapper behind its gate.
// This models remote/wrapper.sh and remote/gate.sh on sites where nothing fails.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "engine/commands.hpp"
#include "replay/easy_site.hpp"
#include "replay/timeline.hpp"
#include "replay/workload.hpp"

namespace cjs::replay {

class Gates {
 public:
  struct Copy {
    std::size_t job;
    LoggedJob logged;
    std::size_t site;
    std::function<void()> leave_hint;
    race::GateState gate;
    std::function<void(std::size_t id)> work;  // a runner's, in place of a script: it calls end()
    race::GateState shown;                     // to a look: what the wrapper does takes the latency to show
    SiteState state = SiteState::ended;
    std::optional<std::int64_t> at_gate_since;
  };

  // `began` is told when a job's script begins. A copy's id, here and at its site, is `first_id` or above.
  Gates(Timeline& timeline, std::vector<EasySite>& sites, std::size_t first_id, std::int64_t latency,
        std::function<void(std::size_t job, std::size_t site)> began)
      : timeline_(timeline), sites_(sites), next_id_(first_id), latency_(latency), began_(std::move(began)) {}

  std::size_t make(Copy copy);
  void submit(std::size_t id);
  // The site has given it its processors.
  void start(std::size_t id);
  // After `retire` there is no such copy.
  void obey(std::size_t id, const engine::GateOrder& order);
  void cancel(std::size_t id);
  // Its script, or a runner's work, is over.
  void end(std::size_t id, std::int64_t seconds);
  void began(std::size_t job, std::size_t site) const { began_(job, site); }
  Timeline& timeline() const { return timeline_; }
  std::int64_t latency() const { return latency_; }
  const Copy& at(std::size_t id) const { return copies_.at(id); }
  bool is_empty() const { return copies_.empty(); }

  double gate_processor_seconds = 0;  // held by winners and losers that waited at a gate
  double idle_processor_seconds = 0;  // held by runners, and used by no job
  std::int64_t lost_starts = 0;
  std::int64_t submissions = 0;

 private:
  void open_or_shut(std::size_t id);
  void stop_waiting(Copy& copy);
  void leave_site(std::size_t id);
  void tell_core(std::size_t id);

  Timeline& timeline_;
  std::vector<EasySite>& sites_;
  std::size_t next_id_;
  std::int64_t latency_;
  std::function<void(std::size_t, std::size_t)> began_;
  std::unordered_map<std::size_t, Copy> copies_;
};

}  // namespace cjs::replay
