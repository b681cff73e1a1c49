#include "pipeline/engine/starting.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "pipeline/engine/billing.hpp"
#include "pipeline/engine/bundle.hpp"
#include "pipeline/engine/code.hpp"
#include "pipeline/engine/inputs.hpp"
#include "pipeline/engine/rerun.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

std::string first_few(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kShown = 4;
  const std::ptrdiff_t more = std::max<std::ptrdiff_t>(std::ssize(names) - kShown, 0);
  return one_line(join({names.begin(), names.end() - more}, ", ")) +
         (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::vector<std::string> differing_names(const StringMap& before, const StringMap& after) {
  StringMap differing;
  std::ranges::set_symmetric_difference(before, after, std::inserter(differing, differing.end()));
  std::vector<std::string> names;
  for (const auto& entry : differing) names.push_back(entry.first);
  return names;
}

class Starter {
 public:
  Starter(Engine& engine, const StringMap& request)
      : engine_(engine),
        request_(request),
        config_(engine.services.config()),
        run_{.file = request.at("file"),
             .text = read_file(request.at("file"), kMaxFileBytes),
             .code = engine.directory + "/" + random_hex(16),
             .umask = parse_integer(request.at("umask")).value_or(077)},
        spec_(parse_spec(run_.text, run_.file, config_.get())) {}

  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  ~Starter() {
    std::error_code left_for_the_next_start;
    if (run_.id == 0) std::filesystem::remove_all(run_.code, left_for_the_next_start);
  }

  Printout start() {
    inputs_ = list_inputs(spec_);
    check_input();
    if (!is_trial()) prepare();
    code_ = copy_code(*config_, spec_, existing_outputs(), run_.code);
    run_.recipe = recipe_of(spec_, code_.digests);
    compare_with_earlier_results();
    const std::string notes = summary();
    if (is_trial()) return {listing(), notes};
    if (prunes()) prune();
    store_run();
    return {fmt::format("{}\n", run_.id), notes};
  }

 private:
  bool is_trial() const { return request_.contains("dry-run"); }
  bool prunes() const { return request_.contains("prune"); }

  void check_input() const {
    if (inputs_.empty() && !spec_.watch) {
      throw Error(fmt::format("{}: input: nothing matches {}", spec_.file, input_text(spec_)));
    }
    if (access(spec_.input_directory.c_str(), R_OK | X_OK) != 0) {
      throw_errno(spec_.file + ": input: " + spec_.input_directory);
    }
  }

  void prepare() {
    Guard lock(engine_.mutex);
    for (const auto& [id, other] : engine_.board.runs) {
      if (target_of(other.spec) != target_of(spec_)) continue;
      throw Error(
          fmt::format("{0} is still under way as pipeline {1}: `cjs pipeline wait {1}` or `cjs pipeline cancel "
                      "{1}` first. What it has delivered will not be computed again",
                      one_line(spec_.file), id));
    }
    // A run that has just been cancelled may be delivering its last results.
    engine_.decided.wait_for(lock, std::chrono::seconds(10), [&] { return !engine_.has_late_results(); });
    lock.unlock();
    require_funds(engine_.services, spec_);
    make_directories(spec_.output, run_.umask);
    if (access((spec_.output + "/.").c_str(), W_OK) != 0) throw_errno(spec_.file + ": output: " + spec_.output);
    engine_.replaced.trim(*config_);
  }

  // What was known of one that has been removed is of no more use. One whose parent is missing too may be unmounted.
  std::vector<std::string> existing_outputs() {
    Guard lock(engine_.mutex);
    std::vector<std::string> outputs = engine_.store.outputs();
    lock.unlock();
    std::erase_if(outputs, [&](const std::string& path) {
      if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) return false;
      std::error_code absent;
      if (is_trial() || std::filesystem::is_empty(parent_of(path), absent) || absent) return true;
      const Guard forgetting(engine_.mutex);
      engine_.store.forget_output(path);
      return true;
    });
    return outputs;
  }

  void compare_with_earlier_results() {
    for (const auto& [name, stamp] : inputs_) {
      Guard lock(engine_.mutex);
      std::optional<Result> earlier = engine_.store.results(spec_).result(name);
      lock.unlock();
      if (earlier && request_.contains("force")) earlier->recipe.clear();
      const std::optional<Result> stored = earlier;
      const Change change = change_of(spec_, run_.recipe, stamp, earlier);
      changes_[change].push_back(name);
      if (earlier && change == Change::none && earlier != stored) restamped_.push_back(std::move(*earlier));
    }
    const Guard lock(engine_.mutex);
    earlier_code_ = engine_.store.results(spec_).code();
    orphans_ = engine_.store.results(spec_).items();
    std::erase_if(orphans_, [&](const std::string& name) { return inputs_.contains(name); });
  }

  std::string listing() const {
    std::string text;
    for (const auto& [change, names] : changes_) {
      if (change == Change::none) continue;
      for (const std::string& name : names) text += one_line(name) + ": " + describe(change) + "\n";
    }
    return text;
  }

  std::string summary() {
    const std::size_t unchanged = changes_[Change::none].size();
    std::string notes =
        fmt::format("Items: {}{}{}. Code for each PC: {}.\n", inputs_.size(), spec_.watch ? " so far" : "",
                    unchanged > 0 ? fmt::format(", of which {} unchanged", unchanged) : "", human_bytes(code_.bytes));
    for (const std::string& note : code_.notes) notes += one_line(note) + "\n";
    if (!code_.bystanders.empty()) {
      notes += "Not sent, since nothing names them: " + first_few(code_.bystanders) + ". `code` can list them.\n";
    }
    if (const std::size_t count = changes_[Change::code].size(); count > 0) {
      const std::vector<std::string> files = differing_names(earlier_code_, code_.digests);
      notes +=
          fmt::format("The results of {} are from other {}.\n", count,
                      files.empty() ? "commands or code"
                                    : "code. Changed: " + first_few(files) + ". Only what `code` lists would count");
    }
    const auto is_there = [&](const std::string& name) {
      return access(path_from(spec_.output, name).c_str(), F_OK) == 0;
    };
    if (const auto count = std::ranges::count_if(changes_[Change::is_new], is_there); count > 0) {
      notes += fmt::format(
          "{} has files for {} of them that this pipeline did not make. They are kept, and a result "
          "that differs is put beside.\n",
          one_line(spec_.output), count);
    }
    if (!orphans_.empty()) {
      notes += fmt::format("No longer among the inputs: {}. {}.\n", first_few(orphans_),
                           prunes() ? "Their results go" : "Their results stay; --prune removes them");
    }
    return notes;
  }

  void prune() {
    Guard lock(engine_.mutex);
    const RunId id = engine_.store.next_run_id();
    lock.unlock();
    withdraw_results(engine_, id, spec_, orphans_);
  }

  void store_run() {
    run_.signature = signature_of(spec_);
    run_.start = code_.start;
    run_.state = spec_.watch ? RunState::watching : RunState::running;
    run_.started = wall_clock();
    const Guard lock(engine_.mutex);
    RunStore& store = engine_.store;
    RunId id = 0;
    store.transaction([&] {
      store.forget_runs_before(run_.started - config_->history * 1000);
      ResultStore results = store.results(spec_);
      id = store.add_run(run_);
      results.set_code(code_.digests);
      for (const Result& result : restamped_) results.put(result);
      for (const auto& [change, names] : changes_) {
        for (const std::string& name : names) {
          store.add_item(id, name, inputs_.at(name), 0,
                         change == Change::none ? ItemState::unchanged : ItemState::waiting);
          if (change == Change::outdated) results.outdate(name);
        }
      }
    });
    run_.id = id;
    engine_.activate(run_);
  }

  Engine& engine_;
  const StringMap& request_;
  const std::shared_ptr<const Config> config_;
  RunRecord run_;
  const Spec spec_;
  StringMap inputs_;
  Code code_;
  StringMap earlier_code_;
  std::map<Change, std::vector<std::string>> changes_;
  std::vector<Result> restamped_;
  std::vector<std::string> orphans_;  // items that have results and no input
};

}  // namespace

std::string signature_of(const Spec& spec) {
  std::string text = spec.directory;
  for (const Segment& segment : spec.segments) text += '\0' + segment.command;
  return digest_of(text);
}

std::string input_text(const Spec& spec) { return one_line(spec.input_directory + "/" + spec.input_pattern); }

Printout start_run(Engine& engine, const StringMap& request) {
  const std::lock_guard one_at_a_time(engine.starting);
  return Starter(engine, request).start();
}

}  // namespace cjs::pipeline
