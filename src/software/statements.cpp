#include "software/statements.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "route/shell_scan.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

bool is_assignment(const std::string& typed) {
  const std::size_t end = typed.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return end != 0 && end != std::string::npos && typed[end] == '=';
}

Statement first_line_of(const std::string& script) {
  Statement statement{.line = 1};
  if (!script.starts_with("#!")) return statement;
  for (const std::string& word : split_words(script.substr(2, script.find('\n') - 2))) {
    const std::string pattern = word.starts_with('/') ? literal_glob(path_from("/", word)) : "";
    statement.words.push_back({word, word, pattern});
    if (!pattern.empty()) statement.mentions.push_back({.pattern = pattern, .typed = word, .is_clusters = true});
  }
  return statement;
}

}  // namespace

std::string Statement::Word::program() const { return name_of(pattern.empty() || !text.empty() ? text : pattern); }

std::string Statement::Word::path() const { return has_wildcard(pattern) ? "" : unescaped(pattern); }

const std::string& Statement::text_at(std::size_t index) const {
  static const std::string none;
  return index < words.size() ? words[index].text : none;
}

std::string Statement::directory(std::size_t index) const {
  const std::string path = words.at(index).path();
  return path.empty() ? "" : parent_of(path);
}

std::vector<Statement> statements_of(const JobSpec& job) {
  const std::string& script = job.script;
  std::map<int, std::vector<Mention>> by_line;
  std::map<std::pair<int, std::string>, std::string> patterns;
  for (Mention& mention : mentions_of(job)) {
    patterns.try_emplace({mention.line, mention.typed}, mention.pattern);
    by_line[mention.line].push_back(std::move(mention));
  }
  std::vector<Statement> statements{{.mentions = by_line[0]}, first_line_of(script)};
  by_line.erase(0);
  const ShellCommands commands = scan_commands(script);
  std::map<std::pair<int, std::string>, std::size_t> owners;
  int line = 1;
  std::size_t counted = 0;
  for (const ShellCommand& command : commands) {
    const std::size_t begin = std::max(counted, command.words[0].begin);
    line += static_cast<int>(std::ranges::count(std::string_view(script).substr(counted, begin - counted), '\n'));
    counted = begin;
    Statement& statement = statements.emplace_back(
        Statement{.line = line, .begin = command.words[0].begin, .end = command.words.back().end});
    for (const ShellWord& word : command.words) {
      std::string typed = script.substr(word.begin, word.end - word.begin);
      if (statement.words.empty() && is_assignment(typed)) continue;
      const auto pattern = patterns.find({line, typed});
      owners.try_emplace({line, typed}, statements.size() - 1);
      const bool is_plain = word.literal && !typed.starts_with('~');
      statement.words.push_back({is_plain ? word.text : "", std::move(typed),
                                 pattern == patterns.end() ? "" : pattern->second, word.begin, word.end});
    }
  }
  if (!commands.empty()) {
    // One that is no whole word goes with the last that was, or with the first statement of its line or after it.
    std::size_t owner = 2;
    for (auto& [number, mentions] : std::exchange(by_line, {})) {
      while (owner + 1 < statements.size() && statements[owner].line < number) ++owner;
      for (Mention& mention : mentions) {
        if (const auto found = owners.find({number, mention.typed}); found != owners.end()) owner = found->second;
        statements[owner].mentions.push_back(std::move(mention));
      }
    }
  }
  for (auto& [number, mentions] : by_line) {
    Statement& statement = statements.emplace_back(Statement{.mentions = std::move(mentions), .line = number});
    for (const Mention& mention : statement.mentions)
      statement.words.push_back({mention.typed, mention.typed, mention.pattern});
  }
  return statements;
}

}  // namespace cjs
