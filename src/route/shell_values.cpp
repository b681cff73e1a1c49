#include "route/shell_values.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

// Bounds on what a script can make us do.
constexpr std::size_t kLongestValue = 4096;
constexpr int kDeepestExpansion = 8;
constexpr std::int64_t kLargestNumber = 1'000'000'000;

using Number = std::optional<std::int64_t>;

std::string unknown_value(std::string_view name = "") { return ShellValues::kUnknown + std::string(name); }

// Up to the bracket that closes the one at the start.
std::string_view bracketed(std::string_view text, char close) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == text[0]) ++depth;
    if (text[at] == close && --depth == 0) return text.substr(1, at - 1);
  }
  return text.substr(1);
}

// Whole numbers and variables, with + - * / and brackets.
class Arithmetic {
 public:
  Arithmetic(std::string_view text, const StringMap& variables) : rest_(trim(text)), variables_(variables) {}

  Number value() {
    const Number result = sum();
    return rest_.empty() ? result : std::nullopt;
  }

 private:
  bool take(char sign) {
    const bool found = rest_.starts_with(sign);
    if (found) rest_ = trim(rest_.substr(1));
    return found;
  }

  static Number bounded(Number number) { return number && std::abs(*number) <= kLargestNumber ? number : std::nullopt; }

  Number sum() {
    Number left = product();
    for (bool plus = false; left && ((plus = take('+')) || take('-'));) {
      const Number right = product();
      left = right ? bounded(plus ? *left + *right : *left - *right) : std::nullopt;
    }
    return left;
  }

  Number product() {
    Number left = operand();
    for (bool times = false; left && ((times = take('*')) || take('/'));) {
      const Number right = operand();
      left = right && (times || *right != 0) ? bounded(times ? *left * *right : *left / *right) : std::nullopt;
    }
    return left;
  }

  Number operand() {
    if (take('(')) {
      const Number inner = sum();
      return take(')') ? inner : std::nullopt;
    }
    const std::string word(leading_name(rest_));
    rest_ = trim(rest_.substr(word.size()));
    const auto found = variables_.find(word);
    return bounded(parse_integer(found == variables_.end() ? word : found->second));
  }

  std::string_view rest_;
  const StringMap& variables_;
};

bool is_assignment(std::string_view word) {
  return contains(word, "=") && is_identifier(word.substr(0, word.find('=')));
}

}  // namespace

ShellValues ShellValues::strict(StringMap variables) {
  ShellValues values(std::move(variables), [](std::string_view) { return std::nullopt; });
  values.is_strict_ = true;
  return values;
}

std::optional<std::string> ShellValues::known(std::string_view word) const {
  std::string value = expand(word);
  return value.find(kUnknown) == std::string::npos ? std::optional(std::move(value)) : std::nullopt;
}

std::vector<std::string> ShellValues::run(const std::vector<std::string_view>& words, bool certain) {
  const std::string_view first = words.at(0);
  if (first == "setenv" && words.size() == 3) {
    assign(words[1], expand(words[2]), certain);
    return {};
  }
  if (first == "@" || first == "let" || first == "set") {
    const std::string text = expand(join(std::vector<std::string>(words.begin() + 1, words.end()), " "));
    const std::string_view value = trim(std::string_view(text).substr(text.find('=') + 1));
    assign(trim(text.substr(0, text.find('='))), first == "set" ? std::string(value) : calculate(value, 0), certain);
    return {};
  }
  const bool declares = first == "export" || first == "declare" || first == "readonly" || first == "local";
  std::vector<std::string> rest;
  for (const std::string_view word : words) {
    if (rest.empty() && is_assignment(word)) {
      assign(word.substr(0, word.find('=')), expand(word.substr(word.find('=') + 1)), certain);
    } else if (!declares) {
      std::ranges::move(split_words(expand(word)), std::back_inserter(rest));
    }
  }
  // `for` itself is not among a command's words.
  if (first == "read" || (rest.size() > 1 && rest[1] == "in")) {
    for (const std::string& name : rest) variables_.erase(name);
  }
  return rest;
}

std::int64_t ShellValues::number(const std::string& name) const {
  return std::max<std::int64_t>(Arithmetic(name, variables_).value().value_or(0), 0);
}

void ShellValues::assign(std::string_view name, const std::string& value, bool certain) {
  if (!is_identifier(name)) return;
  const auto [found, is_new] = variables_.emplace(name, value);
  if (!is_new && found->second != value) found->second = certain ? value : unknown_value(name);
}

std::string ShellValues::expand(std::string_view text, int depth) const {
  if (depth > kDeepestExpansion || text.size() > kLongestValue) return unknown_value();
  std::string result;
  for (bool quoted = false; !text.empty() && result.size() <= kLongestValue;) {
    std::size_t used = 1;
    if (text[0] == '"') {
      quoted = !quoted;
    } else if ((text[0] == '\'' && !quoted) || text[0] == '`') {
      const std::string_view inside = text.substr(1, text.find(text[0], 1) - 1);
      result += text[0] == '`' ? printed_by(inside, depth) : std::string(inside);
      used = inside.size() + 2;
    } else if (text.starts_with("$(") || text.starts_with("$[") || text.starts_with("${")) {
      const std::string_view inside = bracketed(text.substr(1), text[1] == '(' ? ')' : text[1] == '[' ? ']' : '}');
      const bool is_sum = text[1] == '[' || text.starts_with("$((");
      result += is_sum           ? calculate(inside, depth)
                : text[1] == '(' ? printed_by(inside, depth)
                                 : variable(inside, depth);
      used = inside.size() + 3;
    } else if (text[0] == '$') {
      used += leading_name(text.substr(1)).size();
      result += variable(text.substr(1, used - 1), depth);
    } else if (is_strict_ && contains(quoted ? "\\" : "\\*?[{", text.substr(0, 1))) {
      return unknown_value();
    } else if (text[0] != '\\') {
      result += text[0];
    }
    text.remove_prefix(std::min(used, text.size()));
  }
  return text.empty() ? result : unknown_value();
}

std::string ShellValues::variable(std::string_view reference, int depth) const {
  const std::string name(leading_name(reference));
  const std::string_view rest = reference.substr(name.size());
  const bool has_default = !is_strict_ && (rest.starts_with(":-") || rest.starts_with(":="));
  const auto found = variables_.find(name);
  if (found != variables_.end() && (rest.empty() || has_default)) return found->second;
  // A scheduler's variable would be set on the node.
  const bool is_unset = has_default && !name.starts_with("PBS_") && !name.starts_with("SLURM_");
  return is_unset ? expand(rest.substr(2), depth + 1) : unknown_value(name);
}

std::string ShellValues::printed_by(std::string_view command, int depth) const {
  command = trim(command);
  if (command.starts_with("expr ")) return calculate(command.substr(command.find(' ')), depth);
  const Number number = output_(command);
  return number ? std::to_string(*number) : unknown_value();
}

std::string ShellValues::calculate(std::string_view expression, int depth) const {
  const std::string text = expand(expression, depth + 1);
  const Number number = Arithmetic(text, variables_).value();
  return number ? std::to_string(*number) : unknown_value();
}

}  // namespace cjs
