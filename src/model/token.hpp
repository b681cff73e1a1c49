#pragma once

#include <optional>
#include <string>

#include "cjs/job.hpp"

namespace cjs {

// Which copy of which job.
struct Token {
  JobId job;
  int serial = 0;
  auto operator<=>(const Token&) const = default;
};
std::string token_text(const std::string& store_id, Token token);
// What a new copy is called on its cluster: its directory's name, and its job's name in the scheduler. The core's
// random `epoch` keeps it apart from what another copy of the store makes.
std::string new_copy_name(const std::string& store_id, Token token, const std::string& epoch);
std::string name_of_copy(const std::string& directory);
// Nothing for a name that no store with this id makes.
std::optional<Token> parse_token(const std::string& store_id, const std::string& name);

}  // namespace cjs
