// Scripts that work the gates of copies, and what their replies mean. Text in, text out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "race/race.hpp"

namespace cjs {

// What a copy is called on its cluster: its directory's name, and its job's name in the scheduler.
struct Token {
  JobId job;
  int serial = 0;
  auto operator<=>(const Token&) const = default;
};
std::string token_text(const std::string& store_id, Token token);
// Nothing for text that is not a token of this store.
std::optional<Token> parse_token(const std::string& store_id, const std::string& text);

struct GateOrder {
  std::optional<race::Action> action;  // nothing: only look
  std::string directory;
};

// The file that a copy's wrapper touches when there is something to see. It is a hint; the gate is the truth.
std::string news_path(const std::string& directory);

std::string gate_orders(const std::vector<GateOrder>& orders);
// Looks at each copy under `copies` that has left a hint.
std::string gate_news(const std::string& copies);

struct GateReport {
  std::string token;
  std::optional<race::Sight> sight;  // nothing: the look failed
  bool retired = false;
  bool has_requests = false;
};
// One report per order, in order, and then those for the hints.
std::vector<GateReport> parse_gate_reply(const std::string& output);

}  // namespace cjs
