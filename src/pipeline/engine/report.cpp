#include "pipeline/engine/report.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "pipeline/staffing.hpp"

namespace cjs::pipeline {
namespace {

constexpr Millis kTroubleShownFor = 70'000;
constexpr std::size_t kNotesShown = 20;

std::string state_name(RunState state) {
  return std::array{"running", "watching", "finished", "cancelled"}.at(static_cast<std::size_t>(state));
}

double rate_of(std::int64_t results, Millis first, Millis last) {
  return results > 1 && last > first ? static_cast<double>(results - 1) * 1000 / static_cast<double>(last - first) : 0;
}

void add_troubles(const Engine& engine, Report& report) {
  const RunId id = report.run.id;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const std::string& name : engine.pcs_of(id)) {
    if (!engine.pc_status.contains(name)) continue;
    const Pc& pc = engine.board.pcs.at(name);
    std::string reason = engine.pc_status.at(name).trouble;
    if (reason.starts_with(name + ": ")) reason.erase(0, name.size() + 2);
    if (pc.is_up && pc.is_occupied) reason = "it has a job that cannot be put back";
    if (const PcStatus& status = engine.pc_status.at(name); pc.is_up && pc.is_attended) {
      const Seconds left = std::max<Seconds>((status.idle_at - wall_clock()) / 1000, 1);
      reason = fmt::format("left to a person ({}); back in {} if it stays idle", status.person, short_duration(left));
    }
    if (engine.board.runs.at(id).unfunded.contains(name)) {
      const std::string& why = engine.active.at(id).why_unfunded;
      reason = why.empty() ? "its account may not be used there" : why;
    }
    if (pc.parts.contains(id) && pc.parts.at(id).barred_until > wall_clock()) reason = "rested after failures";
    if (!reason.empty()) by_reason[reason].push_back(name);
  }
  for (const auto& [reason, names] : by_reason) report.troubles.push_back(join(names, ", ") + ": " + reason);
  const ActiveRun& active = engine.active.at(id);
  if (wall_clock() < active.troubled + kTroubleShownFor) report.troubles.push_back(active.trouble);
}

void add_present(const Engine& engine, Report& report) {
  const RunId id = report.run.id;
  const Run& run = engine.board.runs.at(id);
  const ActiveRun& active = engine.active.at(id);
  for (const auto& [name, pc] : engine.board.pcs) {
    for (const auto& [step, held] : pc.steps) {
      if (step.run == id) ++report.segments[step.segment].holds;
    }
    if (!pc.parts.contains(id)) continue;
    for (const std::size_t segment : pc.parts.at(id).segments) report.segments[segment].pcs.push_back(name);
  }
  for (const auto& [segment, method] : active.methods) report.segments[segment].method = method;

  const std::vector<std::size_t> remaining = run.remaining();
  double least_rate = 0;
  double least_left = 0;
  for (std::size_t segment = 0; segment < remaining.size(); ++segment) {
    report.segments[segment].seconds = run.compute[segment].value / 1000;
    const double rate = segment_rate(engine.board, id, segment) * 1000;
    if (rate == 0 || remaining[segment] == 0) continue;
    least_left = std::max(least_left, static_cast<double>(remaining[segment]) / rate);
    if (least_rate != 0 && rate >= least_rate) continue;
    least_rate = rate;
    report.slowest = report.segments[segment].name;
  }
  const auto& recent = active.recent_results;
  report.per_second = recent.empty() ? 0 : rate_of(std::ssize(recent), recent.front(), recent.back());
  // Slots that start together end together, so the first results come in bursts.
  if (least_rate > 0) report.per_second = std::min(report.per_second, least_rate);
  const auto to_come = static_cast<double>(report.items - report.delivered - report.unchanged - report.set_aside);
  if (report.per_second > 0) report.left = std::llround(std::max(least_left, to_come / report.per_second));
  add_troubles(engine, report);
}

std::string rate_text(double per_second) {
  return per_second * 60 >= 1 ? fmt::format("{:.1f} a minute", per_second * 60)
                              : fmt::format("{:.1f} an hour", per_second * 3600);
}

std::string segments_text(const Report& report) {
  if (!report.run.is_active() && report.unchanged == report.items) return "";
  Table table{{{"segment"}, {"seconds", Column::Type::number}}};
  if (report.run.is_active()) {
    table.columns.insert(table.columns.end(), {{"items", Column::Type::number}, {"pcs"}, {"input"}});
  }
  for (const SegmentReport& segment : report.segments) {
    table.rows.push_back({segment.name, segment.seconds > 0 ? fmt::format("{:.2f}", segment.seconds) : "",
                          std::to_string(segment.holds), join(segment.pcs, ","), segment.method});
    table.rows.back().resize(table.columns.size());
  }
  return "\n" + table_text(table);
}

std::string note_text(const ItemRecord& item) {
  std::vector<std::string> lines = split(item.note, '\n');
  for (std::string& line : lines) line = one_line(line);
  const std::string start = item.state == ItemState::set_aside ? "Set aside: " + one_line(item.name) + ": " : "";
  return start + join(lines, "\n    ") + "\n";
}

}  // namespace

Report report_of(Engine& engine, const RunRecord& run) {
  Report report{.run = run};
  auto counts = engine.store.counts(run.id);
  for (const auto& entry : counts) report.items += entry.second;
  report.delivered = counts[ItemState::delivered];
  report.unchanged = counts[ItemState::unchanged];
  if (const std::string kept = engine.replaced.directory_of(run.id); access(kept.c_str(), F_OK) == 0)
    report.replaced = kept;
  report.set_aside = counts[ItemState::set_aside];
  const Spec spec = parse_spec(run.text, run.file, nullptr);
  const Measured measured = parse_times(run.times, spec.segments.size());
  for (std::size_t index = 0; index < spec.segments.size(); ++index) {
    report.segments.push_back({spec.segments[index].name, measured.compute[index].value / 1000});
  }
  if (run.is_active()) {
    add_present(engine, report);
  } else {
    const bool was_one_burst = run.last_result - run.first_result < run.first_result - run.started;
    report.per_second = was_one_burst && report.delivered > 1
                            ? rate_of(report.delivered + 1, run.started, run.last_result)
                            : rate_of(report.delivered, run.first_result, run.last_result);
  }
  return report;
}

std::string progress_line(const Report& report) {
  if (report.unchanged > 0 && report.unchanged == report.items) return fmt::format("all {} unchanged", report.items);
  std::string line = fmt::format("{} of {} delivered", report.delivered, report.items - report.unchanged);
  if (!report.run.is_active() && report.delivered > 0) {
    line += " in " + short_duration((report.run.last_result - report.run.started + 500) / 1000);
  }
  if (report.unchanged > 0) line += fmt::format(", {} unchanged", report.unchanged);
  if (report.set_aside > 0) line += fmt::format(", {} set aside", report.set_aside);
  if (report.per_second > 0) line += ", " + rate_text(report.per_second);
  if (report.left) line += ", " + short_duration(*report.left) + " left";
  if (!report.slowest.empty()) line += "; slowest: " + report.slowest;
  const auto has_pcs = [](const SegmentReport& segment) { return !segment.pcs.empty(); };
  if (report.run.is_active() && std::ranges::none_of(report.segments, has_pcs)) line += "; waiting for PCs";
  return line;
}

std::string report_text(const Report& report) {
  std::string text = fmt::format("Pipeline {} ({}): {}\n{}\n{}", report.run.id, one_line(report.run.file),
                                 state_name(report.run.state), progress_line(report), segments_text(report));
  if (!report.troubles.empty() || !report.noted.empty()) text += "\n";
  for (const std::string& trouble : report.troubles) text += one_line(trouble) + "\n";
  for (std::size_t index = 0; index < std::min(report.noted.size(), kNotesShown); ++index) {
    text += note_text(report.noted[index]);
  }
  if (report.noted.size() > kNotesShown) {
    text += fmt::format("and {} more, which `cjs pipeline status --json {}` lists\n", report.noted.size() - kNotesShown,
                        report.run.id);
  }
  if (!report.replaced.empty()) text += "\nThe results that it replaced are in " + one_line(report.replaced) + "\n";
  return text;
}

std::string report_json(const Report& report) {
  using Json = nlohmann::json;
  const RunRecord& run = report.run;
  const auto since_start = [&](Millis time) {
    return time == 0 ? Json() : Json(static_cast<double>(time - run.started) / 1000);
  };
  Json json{{"id", run.id},
            {"file", run.file},
            {"state", state_name(run.state)},
            {"items", report.items},
            {"delivered", report.delivered},
            {"unchanged", report.unchanged},
            {"started", run.started / 1000},
            {"seconds_to_first_result", since_start(run.first_result)},
            {"seconds_to_last_result", since_start(run.last_result)},
            {"items_per_second", report.per_second},
            {"seconds_left", report.left ? Json(*report.left) : Json()},
            {"slowest", report.slowest},
            {"troubles", report.troubles},
            {"set_aside", Json::object()},
            {"notes", Json::object()}};
  for (const SegmentReport& segment : report.segments) {
    json["segments"].push_back({{"name", segment.name},
                                {"seconds", segment.seconds},
                                {"items", segment.holds},
                                {"pcs", segment.pcs},
                                {"input", segment.method}});
  }
  for (const ItemRecord& item : report.noted) {
    json[item.state == ItemState::set_aside ? "set_aside" : "notes"][item.name] = item.note;
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string runs_text(const std::vector<Report>& reports) {
  Table table{{{"id", Column::Type::number}, {"file"}, {"state"}, {"progress"}}};
  for (const Report& report : reports) {
    table.rows.push_back(
        {std::to_string(report.run.id), report.run.file, state_name(report.run.state), progress_line(report)});
  }
  return reports.empty() ? "" : table_text(table);
}

StringMap host_work(Engine& engine) {
  StringMap work;
  for (const auto& [name, pc] : engine.board.pcs) {
    std::vector<std::string> parts;
    for (const auto& [id, part] : pc.parts) {
      std::vector<std::string> segments;
      for (const std::size_t index : part.segments)
        segments.push_back(engine.board.runs.at(id).spec.segments[index].name);
      if (!segments.empty()) parts.push_back(fmt::format("pipeline {} {}", id, join(segments, "+")));
    }
    std::vector<ItemId> items;
    for (const auto& [step, held] : pc.steps) {
      if (held.phase == Phase::computing) items.push_back(step.item);
    }
    if (!items.empty()) parts.push_back("computing " + one_line(engine.store.item(items[0]).name));
    if (items.size() > 1) parts.back() += fmt::format(" and {} more", items.size() - 1);
    if (!parts.empty()) work[name] = join(parts, ", ");
  }
  return work;
}

}  // namespace cjs::pipeline
