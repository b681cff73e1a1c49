#include "pipeline/engine/requests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/table.hpp"
#include "base/text.hpp"
#include "client/client.hpp"
#include "pipeline/engine/inputs.hpp"
#include "pipeline/engine/report.hpp"
#include "pipeline/engine/starting.hpp"
#include "pipeline/plan.hpp"

namespace cjs::pipeline {
namespace {

RunRecord find_run(Engine& engine, const StringMap& request) {
  const auto run = engine.store.run(parse_integer(request.at("id")).value_or(0));
  if (!run) throw Error("there is no pipeline " + one_line(request.at("id")) + "; `cjs pipeline status` lists them");
  return *run;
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
  if (!engine.decided.wait_for(lock, std::chrono::seconds(1), [&] { return engine.is_over(id); })) {
    return {"", progress_line(report_of(engine, find_run(engine, request))), kMoreFollows};
  }
  const Report report = full_report(engine, find_run(engine, request));
  const std::string hint =
      report.set_aside > 0
          ? "\n`cjs pipeline log {} ITEM` has all that an item printed. Running again tries these anew.\n"
      : report.delivered > 0 ? "\n`cjs pipeline timeline {} > timeline.svg` draws the run.\n"
                             : "";
  return {"", report_text(report) + replace_all(hint, "{}", std::to_string(id)),
          report.run.state == RunState::finished && report.set_aside == 0 ? 0 : 1};
}

Printout show_log(Engine& engine, const StringMap& request) {
  const Guard lock(engine.mutex);
  const RunRecord run = find_run(engine, request);
  ResultStore results = engine.store.results(parse_spec(run.text, run.file, nullptr));
  if (request.contains("item")) {
    const std::string& item = request.at("item");
    if (!engine.store.item(run.id, item))
      throw Error(fmt::format("pipeline {} has no item {}", run.id, one_line(item)));
    return {results.logs(item)[item]};
  }
  std::string text;
  for (const auto& [item, log] : results.logs()) {
    if (!engine.store.item(run.id, item)) continue;
    for (const std::string& line : split(trim(log), '\n')) text += one_line(item) + ": " + line + "\n";
  }
  return {text};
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

// A PC that states no slots and has never been reached is taken to have one.
std::int64_t usual_slots(Engine& engine, const Spec& spec, const Config& config) {
  const std::vector<std::string> names = pcs_of(spec, pool_of(spec, config));
  std::int64_t sum = 0;
  for (const std::string& name : names) {
    const std::int64_t stated = config.find(name)->slots;
    sum += stated > 0 ? stated : std::max<std::int64_t>(engine.store.cpus_of(name), 1);
  }
  return std::llround(static_cast<double>(sum) / static_cast<double>(names.size()));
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
  const std::int64_t slots = usual_slots(engine, spec, *config);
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
  return {plan_text(spec, times, predict(spec, pool_of(spec, *config), times, items, slots), items) + source};
}

}  // namespace

Printout answer(Engine& engine, const StringMap& request) {
  const std::map<std::string, Printout (*)(Engine&, const StringMap&)> actions{
      {"run", start_run},     {"status", show_status}, {"wait", await_run}, {"cancel", cancel_run},
      {"timeline", draw_run}, {"plan", plan_run},      {"log", show_log}};
  return actions.at(request.at("action"))(engine, request);
}

}  // namespace cjs::pipeline
