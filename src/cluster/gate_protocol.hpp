// Scripts that work the gates of copies, and what their replies mean. Text in, text out.
#pragma once

#include <string>
#include <vector>

#include "engine/commands.hpp"

namespace cjs {

// The file that a copy's wrapper touches when there is something to see. It is a hint; the gate is the truth.
std::string news_path(const std::string& directory);

// Carries out the orders, and then looks at each copy under `copies`, if that is given, that has left a hint.
std::string gate_orders(const std::vector<engine::GateOrder>& orders, const std::string& copies = "");

// By the runners' directories. It prints nothing.
std::string outlook_orders(const std::map<std::string, race::Outlook>& outlooks);

// Has the runner signal a packed job. `part` is a member's index, or "all".
std::string signal_order(const std::string& directory, const std::string& part, const std::string& signal);

// One report per order, in order, and then those for the hints.
std::vector<engine::GateReport> parse_gate_reply(const std::string& output);

}  // namespace cjs
