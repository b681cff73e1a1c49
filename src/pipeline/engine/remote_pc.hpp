// What can be done on a PC that has been reached, with remote/pipeline_pc.sh. Calls block, and throw if they fail.
#pragma once

#include "pipeline/engine/run_store.hpp"
#include "stage/move.hpp"

namespace cjs::pipeline {

struct PcContents {
  std::map<Step, Phase> steps;
  std::map<Step, std::string> origins;  // as given to start()
  std::vector<Step> to_discard;
  std::set<RunId> code;
};

struct StepReport {
  enum class State { queued, computing, computed, interrupted, failed };
  State state = State::queued;
  Millis ago = 0;  // since it began, or else ended
  Millis took = 0;
  std::string failure;
  std::string log;  // of one that has failed
};

struct PcReport {
  std::vector<StepReport> steps;
  std::string person;  // how one was noticed; empty: the PC is idle
  Millis idle_in = 0;
};

// See bundle.hpp. It is in `bytes`, or else at `path` on a PC.
struct Bundle {
  std::string sum;
  std::int64_t size = 0;
  std::string bytes;
  std::string path;
};

// The item must start again from its input.
class BundleLost : public Error {
 public:
  using Error::Error;
};

// What a step is made from. A store that was restored from a backup gives the same numbers to other runs and items.
std::string origin_of(const RunRecord& run, const ItemRecord& item);
// For how long pipelines stay away after a person was active there. 0: they take no notice.
Seconds idle_time_of(const ClusterConfig& pc);

class RemotePc {
 public:
  // `owner` is the store_mark() of the store. Each has a directory of its own there.
  RemotePc(Endpoint endpoint, const std::string& owner);

  const Endpoint& endpoint() const { return endpoint_; }
  std::int64_t cpus() const { return cpus_; }
  std::int64_t slots() const { return endpoint_.config->slots > 0 ? endpoint_.config->slots : cpus_; }
  // Whether the login that found it still stands, so that nothing can have happened there unseen.
  bool is_linked() const;

  PcContents list_contents() const;
  void install_code(Stager& stager, const Config& config, const RunRecord& run, const Progress& progress) const;
  void remove_code(RunId run) const;

  // Where a large bundle may be put before start().
  std::string first_place_of(const Step& step) const;
  void make_place_for(const Step& step) const;
  // The one that the step has made, or else was given. With `fetch`, a small one comes with its bytes.
  Bundle bundle_of(const Step& step, bool given, bool fetch) const;

  // False if a person has the PC. Without `open_for` it never closes.
  bool start(const Step& step, const Bundle& bundle, const ItemRecord& item, const RunRecord& run,
             const Segment& segment, std::optional<Seconds> open_for) const;
  PcReport look_at(const std::vector<Step>& steps) const;
  void discard(const std::vector<Step>& steps) const;
  void stop_all() const;

 private:
  std::string script(const std::string& commands) const;
  std::string quick(const std::string& commands, const std::string& payload = "") const;
  void explain_failure(const Step& step, const std::string& outcome, StepReport& report) const;

  Endpoint endpoint_;
  std::string directory_;
  std::int64_t login_;
  std::int64_t cpus_ = 1;
};

}  // namespace cjs::pipeline
