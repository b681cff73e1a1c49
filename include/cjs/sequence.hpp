// The installed client library: sequences of jobs whose intermediate files stay on the clusters.
// docs/flows.md describes it. Every call may throw cjs::Error, and starts the core if none runs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cjs/error.hpp"

namespace cjs {

// A file is `name`, `/a/path/here`, `CLUSTER:/path` or `name@CLUSTER:/path`. An input may be a pattern.
struct Step {
  std::string name;
  std::string script;  // a PBS script's path
  std::vector<std::string> in;
  std::vector<std::string> out;
  std::string queue;                 // as for qsub -q
  std::vector<std::string> options;  // more of qsub's words
  int replicas = 0;                  // on how many clusters its intermediate files are kept; 0: as the whole flow says
  std::string run;                   // commands for bash, in place of `script`
  // The script gets each as a variable, and {NAME} stands for it in `script`, `in`, `out`, `queue` and `options`.
  std::map<std::string, std::string> values;
  std::map<std::string, std::vector<std::string>> each;  // a step for each combination of these values
  std::string each_file;                                 // and for each file that matches, as "data/{sample}.txt"
};

struct StepStatus {
  std::string name;
  std::string state;  // waiting, queued, running, replicating, done or failed
  std::string job;    // "993.mars"; empty for a step that is done because it was up to date
  std::string cluster;
  std::string reason;              // why it waits, or failed
  std::vector<std::string> notes;  // the routes that its files took, and where they are
  bool is_stranded = false;        // an input of its is only on clusters that cannot be reached
  std::string cause;               // why it runs, or ran
};

struct DueStep {
  std::string name;
  std::string cause;
  bool is_certain = true;  // false: it depends on what an earlier step will make
};

struct FlowStatus {
  std::int64_t id = 0;
  std::string state;   // running, succeeded, failed or cancelled
  std::string source;  // its file, or else its directory
  std::vector<StepStatus> steps;
};

// It lives in the core: it goes on when this program ends, and `cjs flow` knows it by its id.
class Flow {
 public:
  explicit Flow(std::int64_t id) : id_(id) {}
  std::int64_t id() const { return id_; }

  FlowStatus status() const;
  FlowStatus wait() const;  // until it no longer runs
  void cancel(bool discard_intermediates = false) const;
  void resume() const;  // runs what has failed or changed

 private:
  std::int64_t id_;
};

struct FlowDescription;

// Steps may be given in any order. Nothing runs before end(), which first checks the whole.
class Sequence {
 public:
  // Scripts and files are relative to `directory`, which is also the steps' submit directory.
  static Sequence begin(const std::string& directory = ".");

  Sequence& submit(Step step);
  Sequence& keep(std::string file);  // an intermediate that comes home too
  Sequence& replicas(int count);
  Sequence& value(const std::string& name, std::string text);  // for all steps
  Sequence& logs(std::string folder);
  Sequence& force(std::string step = "");  // it runs even if it is up to date; without a name, all do
  std::vector<DueStep> dry_run() const;    // what end() would run, and why
  Flow end() const;

 private:
  Sequence() = default;
  FlowDescription description() const;

  std::string directory_;
  std::vector<Step> steps_;
  std::vector<std::string> keep_;
  int replicas_ = 1;
  std::map<std::string, std::string> values_;
  std::string logs_;
  std::vector<std::string> forced_;
};

}  // namespace cjs
