#include "model/token.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace cjs {

std::string token_text(const std::string& store_id, Token token) {
  return fmt::format("cjs-{}-{}{}{}-{}", store_id, token.job.number < 0 ? "r" : "", std::abs(token.job.number),
                     token.job.is_subjob() ? "-" + std::to_string(token.job.index) : "", token.serial);
}

std::string new_copy_name(const std::string& store_id, Token token, const std::string& epoch) {
  return token_text(store_id, token) + "_" + epoch.substr(0, 8);
}

std::string name_of_copy(const std::string& directory) { return name_of(directory); }

std::optional<Token> parse_token(const std::string& store_id, const std::string& name) {
  const std::string text = name.substr(0, name.find('_'));
  const auto parts = split(text, '-');
  if (parts.size() != 4 && parts.size() != 5) return std::nullopt;
  const std::int64_t number =
      parts[2].starts_with('r') ? -parse_integer(parts[2].substr(1)).value_or(0) : parse_integer(parts[2]).value_or(0);
  const Token token{{number, parts.size() == 5 ? parse_integer(parts[3]).value_or(0) : JobId::kPlain},
                    static_cast<int>(parse_integer(parts.back()).value_or(0))};
  const bool is_plain = name.find_first_not_of("0123456789abcdef_", text.size()) == name.npos;
  return is_plain && token_text(store_id, token) == text ? std::optional(token) : std::nullopt;
}

}  // namespace cjs
