// Scripts that work the gates of copies, and what their replies mean. Text in, text out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "race/race.hpp"

namespace cjs {

// Which copy of which job.
struct Token {
  JobId job;
  int serial = 0;
  auto operator<=>(const Token&) const = default;
};
std::string token_text(const std::string& store_id, Token token);
// What a new copy is called on its cluster: its directory's name, and its job's name in the scheduler. The random part
// keeps it apart from what another copy of the store makes.
std::string new_copy_name(const std::string& store_id, Token token);
std::string name_of_copy(const race::Copy& copy);
// Nothing for a name that no store with this id makes.
std::optional<Token> parse_token(const std::string& store_id, const std::string& name);

struct GateOrder {
  std::optional<race::Action> action;  // nothing: only look
  std::string directory;
  int ticket = 0;
  bool is_collected = false;  // for `retire`: it may go although its script ran
};

// The file that a copy's wrapper touches when there is something to see. It is a hint; the gate is the truth.
std::string news_path(const std::string& directory);

// Carries out the orders, and then looks at each copy under `copies`, if that is given, that has left a hint.
std::string gate_orders(const std::vector<GateOrder>& orders, const std::string& copies = "");

struct GateReport {
  std::string name;
  std::optional<race::Sight> sight;  // nothing: the look failed
  std::int64_t pulse = -1;
  bool retired = false;
  bool kept = false;
  bool has_requests = false;
  std::string complaint;  // the last, from the order before it
};
// One report per order, in order, and then those for the hints.
std::vector<GateReport> parse_gate_reply(const std::string& output);

}  // namespace cjs
