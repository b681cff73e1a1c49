// What can be done on a PC that has been reached, with remote/pipeline_pc.sh. Calls block, and throw if they fail.
#pragma once

#include "pipeline/engine/run_store.hpp"
#include "stage/move.hpp"

namespace cjs::pipeline {

struct PcContents {
  std::map<Step, Phase> steps;
  std::map<Step, std::string> origins;  // as given to start(); an earlier release recorded none
  std::vector<Step> to_discard;
  std::set<RunId> code;
};

struct StepReport {
  enum class State { queued, computing, computed, interrupted, failed };
  State state = State::queued;
  Millis ago = 0;  // since it began, or else ended
  Millis took = 0;
  std::string failure;
};

// What a step is made from. A store that was restored from a backup gives the same numbers to other runs and items.
std::string origin_of(const RunRecord& run, const ItemRecord& item);

class RemotePc {
 public:
  // `owner` is the store_mark() of the store. Each has a directory of its own there.
  RemotePc(Endpoint endpoint, const std::string& owner);

  const Endpoint& endpoint() const { return endpoint_; }
  // Whether the login that found it still stands, so that nothing can have happened there unseen.
  bool is_linked() const;
  std::string directory_of(const Step& step) const;
  RemotePath input_of(const Step& step, const std::string& item) const;
  RemotePath result_of(const Step& step, const std::string& item) const;

  PcContents list_contents() const;
  void install_code(Stager& stager, const Config& config, const RunRecord& run, const Progress& progress) const;
  void remove_code(RunId run) const;

  // Its input is there. Without `open_for` the PC never closes.
  void start(const Step& step, const ItemRecord& item, const RunRecord& run, const Segment& segment,
             std::optional<Seconds> open_for) const;
  std::vector<StepReport> look_at(const std::vector<Step>& steps) const;
  void discard(const std::vector<Step>& steps) const;
  void stop_all() const;

 private:
  std::string script(const std::string& commands) const;
  std::string quick(const std::string& commands, const std::string& payload = "") const;
  std::string failure_of(const Step& step, const std::string& outcome) const;

  Endpoint endpoint_;
  std::string directory_;
  std::int64_t login_;
};

}  // namespace cjs::pipeline
