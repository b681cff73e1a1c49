#include "stage/aliases.hpp"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <functional>

#include "base/text.hpp"
#include "route/rename.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

constexpr int kMaxLooks = 2000;

// The start of a path in a text, up to where a name could end.
struct Spelling {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string path;  // without quotes and variables
  char quote_before = 0;
  char quote_after = 0;
};
enum class Next { longer, other_path, after_it };

// Whether `letter` opens or closes a quotation.
bool turns_quote(char letter, char& quote) {
  if ((letter != '\'' && letter != '"') || (quote != 0 && quote != letter)) return false;
  quote = quote == 0 ? letter : '\0';
  return true;
}

// In `scp x laptop:/home/me` it is a path of that machine. In PATH=$PATH:/home/me it is not.
bool follows_host(std::string_view before) {
  const std::string_view word = before.substr(before.find_last_of(" \t\n") + 1);
  return word.ends_with(':') && word.size() > 1 && word.find_first_of("=/") == std::string_view::npos;
}

class PathReader {
 public:
  PathReader(std::string_view text, TextKind kind, const JobSpec& job) : text_(text), kind_(kind) {
    const auto origin = [&](const char* name) { return job.origin.contains(name) ? job.origin.at(name) : ""; };
    home_ = origin("PBS_O_HOME");
    user_ = origin("PBS_O_LOGNAME");
  }

  void read(const std::function<Next(const Spelling&)>& look) {
    char quote = 0;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      const char letter = text_[at];
      if (kind_ == TextKind::script) {
        const bool starts_line = at == 0 || text_[at - 1] == '\n';
        if (starts_line && letter == '#' && !text_.substr(at).starts_with("#!")) {
          at = std::min(text_.find('\n', at), text_.size());
          continue;
        }
        if (letter == '\n') quote = 0;
        if (letter == '\\' && quote != '\'') ++at;
        if (letter == '\\' || turns_quote(letter, quote)) continue;
      }
      const std::string_view before = text_.substr(0, at).substr(at - std::min<std::size_t>(at, NAME_MAX));
      if (!contains("/~$", {&letter, 1}) || !starts_path(before) || follows_host(before)) continue;
      if (Spelling spelling{at, at, "", quote, quote}; read_path(spelling, look)) {
        at = spelling.end - 1;
        quote = spelling.quote_after;
      }
    }
  }

 private:
  bool take(Spelling& spelling, const std::string& word, const std::string& value) const {
    const std::size_t end = spelling.end + word.size();
    const bool goes_on = end < text_.size() && !word.ends_with('}') && is_path_letter(text_[end]);
    if (value.empty() || !text_.substr(spelling.end).starts_with(word) || goes_on) return false;
    spelling.end = end;
    spelling.path += value;
    return true;
  }
  bool take_variable(Spelling& spelling, const std::string& name, const std::string& value) const {
    return take(spelling, "$" + name, value) || take(spelling, "${" + name + "}", value);
  }

  bool read_path(Spelling& spelling, const std::function<Next(const Spelling&)>& look) const {
    if (text_[spelling.begin] != '/' && !take(spelling, "~", home_) && !take(spelling, "~" + user_, home_) &&
        !take_variable(spelling, "HOME", home_) && !take_variable(spelling, "PBS_O_HOME", home_)) {
      return false;
    }
    while (spelling.end < text_.size() && text_[spelling.end] != '\n' && name_of(spelling.path).size() < NAME_MAX &&
           spelling.path.size() < PATH_MAX) {
      if (!take_variable(spelling, "USER", user_) && !take_variable(spelling, "LOGNAME", user_)) {
        char letter = text_[spelling.end++];
        if (kind_ == TextKind::script && turns_quote(letter, spelling.quote_after)) continue;
        if (kind_ == TextKind::script && letter == '\\' && spelling.end < text_.size()) letter = text_[spelling.end++];
        spelling.path += letter;
      }
      const char next = spelling.end < text_.size() ? text_[spelling.end] : '\n';
      if (spelling.path.ends_with('/') || is_path_letter(next) || contains("$*?[\\", {&next, 1})) continue;
      if (const Next step = look(spelling); step != Next::longer) return step == Next::after_it;
    }
    return false;
  }

  std::string_view text_;
  TextKind kind_;
  std::string home_;
  std::string user_;
};

// `path` as it is written inside that quotation, or outside any.
std::string quoted_within(const std::string& path, char quote) {
  if (std::ranges::all_of(path, [](char letter) { return is_path_letter(letter) || letter == '/'; })) return path;
  if (quote == '"' && path.find_first_of("\"$`\\!") == std::string::npos) return path;
  if (quote == '\'' && !contains(path, "'")) return path;
  return quote == 0 ? sh_quote(path) : quote + sh_quote(path) + quote;
}

}  // namespace

StringMap find_aliases(const Scope& scope, const JobSpec& job) {
  StringMap aliases;
  for (const std::string& root : scope.roots) {
    if (!scope.is_guarded(root)) aliases[root] = root;
  }
  if (aliases.empty()) return aliases;
  int looks = 0;
  const auto read = [&](std::string_view text, TextKind kind) {
    PathReader(text, kind, job).read([&](const Spelling& spelling) {
      if (aliases.contains(spelling.path)) return Next::after_it;
      if (++looks > kMaxLooks) return Next::longer;
      std::error_code absent;
      const std::string real = std::filesystem::canonical(spelling.path, absent);
      if (absent) return text.substr(spelling.end).starts_with('/') ? Next::other_path : Next::longer;
      // What is below /proc/self or /dev/fd is this process's own.
      if (is_within(spelling.path, "/proc") || is_within(spelling.path, "/dev/fd")) return Next::other_path;
      const std::string* root = scope.root_of(real);
      if (root == nullptr || scope.is_guarded(*root)) return Next::longer;
      aliases[spelling.path] = real;
      return Next::after_it;
    });
  };
  if (job.exported.contains("PWD")) read(job.exported.at("PWD"), TextKind::value);
  for (const auto& [name, value] : job.variables) read(value, TextKind::value);
  for (const std::string& word : job.command) read(word, TextKind::value);
  read(job.script, TextKind::script);
  return aliases;
}

ClusterConfig sparing_aliases(ClusterConfig cluster, const JobSpec& job) {
  for (const auto& [alias, real] : job.aliases) {
    if (!used_in_place(cluster, real)) cluster.paths.try_emplace(alias, alias);
  }
  return cluster;
}

std::string with_copy_paths(const std::string& text, TextKind kind, const JobSpec& job, const ClusterConfig& cluster,
                            const std::string& directory) {
  std::string result;
  std::size_t copied = 0;
  const auto spelt = [&](const std::string& path, char quote) {
    return kind == TextKind::script ? quoted_within(path, quote) : path;
  };
  PathReader(text, kind, job).read([&](const Spelling& spelling) {
    const auto alias = job.aliases.lower_bound(spelling.path);
    if (alias == job.aliases.end() || !alias->first.starts_with(spelling.path)) return Next::other_path;
    if (alias->first != spelling.path) return Next::longer;
    if (used_in_place(cluster, alias->second)) return Next::other_path;
    result += text.substr(copied, spelling.begin - copied);
    // Where it can, the user's own spelling stays: a here-document or another language has other quotes.
    if (alias->first == alias->second && text[spelling.begin] == '/' &&
        !contains(text.substr(spelling.begin, spelling.end - spelling.begin), "$")) {
      result += spelt(path_in_job(cluster, directory, "/"), spelling.quote_before);
      copied = spelling.begin;
      return Next::after_it;
    }
    result += spelt(path_in_job(cluster, directory, alias->second), spelling.quote_before);
    for (const char quote : {spelling.quote_before, spelling.quote_after}) {
      if (quote != 0 && spelling.quote_before != spelling.quote_after) result += quote;
    }
    copied = spelling.end;
    return Next::after_it;
  });
  return result + text.substr(copied);
}

}  // namespace cjs
