#include "pipeline/engine/requests.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/table.hpp"
#include "base/text.hpp"
#include "client/client.hpp"
#include "pipeline/engine/code.hpp"
#include "pipeline/engine/inputs.hpp"
#include "pipeline/engine/report.hpp"
#include "pipeline/plan.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::size_t kMaxFileBytes = 100'000;

std::string signature_of(const Spec& spec) {
  std::string text = spec.directory;
  for (const Segment& segment : spec.segments) text += '\0' + segment.command;
  return digest_of(text);
}

RunRecord find_run(Engine& engine, const StringMap& request) {
  const auto run = engine.store.run(parse_integer(request.at("id")).value_or(0));
  if (!run) throw Error("there is no pipeline " + one_line(request.at("id")) + "; `cjs pipeline status` lists them");
  return *run;
}

std::string input_text(const Spec& spec) { return one_line(spec.input_directory + "/" + spec.input_pattern); }

void prepare_directories(const Spec& spec, const StringMap& inputs, std::int64_t umask) {
  if (inputs.empty() && !spec.watch)
    throw Error(fmt::format("{}: input: no file matches {}", spec.file, input_text(spec)));
  if (access(spec.input_directory.c_str(), R_OK | X_OK) != 0)
    throw_errno(spec.file + ": input: " + spec.input_directory);
  make_directories(spec.output, umask);
  if (access((spec.output + "/.").c_str(), W_OK) != 0) throw_errno(spec.file + ": output: " + spec.output);
}

Printout start_run(Engine& engine, const StringMap& request) {
  const auto config = engine.services.config();
  RunRecord run{.file = request.at("file"),
                .text = read_file(request.at("file"), kMaxFileBytes),
                .code = engine.directory + "/" + random_hex(16),
                .umask = parse_integer(request.at("umask")).value_or(077)};
  const Spec spec = parse_spec(run.text, run.file, config.get());
  const StringMap inputs = list_inputs(spec);
  prepare_directories(spec, inputs, run.umask);
  Code code;
  try {
    code = copy_code(*config, spec, run.code);
  } catch (...) {
    std::filesystem::remove_all(run.code);
    throw;
  }
  run.signature = signature_of(spec);
  run.start = code.start;
  run.state = spec.watch ? RunState::watching : RunState::running;
  run.started = wall_clock();

  Guard lock(engine.mutex);
  engine.store.forget_runs_before(run.started - config->history * 1000);
  engine.store.transaction([&] {
    run.id = engine.store.add_run(run);
    for (const auto& [name, stamp] : inputs) engine.store.add_item(run.id, name, stamp, 0);
  });
  engine.activate(run);
  lock.unlock();

  std::string notes = fmt::format("Items: {}{}. Code for each PC: {}.\n", inputs.size(), spec.watch ? " so far" : "",
                                  human_bytes(code.bytes));
  for (const std::string& note : code.notes) notes += one_line(note) + "\n";
  const auto is_there = [&](const auto& input) { return !stamp_of(path_from(spec.output, input.first)).empty(); };
  if (const auto count = std::ranges::count_if(inputs, is_there); count > 0) {
    notes += fmt::format(
        "{} already has files for {} of them. They are kept; a result that differs gets the suffix "
        ".pipeline{}\n",
        one_line(spec.output), count, run.id);
  }
  return {fmt::format("{}\n", run.id), notes};
}

Report full_report(Engine& engine, const RunRecord& run) {
  Report report = report_of(engine, run);
  report.noted = engine.store.noted_items(run.id);
  return report;
}

Printout show_status(Engine& engine, const StringMap& request) {
  const Guard lock(engine.mutex);
  if (request.contains("id")) {
    const Report report = full_report(engine, find_run(engine, request));
    return {request.contains("json") ? report_json(report) : report_text(report)};
  }
  std::vector<Report> reports;
  for (const RunRecord& run : engine.store.runs()) reports.push_back(report_of(engine, run));
  return {runs_text(reports)};
}

Printout await_run(Engine& engine, const StringMap& request) {
  Guard lock(engine.mutex);
  const RunId id = find_run(engine, request).id;
  if (!engine.decided.wait_for(lock, std::chrono::seconds(1), [&] { return !engine.active.contains(id); })) {
    return {"", progress_line(report_of(engine, find_run(engine, request))), kMoreFollows};
  }
  const Report report = full_report(engine, find_run(engine, request));
  return {"", report_text(report) + fmt::format("\n`cjs pipeline timeline {} > timeline.svg` draws the run.\n", id),
          report.run.state == RunState::finished && report.set_aside == 0 ? 0 : 1};
}

Printout cancel_run(Engine& engine, const StringMap& request) {
  Guard lock(engine.mutex);
  RunRecord run = find_run(engine, request);
  if (!run.is_active()) throw Error(fmt::format("pipeline {} has already ended", run.id));
  if (!request.contains("finish")) {
    engine.end_run(run.id, RunState::cancelled);
  } else if (run.state == RunState::watching) {
    const Spec& spec = engine.board.runs.at(run.id).spec;
    while (engine.active.contains(run.id) && !engine.offer(run.id, list_inputs(spec))) engine.decided.wait(lock);
    if (!engine.active.contains(run.id)) return {};
    engine.active.at(run.id).record.state = RunState::running;
    engine.board.runs.at(run.id).spec.watch = false;
    engine.save(run.id);
  }
  return {};
}

Printout draw_run(Engine& engine, const StringMap& request) {
  const Guard lock(engine.mutex);
  const RunRecord run = find_run(engine, request);
  engine.save(run.id);
  const std::string title = fmt::format("Pipeline {}: {}", run.id, progress_line(report_of(engine, run)));
  return {timeline_svg(title, parse_spec(run.text, run.file, nullptr), engine.store.spans(run.id))};
}

// A hop between two PCs is half the one's sending and half the other's receiving.
std::optional<Times> times_of(const RunRecord& run, std::size_t segments) {
  const Measured measured = parse_times(run.times, segments);
  if (measured.hop.back().count == 0) return std::nullopt;
  Times times{measured.allocate.value / 1000, measured.hop.back().value / 1000};
  for (std::size_t index = 0; index < segments; ++index) {
    times.receive.push_back(measured.hop[index].value / (index == 0 ? 1000 : 2000));
    times.compute.push_back(measured.compute[index].value / 1000);
    times.send.push_back(index + 1 == segments ? 0 : measured.hop[index + 1].value / 2000);
  }
  return times;
}

// One value stands for all.
std::vector<double> given_times(const StringMap& request, const std::string& name, std::vector<double> otherwise) {
  if (!request.contains(name)) return otherwise;
  std::vector<double> times;
  for (const std::string& word : split(request.at(name), ',')) {
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), times.emplace_back());
    if (error != std::errc{} || end != word.data() + word.size() || !(times.back() >= 0 && times.back() < 1e9)) {
      throw Error(fmt::format("--{}: '{}' is not a number of seconds", name, one_line(word)), 2);
    }
  }
  if (times.size() == 1) times.resize(otherwise.size(), times[0]);
  if (times.size() == otherwise.size()) return times;
  throw Error(fmt::format("--{} takes one time{}", name, otherwise.size() == 1 ? "" : ", or one for each segment"), 2);
}

std::string plan_text(const Spec& spec, const Times& times, const Plan& plan, std::int64_t items) {
  Table table{{{"segment"}}};
  for (const char* name : {"receive", "compute", "send", "total", "pcs", "a result every"}) {
    table.columns.push_back({name, Column::Type::number});
  }
  for (std::size_t index = 0; index < spec.segments.size(); ++index) {
    const auto fixed = [](double seconds) { return fmt::format("{:.2f}", seconds); };
    table.rows.push_back({spec.segments[index].name, fixed(times.receive[index]), fixed(times.compute[index]),
                          fixed(times.send[index]),
                          fixed(times.receive[index] + times.compute[index] + times.send[index]),
                          fmt::format("{:g}", std::round(plan.pcs[index] * 100) / 100), fixed(plan.period[index])});
  }
  return fmt::format(
      "{}\nFirst result: {:.1f} s, with {:.2f} to allocate and {:.2f} to collect\n"
      "Slowest segment: {}\nAll {} items: {:.1f} s{}\n",
      table_text(table), plan.first, times.allocate, times.collect, spec.segments[plan.slowest].name, items, plan.total,
      plan.total < 120 ? "" : " (" + short_duration(std::llround(plan.total)) + " of open windows)");
}

Printout plan_run(Engine& engine, const StringMap& request) {
  const auto config = engine.services.config();
  const Spec spec = parse_spec(read_file(request.at("file"), kMaxFileBytes), request.at("file"), config.get());
  const std::vector<double> zeros(spec.segments.size());
  Times times{0, 0, zeros, zeros, zeros};
  std::string source;
  Guard lock(engine.mutex);
  for (const RunRecord& run : engine.store.runs()) {
    const auto measured = run.signature == signature_of(spec) ? times_of(run, zeros.size()) : std::nullopt;
    if (!measured) continue;
    times = *measured;
    source = fmt::format("Times that were not given are those of pipeline {}.\n", run.id);
  }
  lock.unlock();
  if (source.empty() && !request.contains("compute")) {
    throw Error("these segments have not been measured: run them on a few items first, or give --compute");
  }
  times = {given_times(request, "allocate", {times.allocate})[0], given_times(request, "collect", {times.collect})[0],
           given_times(request, "receive", times.receive), given_times(request, "compute", times.compute),
           given_times(request, "send", times.send)};
  const std::int64_t items =
      request.contains("items") ? parse_integer(request.at("items")).value_or(0) : std::ssize(list_inputs(spec));
  if (items < 1) throw Error("there are no items in " + input_text(spec) + "; give a number with --items");
  return {plan_text(spec, times, predict(spec, pool_of(spec, *config), times, items), items) + source};
}

}  // namespace

Printout answer(Engine& engine, const StringMap& request) {
  const std::map<std::string, Printout (*)(Engine&, const StringMap&)> actions{
      {"run", start_run},     {"status", show_status}, {"wait", await_run},
      {"cancel", cancel_run}, {"timeline", draw_run},  {"plan", plan_run}};
  return actions.at(request.at("action"))(engine, request);
}

}  // namespace cjs::pipeline
