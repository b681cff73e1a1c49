#include "cluster/gate_protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "embedded/gate.hpp"
#include "embedded/gate_look.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// Beyond any real run, and small enough to add up safely.
constexpr std::int64_t kMaxRecordedNumber = std::int64_t{1} << 40;

const char* gate_function(const engine::GateOrder& order) {
  using enum race::Action;
  const auto action = order.action;
  return action == entrust  ? "entrust"
         : action == demote ? "demote"
         : action == grant  ? "grant"
         : action == revoke ? "revoke"
         : action == seal   ? "seal"
         : action == retire ? (order.is_collected ? "discard" : "retire")
                            : "look";
}

std::int64_t recorded_number(std::string_view text) {
  return std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, kMaxRecordedNumber);
}

// "1m2.500000s", as `times` prints it; anything else is no time.
std::int64_t times_seconds(std::string_view text) {
  const auto minutes_end = text.find('m');
  if (minutes_end == std::string_view::npos) return 0;
  const std::string_view seconds = text.substr(minutes_end + 1);
  return 60 * recorded_number(text.substr(0, minutes_end)) +
         recorded_number(seconds.substr(0, seconds.find_first_of(".s")));
}

// "CAUSE,STATUS,SECONDS,TIMES...,wWITNESS"
race::Exit add_exit(race::GateState& gate, const std::string& record) {
  using enum race::Exit::Cause;
  static const std::map<std::string, race::Exit::Cause> causes{
      {"terminated", terminated}, {"interrupted", interrupted}, {"walltime", walltime}, {"evicted", evicted}};
  auto fields = split(record, ',');
  fields.resize(std::clamp<std::size_t>(fields.size(), 3, 16));
  const auto cause = causes.find(fields[0]);
  auto status = static_cast<int>(parse_integer(fields[1]).value_or(255) & 0x1ff);
  if (status > 256) status -= 128;  // ksh counts signals from 256
  race::Exit exit{cause == causes.end() ? finished : cause->second, status, recorded_number(fields[2])};
  gate.seconds_used += exit.seconds;
  if (fields.back().starts_with('w')) exit.witness = fields.back().substr(1);
  for (std::size_t i = 3; i < fields.size(); ++i) gate.cpu_seconds_used += times_seconds(fields[i]);
  return exit;
}

// The N of "PREFIX.N".
std::optional<int> number_in(std::string_view name, std::string_view prefix) {
  const auto number = name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt;
  return number && *number >= 0 && *number < INT32_MAX ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

// Returns whether this record is the ticket.
bool read_ticket(race::GateState& gate, const std::string& name, const std::string& value) {
  using enum race::Loss;
  static const std::map<std::string, race::Loss> losses{
      {"sealed", sealed}, {"stopped", sealed}, {"inputs", inputs}, {"room", room}, {"impossible", impossible}};
  if (const auto number = name.starts_with('t') ? number_in(name, "ticket.") : number_in(name, "holder.")) {
    gate.ticket = std::max(gate.ticket, *number);
    gate.entrusted = name.starts_with('h');
  } else if (name == "lost") {
    gate.verdict = race::Verdict::lose;
    gate.loss = losses.contains(value) ? losses.at(value) : race::Loss::race;
  } else if (const auto run = number_in(name, "run."); run || name == "go" || name == "taken") {
    gate.verdict = race::Verdict::go;
    if (name != "go") gate.taken_by = value.substr(0, value.find(','));
    if (run) gate.node = value.substr(value.find(',') + 1);
    gate.runs = std::max(gate.runs, run.value_or(0));
  } else {
    return false;
  }
  return true;
}

// A gate that was made before there were tickets. Returns whether it still proves anything.
bool read_format_1(race::GateState& gate, StringMap links) {
  const bool is_sealed = links["taken"] == "sealed";
  if (!is_sealed) gate.taken_by = links["taken"];
  gate.entrusted = links.contains("holder");
  for (const auto& [name, value] : links) {
    if (const auto run = number_in(name, "start."); run > gate.runs) {
      gate.runs = *run;
      gate.node = value;
    }
  }
  gate.sealable = gate.taken_by.empty();
  const bool failed_to_build = links.contains("exit.0");
  if (failed_to_build || (gate.runs == 0 && gate.sealable && (is_sealed || links["verdict"] == "lose"))) {
    gate.verdict = race::Verdict::lose;
    gate.loss = failed_to_build ? race::Loss::room : links.contains("lacking") ? race::Loss::inputs : race::Loss::race;
  } else if (links["verdict"] == "go" || !gate.sealable) {
    gate.verdict = race::Verdict::go;
  }
  return links.contains("made") || !gate.sealable || gate.runs > 0;
}

// What `look` has printed of one copy.
struct Listing {
  race::GateState flags;
  StringMap links;  // by name, what they point to
  StringMap names;  // the ticket and other records that are named NAME or NAME=VALUE
};

race::GateState gate_in(const Listing& listing) {
  race::GateState gate = listing.flags;
  const auto link = [&](const char* name) { return listing.links.contains(name) ? listing.links.at(name) : ""; };
  gate.claimed_by = link("claim");
  gate.loss_words = link("why");
  gate.present = false;
  if (listing.links.contains("made") || listing.links.contains("taken") || listing.links.contains("start.1")) {
    gate.present = read_format_1(gate, listing.links);
  } else {
    for (const auto& [name, value] : listing.names) gate.present = read_ticket(gate, name, value) || gate.present;
  }
  std::map<int, std::string> exits;
  for (const StringMap* records : {&listing.names, &listing.links}) {
    for (const auto& [name, value] : *records) {
      if (const auto run = number_in(name, "exit."); run > 0 && !value.empty()) exits.emplace(*run, value);
    }
  }
  for (const auto& [run, record] : exits) {
    const race::Exit exit = add_exit(gate, record);
    if (run < gate.runs) continue;
    gate.runs = run;
    gate.exit = exit;
    // A purge may have taken the ticket. After an interruption, that may have told of a later run.
    gate.present = gate.present || exit.cause != race::Exit::Cause::interrupted;
  }
  if (gate.runs > 0) gate.verdict = race::Verdict::go;
  gate.sealable = gate.sealable && gate.runs == 0;
  return gate;
}

// A line of `ls -ln`.
void add_file(const std::string& line, Listing& listing, engine::GateReport& report) {
  const auto arrow = line.find(" -> ");
  const std::vector<std::string> words = split_words(line.substr(0, arrow));
  if (words.size() < 6) return;
  const std::string name = one_line(words.back());
  const auto equals = name.find('=');
  listing.names[name.substr(0, equals)] = equals == name.npos ? "" : name.substr(equals + 1);
  if (arrow != line.npos) listing.links[name] = one_line(line.substr(arrow + 4, 300));
  if (name == "pulse") report.pulse = recorded_number(words[4]);
  if (name == "memory") listing.flags.peak_memory_bytes = recorded_number(words[4]) << 20;
  if (name.starts_with("ask.")) listing.flags.has_requests = true;
}

}  // namespace

std::string news_path(const std::string& directory) {
  return parent_of(directory) + "/.news" + directory.substr(directory.rfind('/'));
}

std::string gate_orders(const std::vector<engine::GateOrder>& orders, const std::string& copies) {
  std::string script(embedded::gate_look);
  if (std::ranges::any_of(orders, [](const engine::GateOrder& order) { return order.action.has_value(); }))
    script += embedded::gate;
  for (const engine::GateOrder& order : orders) {
    script += fmt::format("{} {} {}\n", gate_function(order), sh_quote(order.directory), order.ticket);
  }
  return copies.empty() ? script : script + "news " + sh_quote(copies);
}

std::vector<engine::GateReport> parse_gate_reply(const std::string& output) {
  std::vector<engine::GateReport> reports;
  Listing listing;
  std::string complaint;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with("mv: ")) complaint = one_line(line.substr(line.rfind(": ") + 2));
    if (line.starts_with("copy ")) {
      reports.push_back({.name = line.substr(5), .complaint = std::exchange(complaint, "")});
      listing = {};
    }
    if (reports.empty()) continue;
    engine::GateReport& report = reports.back();
    if (line.starts_with("lr") || line.starts_with("-r")) add_file(line, listing, report);
    if (line == "site output") listing.flags.has_site_output = true;
    if (line == "job files") listing.flags.has_job_files = true;
    if (line == "no job") listing.flags.lacks_own_files = true;
    if (line == "seen") report.gate = gate_in(listing);
    if (line == "retired" || line == "kept") report.retired = true;
    if (line == "kept") report.kept = true;
  }
  return reports;
}

}  // namespace cjs
