#include "pipeline/engine/remote_pc.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/limits.hpp"
#include "embedded/pipeline_item.hpp"
#include "embedded/pipeline_pc.hpp"
#include "embedded/pipeline_person.hpp"
#include "embedded/pipeline_runner.hpp"
#include "embedded/pipeline_strict.hpp"
#include "embedded/slots.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs::pipeline {
namespace {

constexpr Millis kClockTick = 10;
constexpr Seconds kUsualIdleTime = 600;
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

std::string programs(std::int64_t slots, Seconds idle_time) {
  using namespace embedded;
  const std::string library = fmt::format(". programs/settings\n{}\n{}\n{}\n", limits, pipeline_person, pipeline_pc);
  return tar_of({{"settings", fmt::format("slots={} idle_seconds={}\n", slots, idle_time)},
                 {"pc", library},
                 {"runner", fmt::format("{}\n{}\n{}\n{}", library, embedded::slots, pipeline_item, pipeline_runner)},
                 {"strict", std::string(pipeline_strict)}});
}

}  // namespace

std::string origin_of(const RunRecord& run, const ItemRecord& item) {
  return digest_of(name_of(run.code) + "//" + item.name + "//" + item.stamp);
}

Seconds idle_time_of(const ClusterConfig& pc) {
  // On this machine the person is the one who has started the run.
  return pc.idle_time.value_or(pc.login.is_local() ? 0 : kUsualIdleTime);
}

// PCs often share one home, and so one spool.
RemotePc::RemotePc(Endpoint endpoint, const std::string& owner)
    : endpoint_(std::move(endpoint)),
      directory_(endpoint_.spool + "/pipelines/" + endpoint_.config->name),
      login_(endpoint_.link->status().logins) {
  static const ShellLibrary& library = *new ShellLibrary{embedded::pipeline_pc};
  const auto ask = [&](const std::string& commands, const std::string& payload) {
    const std::string text = library.script("enter " + sh_quote(directory_) + "\n" + commands);
    return split(output_of(endpoint_.link->quick(text, payload), directory_), '\n');
  };
  const std::vector<std::string> said = ask("own_directory " + sh_quote(owner) + " && count_cpus", "");
  if (said.empty() || said[0] != owner) directory_ += "@" + owner;
  cpus_ = std::max<std::int64_t>(number_at(said, 1), 1);
  ask("install_programs", programs(slots(), idle_time_of(*endpoint_.config)));
}

bool RemotePc::is_linked() const {
  const LinkStatus status = endpoint_.link->status();
  return status.state == LinkStatus::State::up && status.logins == login_;
}

std::string RemotePc::first_place_of(const Step& step) const { return directory_ + "/" + step_name(step) + "/in.tar"; }

void RemotePc::make_place_for(const Step& step) const { quick("mkdir -p " + step_name(step)); }

Bundle RemotePc::bundle_of(const Step& step, bool given, bool fetch) const {
  const std::string stem = step_name(step) + (given ? "/in" : "/out");
  const Reply reply =
      endpoint_.link->piece(script(fmt::format("show_bundle {} {}", stem, fetch ? kLargeFileBytes : 0))).get();
  const std::size_t line_end = std::min(reply.output.find('\n'), reply.output.size());
  Bundle bundle{.sum = reply.output.substr(0, line_end), .path = directory_ + "/" + stem + ".tar"};
  bundle.size = number_at(split_words(bundle.sum), 1);
  bundle.bytes = reply.output.substr(std::min(line_end + 1, reply.output.size()));
  if (reply.status != 0 || (!bundle.bytes.empty() && cksum_of(bundle.bytes) != bundle.sum)) {
    throw BundleLost("its files on " + endpoint_.config->name + " have gone, or are damaged");
  }
  return bundle;
}

std::string RemotePc::script(const std::string& commands) const {
  return "cd " + sh_quote(directory_) + " && . programs/pc || exit\n" + commands;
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
    if (phases.contains(words[5]) && words.size() > 6) {
      contents.steps[step] = phases.at(words[5]);
      contents.origins[step] = words[6];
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
  std::vector<PackedFile> files{{"inputs.sh", inputs.script}};
  for (const Segment& segment : parse_spec(run.text, run.file, nullptr).segments) {
    files.push_back({fmt::format("segment{}", files.size() - 1), segment.command});
  }
  quick("receive_code " + name, tar_of(files));
  const std::string place = used_in_place(*endpoint_.config, run.code) ? "cp -Rp " + sh_quote(run.code)
                                                                       : "mv " + sh_quote("files" + run.code);
  const std::string build = fmt::format("build_code {} {} {}", name, made_of, place);
  output_of(Meter(progress).await(start_script(endpoint_, script(build), kDiskWorkLimit)), "cannot unpack the code");
}

void RemotePc::remove_code(RunId run) const {
  output_of(endpoint_.link->run(script(fmt::format("remove code.{}", run)), kDiskWorkLimit), directory_);
}

bool RemotePc::start(const Step& step, const Bundle& bundle, const ItemRecord& item, const RunRecord& run,
                     const Segment& segment, std::optional<Seconds> open_for) const {
  constexpr int kAttendedStatus = 75;
  const std::string job = fmt::format(
      "made_of={} item={} segment={} title={} code=code.{} start={} mask={:03o} cpus={} pc={}", origin_of(run, item),
      sh_quote(name_of("/" + item.name)), step.segment, sh_quote(segment.name), run.id, sh_quote(run.start), run.umask,
      std::min(segment.cpus, slots()), sh_quote(endpoint_.config->name));
  const std::string order =
      "queue_step " + sh_words({step_name(step), job, bundle.sum, bundle.bytes.empty() ? bundle.path : "",
                                std::to_string(segment.timeout), open_for ? std::to_string(*open_for) : ""});
  Reply reply = endpoint_.link->piece(script(order), bundle.bytes).get();
  if (reply.status == kAttendedStatus) return false;
  output_of(std::move(reply), directory_);
  return true;
}

void RemotePc::explain_failure(const Step& step, const std::string& outcome, StepReport& report) const {
  constexpr std::size_t kShownBytes = 1000;
  const StringMap causes{{"gone", "it was killed, or the disk is full"},
                         {"timeout", "it ran past its timeout"},
                         {"nothing", "it made no file at $OUT or beside it"},
                         {"unprepared", "its files cannot be set up there"},
                         {"unreadable", "its results cannot be read, or the disk is full"}};
  report.failure = causes.contains(outcome) ? causes.at(outcome) : replace_all(outcome, ".", " status ");
  const std::string said = quick("end_of_said " + step_name(step));
  const std::string_view end = trim(std::string_view(said).substr(said.size() - std::min(said.size(), kShownBytes)));
  if (!end.empty()) report.failure += "\n" + std::string(end);
  report.log = quick("show_log " + step_name(step));
}

PcReport RemotePc::look_at(const std::vector<Step>& steps) const {
  using enum StepReport::State;
  constexpr std::size_t kHeading = 3;
  const std::map<std::string, StepReport::State> states{
      {"queued", queued}, {"begun", computing}, {"ok", computed}, {"closed", interrupted}};
  const std::vector<std::string> lines = split(quick("look_at_steps" + step_names(steps)), '\n');
  if (lines.size() != kHeading + steps.size() + 1) throw Error(directory_ + ": its steps cannot be read");
  PcReport seen{.person = one_line(lines[2]), .idle_in = number_at(lines, 1) * 1000};
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const std::vector<std::string> words = split_words(lines[kHeading + index]);
    const std::string outcome = words.empty() ? "gone" : words[0];
    seen.steps.push_back({.state = states.contains(outcome) ? states.at(outcome) : failed,
                          .ago = std::max<Millis>(number_at(lines, 0) - number_at(words, 2), 0) * kClockTick,
                          .took = number_at(words, 1) * kClockTick});
    if (seen.steps.back().state == failed) explain_failure(steps[index], outcome, seen.steps.back());
  }
  return seen;
}

// A transfer that has been given up may still write there; its step is then discarded once more.
void RemotePc::discard(const std::vector<Step>& steps) const { quick("discard_steps" + step_names(steps)); }

void RemotePc::stop_all() const { quick("stop_all_steps"); }

}  // namespace cjs::pipeline
