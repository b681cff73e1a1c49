#include "cluster/gate_protocol.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/gate.hpp"
#include "embedded/gate_look.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// Beyond any real run, and small enough to add up safely.
constexpr std::int64_t kMaxRecordedNumber = std::int64_t{1} << 40;

bool is_discard(const engine::GateOrder& order) { return order.action == race::Action::retire && order.is_collected; }

bool are_discarded_together(const engine::GateOrder& one, const engine::GateOrder& other) {
  return is_discard(one) && is_discard(other) && parent_of(one.directory) == parent_of(other.directory);
}

const char* gate_function(const engine::GateOrder& order) {
  using enum race::Action;
  const auto action = order.action;
  return action == entrust     ? "entrust"
         : action == demote    ? "demote"
         : action == grant     ? "grant"
         : action == revoke    ? "revoke"
         : action == seal      ? "seal"
         : action == retire    ? "retire"
         : order.known_run > 0 ? "glance"
                               : "look";
}

std::string gate_call(const engine::GateOrder& order) {
  using enum race::Action;
  const std::string directory = sh_quote(order.directory);
  const std::string members = fmt::format("{}", fmt::join(order.members, " "));
  if (order.action == submit) {
    // Names sort as their ranks do.
    const std::uint64_t rank = static_cast<std::uint64_t>(order.offer.rank) ^ (std::uint64_t{1} << 63);
    return fmt::format("offer {} {}.{:020}.{}\n", directory, sh_quote(order.offer.pack), rank, order.offer.seconds);
  }
  if (is_discard(order)) return fmt::format("discard {}\n", directory);
  if (order.action == cancel)
    return fmt::format("cancel {} cancel.{}\n", directory,
                       members.empty() ? "all" : replace_all(members, " ", " cancel."));
  if (!order.heir.empty()) return fmt::format("pass_on {} {}\n", directory, sh_quote(order.heir));
  if (!members.empty() && (order.action == revoke || order.action == seal))
    return fmt::format("{}_members {} {}\n", gate_function(order), directory, members);
  return fmt::format("{} {} {}\n", gate_function(order), directory, order.action ? order.ticket : order.known_run);
}

const ShellLibrary& gate_library() {
  static const ShellLibrary& library = *new ShellLibrary{embedded::gate_look, embedded::gate};
  return library;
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
  for (std::size_t i = 3; i < fields.size() && !fields[i].starts_with('w'); ++i)
    gate.cpu_seconds_used += times_seconds(fields[i]);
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
    gate.is_passed_on = value.starts_with("passed,");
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
  std::map<std::int64_t, std::int64_t> member_memory;
};

// By run.
std::map<int, std::string> exits_in(const Listing& listing) {
  std::map<int, std::string> exits;
  for (const StringMap* records : {&listing.names, &listing.links}) {
    for (const auto& [name, value] : *records) {
      if (const auto run = number_in(name, "exit."); run > 0 && !value.empty()) exits.emplace(*run, value);
    }
  }
  return exits;
}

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
  if (const auto limit = listing.names.find("limit"); limit != listing.names.end())
    gate.time_limit = std::clamp<std::int64_t>(parse_integer(limit->second).value_or(-1), -1, kMaxRecordedNumber);
  for (const auto& [run, record] : exits_in(listing)) {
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

// A bundle's exit record says how many members had begun by then.
std::int64_t places_in(const std::string& record) {
  const auto at = record.find(",n");
  return at == record.npos ? 0 : recorded_number(record.substr(at + 2, record.find(',', at + 1) - at - 2));
}

// The names in bundle.tickets: see remote/bundle.sh.
struct MemberTickets {
  struct Begun {
    std::int64_t index = 0;
    int runs = 0;
  };
  std::set<std::int64_t> waiting;
  std::set<std::int64_t> lost;
  std::map<std::int64_t, Begun> begun;       // by place
  std::map<std::int64_t, std::string> ends;  // likewise
};

// A ticket that was renamed while it was listed may show under both names.
MemberTickets member_tickets(const std::vector<std::string>& names) {
  MemberTickets tickets;
  for (const std::string& name : names) {
    const auto equals = name.find('=');
    const auto index = parse_integer(name.substr(0, equals));
    if (!index) continue;
    const auto fields = split(name.substr(equals + 1), ',');
    if (equals == name.npos) {
      tickets.waiting.insert(*index);
    } else if (name.ends_with("=lost")) {
      tickets.lost.insert(*index);
    } else if (fields.size() >= 2) {
      const std::int64_t place = recorded_number(fields[1]);
      const auto runs = static_cast<int>(std::clamp<std::int64_t>(recorded_number(fields[0]), 1, INT32_MAX));
      tickets.begun[place] = {*index, std::max(runs, tickets.begun[place].runs)};
      if (fields.size() < 4) continue;
      tickets.begun.try_emplace(place - 1, MemberTickets::Begun{recorded_number(fields[2]), 1});
      tickets.ends[place - 1] = join({fields.begin() + 3, fields.end()}, ",");
    }
  }
  return tickets;
}

// The tickets are listed after the gate, so they may be ahead of it; and NFS may make them lag.
std::map<std::int64_t, race::GateState> members_in(const race::GateState& bundle, const Listing& listing,
                                                   const MemberTickets& tickets) {
  const auto exits = exits_in(listing);
  const std::int64_t last_place = tickets.begun.empty() ? 0 : tickets.begun.rbegin()->first;
  const std::int64_t ended_at = bundle.exit ? places_in(exits.rbegin()->second) : -1;
  race::GateState plain;
  plain.lacks_own_files = bundle.lacks_own_files;
  std::map<std::int64_t, race::GateState> members;

  race::GateState waiting = plain;
  if (bundle.verdict == race::Verdict::lose || (bundle.exit && bundle.exit->cause != race::Exit::Cause::interrupted)) {
    waiting.verdict = race::Verdict::lose;
    waiting.loss = bundle.loss;
    waiting.loss_words = bundle.loss_words;
  } else {
    waiting.entrusted = true;
    waiting.taken_by = bundle.taken_by;
  }
  if (bundle.present && ended_at <= last_place) {
    for (const std::int64_t index : tickets.waiting) members[index] = waiting;
  }
  for (const std::int64_t index : tickets.lost) (members[index] = plain).verdict = race::Verdict::lose;

  for (const auto& [place, begun] : tickets.begun) {
    race::GateState& member = members[begun.index] = plain;
    member.verdict = race::Verdict::go;
    member.sealable = false;
    member.runs = begun.runs;
    member.node = bundle.node;
    member.taken_by = bundle.taken_by;
    member.has_job_files = bundle.has_job_files;
    member.has_requests = bundle.has_requests && place == last_place;
    if (listing.member_memory.contains(begun.index)) member.peak_memory_bytes = listing.member_memory.at(begun.index);
    for (const auto& [run, record] : exits) {
      if (places_in(record) == place) add_exit(member, record);
    }
    if (tickets.ends.contains(place)) {
      member.exit = add_exit(member, tickets.ends.at(place));
    } else if (place == ended_at && place == last_place) {
      member.exit = bundle.exit;
    }
    // Without its end, or a runner to ask about, its records are as good as gone.
    member.present = tickets.ends.contains(place) || (bundle.present && (member.exit || !bundle.taken_by.empty()));
  }
  return members;
}

void add_members(const std::vector<std::string>& names, const Listing& listing, engine::GateReport& report) {
  if (!report.gate) return;
  const MemberTickets tickets = member_tickets(names);
  if (report.gate->present && report.gate->runs == 0 && !tickets.begun.empty()) {
    report.gate.reset();  // it began between the two listings
  } else {
    report.members = members_in(*report.gate, listing, tickets);
  }
}

void add_name(const std::string& name, Listing& listing) {
  const auto equals = name.find('=');
  listing.names[name.substr(0, equals)] = equals == name.npos ? "" : name.substr(equals + 1);
}

// A line of `ls -ln`.
void add_file(const std::string& line, Listing& listing, engine::GateReport& report) {
  const auto arrow = line.find(" -> ");
  const std::vector<std::string> words = split_words(line.substr(0, arrow));
  if (words.size() < 6) return;
  const std::string name = one_line(words.back());
  add_name(name, listing);
  if (arrow != line.npos) listing.links[name] = one_line(line.substr(arrow + 4, 300));
  if (name == "pulse") report.pulse = recorded_number(words[4]);
  if (name == "memory" || name == "memory.all") listing.flags.peak_memory_bytes = recorded_number(words[4]) << 20;
  if (const auto index = number_in(name, "memory.")) listing.member_memory[*index] = recorded_number(words[4]) << 20;
  if (name.starts_with("ask.")) listing.flags.has_requests = true;
}

}  // namespace

std::string news_path(const std::string& directory) {
  return parent_of(directory) + "/.news" + directory.substr(directory.rfind('/'));
}

std::string gate_orders(const std::vector<engine::GateOrder>& orders, const std::string& copies) {
  std::string calls;
  for (std::size_t i = 0; i < orders.size(); ++i) {
    if (i > 0 && are_discarded_together(orders[i - 1], orders[i])) {
      calls.insert(calls.size() - 1, " " + sh_quote(orders[i].directory));
    } else {
      calls += gate_call(orders[i]);
    }
  }
  return gate_library().script(copies.empty() ? calls : calls + "news " + sh_quote(copies));
}

std::string outlook_orders(const std::map<std::string, race::Outlook>& outlooks) {
  using enum race::Outlook;
  std::string calls;
  for (const auto& [directory, outlook] : outlooks)
    calls += sh_words({"tell_outlook", directory, outlook == more ? "more" : outlook == none ? "none" : "open"}) + "\n";
  return calls.empty() ? "" : gate_library().script(calls) + "\n";
}

std::string signal_order(const std::string& directory, const std::string& part, const std::string& signal) {
  const std::string name = signal == "suspend" ? "STOP" : signal == "resume" ? "CONT" : signal;
  // The runner takes them in the order of their names.
  const auto time = std::chrono::system_clock::now().time_since_epoch().count();
  return gate_library().script(sh_words({"order", directory, fmt::format("signal.{}.{:020}={}", part, time, name)}));
}

std::vector<engine::GateReport> parse_gate_reply(const std::string& output) {
  std::vector<engine::GateReport> reports;
  Listing listing;
  std::string complaint;
  bool obeyed = false;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with("mv: ")) complaint = one_line(line.substr(line.rfind(": ") + 2));
    if (line == "obeyed") obeyed = true;
    if (line.starts_with("copy ")) {
      reports.push_back(
          {.name = line.substr(5), .complaint = std::exchange(complaint, ""), .obeyed = std::exchange(obeyed, false)});
      listing = {};
    }
    if (reports.empty()) continue;
    engine::GateReport& report = reports.back();
    if (line.starts_with("lr") || line.starts_with("-r")) add_file(line, listing, report);
    if (line.starts_with("ticket ")) add_name(one_line(line.substr(7)), listing);
    if (line == "empty pulse") report.pulse = 0;
    if (line == "site output") listing.flags.has_site_output = true;
    if (line == "job files") listing.flags.has_job_files = true;
    if (line == "no job") listing.flags.lacks_own_files = true;
    if (line == "seen") report.gate = gate_in(listing);
    if (line.starts_with("members ")) add_members(split_words(line), listing, report);
    if (line == "retired" || line == "kept") report.retired = true;
    if (line == "kept") report.kept = true;
  }
  return reports;
}

}  // namespace cjs
