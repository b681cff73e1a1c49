#include "job/command_line.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

class Scanner {
 public:
  Scanner(const std::vector<std::string>& words, const Grammar& grammar) : words_(words), grammar_(grammar) {}

  CommandLine scan() {
    while (next_ < words_.size()) {
      const std::string& word = words_[next_++];
      if (line_.separator || word.size() < 2 || word[0] != '-') {
        line_.operands.push_back(word);
      } else if (word == "--") {
        line_.separator = line_.operands.size();
      } else if (word[1] == '-') {
        scan_long(word);
      } else {
        scan_letters(word);
      }
    }
    return std::move(line_);
  }

 private:
  std::string value_for(std::string_view option) {
    if (next_ == words_.size()) throw Mistake::usage(fmt::format("option requires an argument -- '{}'", option));
    return words_[next_++];
  }

  void scan_long(const std::string& word) {
    const auto equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const auto& known = grammar_.long_options;
    if (std::ranges::count(known, name + ":") > 0) {
      line_.options.push_back({name, equals == std::string::npos ? value_for(name) : word.substr(equals + 1)});
    } else if (std::ranges::count(known, word) > 0 && !word.ends_with(':')) {
      line_.options.push_back({name});
    } else if (word == "--help" || word == "--version") {
      throw Mistake::usage("invalid option -- '-'", word + " must come first, and is not answered inside a job");
    } else {
      throw Mistake::usage("invalid option -- '-'", word + " is not an option; --help lists them");
    }
  }

  void scan_letters(const std::string& word) {
    for (std::size_t at = 1; at < word.size(); ++at) {
      const char letter = word[at];
      const auto found = letter == ':' ? std::string::npos : grammar_.letters.find(letter);
      if (found == std::string::npos) throw Mistake::usage(fmt::format("invalid option -- '{}'", letter));
      Option& option = line_.options.emplace_back(Option{{'-', letter}});
      if (grammar_.letters[found + 1] != ':') continue;
      option.value = at + 1 < word.size() ? word.substr(at + 1) : value_for(option.name.substr(1));
      return;
    }
  }

  const std::vector<std::string>& words_;
  const Grammar& grammar_;
  std::size_t next_ = 0;
  CommandLine line_;
};

}  // namespace

std::string Option::explain(std::string_view cause) const {
  constexpr std::size_t kLongest = 100;
  const std::string shown = value.size() > kLongest ? value.substr(0, kLongest) + "..." : value;
  const std::string_view between = value.empty() ? "" : contains(name, " ") ? "=" : " ";
  return fmt::format("{}{}{}{}{}: {}", place, place.empty() ? "" : ": ", name, between, shown, cause);
}

Mistake Option::illegal(std::string_view cause) const {
  return Mistake::usage(fmt::format("illegal {} value", name.substr(0, name.find(' '))), explain(cause));
}

const Option* CommandLine::last(std::string_view name) const {
  const auto found = std::find_if(options.rbegin(), options.rend(), [&](const Option& o) { return o.name == name; });
  return found == options.rend() ? nullptr : &*found;
}

CommandLine scan_command_line(const std::vector<std::string>& words, const Grammar& grammar) {
  return Scanner(words, grammar).scan();
}

}  // namespace cjs
