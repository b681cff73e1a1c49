#include "stripe/arguments.hpp"

#include <cstdlib>

#include "stripe/server.hpp"

namespace cjs::stripe {

Arguments::Arguments(const std::vector<std::string>& words, const std::set<std::string>& flags,
                     const std::set<std::string>& with_values) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string option = word->substr(0, word->find('='));
    if (*word == "--") {
      after_dashes.emplace(word + 1, words.end());
      return;
    }
    if (!begins(*word, "-") || *word == "-") {
      operands.push_back(*word);
    } else if (flags.count(*word) != 0 || *word == "--help" || *word == "-h") {
      values_[*word == "-h" ? "--help" : *word];
    } else if (with_values.count(option) == 0) {
      throw BadUsage("unknown option " + *word);
    } else if (option != *word) {
      values_[option].push_back(word->substr(option.size() + 1));
    } else if (++word != words.end()) {
      values_[option].push_back(*word);
    } else {
      throw BadUsage(option + " needs a value");
    }
  }
}

void Arguments::take(const std::string& option, const std::function<void(const std::string&)>& apply) const {
  if (!has(option)) return;
  for (const std::string& value : values_.at(option)) {
    try {
      apply(value);
    } catch (const Failure& failure) {
      throw BadUsage(option + " " + value + ": " + failure.what());
    }
  }
}

std::uint64_t count_between(const std::string& text, std::uint64_t lowest, std::uint64_t highest) {
  const auto count = parse_count(text);
  if (count && *count >= lowest && *count <= highest) return *count;
  throw Failure("expected a number from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

std::vector<std::string> choose_servers(const Arguments& arguments, const ServerSource& configured) {
  std::vector<std::string> servers;
  arguments.take("--server", [&](const std::string& text) { servers.push_back(text); });
  if (const char* listed = std::getenv("CJS_STORAGE"); servers.empty() && listed != nullptr) {
    for (const std::string& line : pieces_of(listed, '\n')) {
      if (!line.empty()) servers.push_back(line);
    }
  }
  if (servers.empty()) servers = configured();
  if (servers.empty())
    throw BadUsage("give --server for each server, or list them under `storage` in the configuration");
  if (servers.size() > max_servers) throw BadUsage("there may be up to " + std::to_string(max_servers) + " servers");
  try {
    for (const std::string& server : servers) parse_address(server);
  } catch (const Failure& failure) {
    throw BadUsage(failure.what());
  }
  return servers;
}

}  // namespace cjs::stripe
