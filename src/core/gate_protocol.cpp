#include "core/gate_protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "embedded/gate.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// Beyond any real run, and small enough to add up safely.
constexpr std::int64_t kMaxRecordedSeconds = std::int64_t{1} << 40;

const char* gate_function(std::optional<race::Action> action) {
  using enum race::Action;
  return action == entrust  ? "entrust"
         : action == grant  ? "grant"
         : action == revoke ? "revoke"
         : action == seal   ? "seal"
         : action == retire ? "retire"
                            : "look";
}

std::int64_t recorded_number(std::string_view text) {
  return std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, kMaxRecordedSeconds);
}

// "1m2.500000s", as `times` prints it; anything else is no time.
std::int64_t times_seconds(std::string_view text) {
  const auto minutes_end = text.find('m');
  if (minutes_end == std::string_view::npos) return 0;
  const std::string_view seconds = text.substr(minutes_end + 1);
  return 60 * recorded_number(text.substr(0, minutes_end)) +
         recorded_number(seconds.substr(0, seconds.find_first_of(".s")));
}

// "CAUSE,STATUS,SECONDS,TIMES..."
race::Exit add_exit(race::Sight& sight, const std::string& record) {
  using enum race::Exit::Cause;
  static const std::map<std::string, race::Exit::Cause> causes{{"terminated", terminated},
                                                               {"interrupted", interrupted},
                                                               {"walltime", walltime},
                                                               {"evicted", evicted},
                                                               {"unstarted", unstarted}};
  auto fields = split(record, ',');
  fields.resize(std::clamp<std::size_t>(fields.size(), 3, 16));
  const auto cause = causes.find(fields[0]);
  auto status = static_cast<int>(parse_integer(fields[1]).value_or(255) & 0x1ff);
  if (status > 256) status -= 128;  // ksh counts signals from 256
  const race::Exit exit{cause == causes.end() ? finished : cause->second, status, recorded_number(fields[2])};
  sight.seconds_used += exit.seconds;
  for (std::size_t i = 3; i < fields.size(); ++i) sight.cpu_seconds_used += times_seconds(fields[i]);
  return exit;
}

std::optional<race::Sight> sight_of(const StringMap& records) {
  const auto value = [&](const std::string& name) {
    const auto found = records.find(name);
    return found == records.end() ? "" : found->second;
  };
  if (!records.contains("made") && !records.contains("taken")) return std::nullopt;
  // A purge that ran beside the seal may have taken the real record.
  if (!records.contains("made") && value("taken") == "sealed") return race::Sight{.present = false};
  race::Sight sight;
  sight.entrusted = records.contains("holder");
  sight.lacked_inputs = records.contains("lacking");
  sight.claimed_by = value("claim");
  sight.sealed = value("taken") == "sealed" && value("verdict") != "lose";
  if (value("taken") != "sealed") sight.taken_by = value("taken");
  if (value("verdict") == "lose") sight.verdict = race::Verdict::lose;
  if (value("verdict") == "go" || !sight.taken_by.empty()) sight.verdict = race::Verdict::go;
  while (records.contains(fmt::format("start.{}", sight.runs + 1)))
    sight.node = value(fmt::format("start.{}", ++sight.runs));
  for (int run = 0; run <= sight.runs; ++run) {
    const std::string record = value(fmt::format("exit.{}", run));
    sight.exit = record.empty() ? std::nullopt : std::optional(add_exit(sight, record));
  }
  return sight;
}

}  // namespace

std::string token_text(const std::string& store_id, Token token) {
  return fmt::format("cjs-{}-{}{}-{}", store_id, token.job.number,
                     token.job.is_subjob() ? "-" + std::to_string(token.job.index) : "", token.serial);
}

std::optional<Token> parse_token(const std::string& store_id, const std::string& text) {
  const auto parts = split(text, '-');
  if (parts.size() != 4 && parts.size() != 5) return std::nullopt;
  const Token token{
      {parse_integer(parts[2]).value_or(0), parts.size() == 5 ? parse_integer(parts[3]).value_or(0) : JobId::kPlain},
      static_cast<int>(parse_integer(parts.back()).value_or(0))};
  return token_text(store_id, token) == text ? std::optional(token) : std::nullopt;
}

std::string news_path(const std::string& directory) {
  return parent_of(directory) + "/.news" + directory.substr(directory.rfind('/'));
}

std::string gate_orders(const std::vector<GateOrder>& orders) {
  std::string script = orders.empty() ? "" : std::string(embedded::gate);
  for (const GateOrder& order : orders) {
    script += fmt::format("{} {}\n", gate_function(order.action), sh_quote(order.directory));
  }
  return script;
}

std::string gate_news(const std::string& copies) {
  // This is all that runs, several times a second, while nothing happens: it starts no process. A hint is removed
  // before the look, so that none is lost.
  return fmt::format(R"(n={}; cd "$n" || {{ mkdir -p "$n"; exit; }}; set -- cjs-*; [ -e "$1" ] || exit 0; rm -f "$@"
for t; do echo "copy $t"; QUOTING_STYLE=literal ls -ln "../$t/gate/" && echo seen; done)",
                     sh_quote(copies + "/.news"));
}

std::vector<GateReport> parse_gate_reply(const std::string& output) {
  std::vector<GateReport> reports;
  StringMap records;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with("copy ")) {
      reports.push_back({line.substr(5)});
      records.clear();
    } else if (reports.empty()) {
      continue;
    } else if (const auto arrow = line.find(" -> "); line.starts_with('l') && arrow != std::string::npos) {
      const auto name_start = line.rfind(' ', arrow - 1) + 1;
      const std::string name = line.substr(name_start, arrow - name_start);
      records[name] = one_line(line.substr(arrow + 4, 300));
      if (name.starts_with("ask.")) reports.back().has_requests = true;
    } else if (line == "seen") {
      reports.back().sight = sight_of(records);
    } else if (line == "missing") {
      reports.back().sight = race::Sight{.present = false};
    } else if (line == "retired") {
      reports.back().retired = true;
    }
  }
  return reports;
}

}  // namespace cjs
