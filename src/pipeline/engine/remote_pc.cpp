#include "pipeline/engine/remote_pc.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/pipeline_pc.hpp"
#include "embedded/pipeline_step.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs::pipeline {
namespace {

constexpr Millis kClockTick = 10;
constexpr std::chrono::hours kDiskWorkLimit{1};

std::string step_name(const Step& step) {
  return fmt::format("step.{}.{}.{}.{}", step.run, step.item, step.segment, step.serial);
}

std::string step_names(const std::vector<Step>& steps) {
  std::string words;
  for (const Step& step : steps) words += " " + step_name(step);
  return words;
}

std::int64_t number_at(const std::vector<std::string>& words, std::size_t index) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 56;
  return index < words.size() ? std::clamp<std::int64_t>(parse_integer(words[index]).value_or(0), 0, kLargest) : 0;
}

}  // namespace

std::string origin_of(const RunRecord& run, const ItemRecord& item) {
  return digest_of(name_of(run.code) + "//" + item.name + "//" + item.stamp);
}

// PCs often share one home, and so one spool.
RemotePc::RemotePc(Endpoint endpoint, const std::string& owner)
    : endpoint_(std::move(endpoint)),
      directory_(endpoint_.spool + "/pipelines/" + endpoint_.config->name),
      login_(endpoint_.link->status().logins) {
  if (trim(quick("own_directory " + sh_quote(owner))) != owner) directory_ += "@" + owner;
}

bool RemotePc::is_linked() const {
  const LinkStatus status = endpoint_.link->status();
  return status.state == LinkStatus::State::up && status.logins == login_;
}

std::string RemotePc::directory_of(const Step& step) const { return directory_ + "/" + step_name(step); }

RemotePath RemotePc::input_of(const Step& step, const std::string& item) const {
  return {endpoint_, directory_of(step) + "/in/" + name_of("/" + item)};
}

RemotePath RemotePc::result_of(const Step& step, const std::string& item) const {
  return {endpoint_, directory_of(step) + "/out/" + name_of("/" + item)};
}

std::string RemotePc::script(const std::string& commands) const {
  static const ShellLibrary& library = *new ShellLibrary{embedded::pipeline_pc};
  return library.script("enter " + sh_quote(directory_) + "\n" + commands);
}

std::string RemotePc::quick(const std::string& commands, const std::string& payload) const {
  return output_of(endpoint_.link->quick(script(commands), payload), directory_);
}

PcContents RemotePc::list_contents() const {
  const std::map<std::string, Phase> phases{
      {"running", Phase::queued}, {"computed", Phase::computed}, {"stopped", Phase::stopped}};
  PcContents contents;
  const std::string listing = output_of(endpoint_.link->run(script("list_contents"), kDiskWorkLimit), directory_);
  for (const std::string& line : split(listing, '\n')) {
    const std::vector<std::string> words = split_words(replace_all(line, ".", " "));
    if (words.size() == 3 && words[0] == "code") contents.code.insert(number_at(words, 1));
    if (words.size() < 6 || words[0] != "step") continue;
    const Step step{number_at(words, 1), number_at(words, 2), static_cast<std::size_t>(number_at(words, 3)),
                    number_at(words, 4)};
    if (phases.contains(words[5])) {
      contents.steps[step] = phases.at(words[5]);
      if (words.size() > 6) contents.origins[step] = words[6];
    } else {
      contents.to_discard.push_back(step);
    }
  }
  return contents;
}

// After a reboot it is made again from the cache, since a power cut may have spoilt it.
void RemotePc::install_code(Stager& stager, const Config& config, const RunRecord& run,
                            const Progress& progress) const {
  const std::string name = fmt::format("code.{}", run.id);
  const std::string made_of = sh_quote(name_of(run.code));
  const std::string is_there = fmt::format("has_code {} {}", name, made_of);
  if (endpoint_.link->quick(script(is_there)).status == 0) return;
  const SentInputs inputs = stager.send(config, endpoint_, {.workdir = run.code}, progress);
  const std::string archive = tar_of(
      {{"inputs.sh", inputs.script}, {"step.sh", std::string(embedded::pipeline_pc).append(embedded::pipeline_step)}});
  quick("receive_code " + name, archive);
  const std::string place = used_in_place(*endpoint_.config, run.code) ? "cp -Rp " + sh_quote(run.code)
                                                                       : "mv " + sh_quote("files" + run.code);
  const std::string build = fmt::format("build_code {} {} {}", name, made_of, place);
  output_of(Meter(progress).await(start_script(endpoint_, script(build), kDiskWorkLimit)), "cannot unpack the code");
}

void RemotePc::remove_code(RunId run) const {
  output_of(endpoint_.link->run(script(fmt::format("remove code.{}", run)), kDiskWorkLimit), directory_);
}

void RemotePc::start(const Step& step, const ItemRecord& item, const RunRecord& run, const Segment& segment,
                     std::optional<Seconds> open_for) const {
  const std::string code = fmt::format("code.{}", run.id);
  const std::string job =
      fmt::format("origin={} name={} command={} directory={} mask={:03o} open_seconds={} timeout_seconds={}",
                  origin_of(run, item), sh_quote(name_of("/" + item.name)), sh_quote(segment.command),
                  sh_quote(path_from(directory_ + "/" + code + "/tree", run.start)), run.umask,
                  open_for ? std::to_string(*open_for) : "", segment.timeout);
  quick("queue_step " + sh_words({step_name(step), code, job}));
}

std::string RemotePc::failure_of(const Step& step, const std::string& outcome) const {
  const StringMap causes{{"gone", "it was killed, or the disk is full"},
                         {"timeout", "it ran past its timeout"},
                         {"nothing", "it made no file at $OUT"},
                         {"unreadable", "its $OUT cannot be read"},
                         {"unlocked", "flock does not work there"}};
  const std::string cause = causes.contains(outcome) ? causes.at(outcome) : replace_all(outcome, ".", " status ");
  const std::string log = quick("end_of_log " + step_name(step));
  return trim(log).empty() ? cause : cause + "\n" + std::string(trim(log));
}

std::vector<StepReport> RemotePc::look_at(const std::vector<Step>& steps) const {
  using enum StepReport::State;
  const std::map<std::string, StepReport::State> states{
      {"queued", queued}, {"begun", computing}, {"ok", computed}, {"closed", interrupted}};
  const std::vector<std::string> lines = split(trim(quick("look_at_steps" + step_names(steps))), '\n');
  if (lines.size() != steps.size() + 1) throw Error(directory_ + ": its steps cannot be read");
  std::vector<StepReport> reports;
  reports.reserve(steps.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const std::vector<std::string> words = split_words(lines[index + 1]);
    const std::string outcome = words.empty() ? "gone" : words[0];
    const bool is_known = states.contains(outcome);
    reports.push_back({.state = is_known ? states.at(outcome) : failed,
                       .ago = std::max<Millis>(number_at(lines, 0) - number_at(words, 2), 0) * kClockTick,
                       .took = number_at(words, 1) * kClockTick,
                       .failure = is_known ? "" : failure_of(steps[index], outcome)});
  }
  return reports;
}

// A transfer that has been given up may still write there; its step is then discarded once more.
void RemotePc::discard(const std::vector<Step>& steps) const { quick("discard_steps" + step_names(steps)); }

void RemotePc::stop_all() const { quick("stop_all_steps"); }

}  // namespace cjs::pipeline
