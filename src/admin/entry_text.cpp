#include "admin/entry_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "config/yaml.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

// 0 if any queue has none.
std::int64_t widest_limit(const std::vector<QueueInfo>& queues, std::int64_t QueueInfo::*limit) {
  if (queues.empty() || std::ranges::count(queues, 0, limit) > 0) return 0;
  return std::ranges::max(queues, {}, limit).*limit;
}

// How many lines come before the new entry: all up to the next top-level key, less the remarks that lead up to it.
std::size_t end_of_section(const std::vector<std::string>& lines, const Yaml& root, const Yaml& section) {
  std::size_t end = lines.size();
  for (const Yaml& other : root.entries()) {
    if (other.line > section.line) end = std::min(end, static_cast<std::size_t>(other.line - 1));
  }
  const auto is_outside = [](std::string_view line) {
    return trim(line).empty() || line.starts_with('#') || trim(line) == "...";
  };
  while (end > static_cast<std::size_t>(section.line) && is_outside(lines[end - 1])) --end;
  return end;
}

}  // namespace

std::string yaml_word(const std::string& text) {
  const auto plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_./@$~:+-", {&letter, 1});
  };
  const bool special =
      text.empty() || text.find_first_of("@:-") == 0 || text.ends_with(':') || text == "~" || lower(text) == "null";
  return !special && std::ranges::all_of(text, plain) ? text : "'" + replace_all(text, "'", "''") + "'";
}

std::string yaml_list(const std::vector<std::string>& texts) {
  std::vector<std::string> words(texts.size());
  std::ranges::transform(texts, words.begin(), yaml_word);
  return "[" + join(words, ", ") + "]";
}

std::vector<std::string> survey_lines(const Survey& survey) {
  std::vector<std::string> lines;
  std::vector<std::string> names;
  for (const QueueInfo& queue : survey.queues) names.push_back(one_line(queue.name));
  if (!names.empty()) lines.push_back("queues: " + yaml_list(names));
  if (const auto limit = widest_limit(survey.queues, &QueueInfo::max_walltime)) {
    lines.push_back("max_walltime: " + format_duration(limit));
  }
  if (const auto limit = widest_limit(survey.queues, &QueueInfo::max_cpus)) {
    lines.push_back(fmt::format("max_cpus: {}", limit));
  }
  if (const auto limit = widest_limit(survey.queues, &QueueInfo::max_nodes)) {
    lines.push_back(fmt::format("max_nodes: {}", limit));
  }
  return lines;
}

std::string with_entry(const std::string& text, const std::string& file, const std::string& name,
                       const std::vector<std::string>& lines) {
  const Yaml root = Yaml::parse(text, file);
  const Yaml* section = root.find("clusters");
  if (section != nullptr && section->find(name) != nullptr) {
    section->require(name).fail("there is an entry of this name already");
  }
  if (root.flow || (section != nullptr && section->flow)) {
    root.fail("cannot add to clusters written in { }; give each a line of its own");
  }
  const int margin = root.children.empty() ? 0 : root.children[0].column;
  const bool has_entries = section != nullptr && !section->children.empty();
  const int indent = has_entries ? section->children[0].column : margin + 2;
  const std::string newline = contains(text, "\r\n") ? "\r\n" : "\n";
  std::string added = section != nullptr ? "" : fmt::format("{:{}}clusters:{}", "", margin, newline);
  added += fmt::format("{:{}}{}:{}", "", indent, yaml_word(name), newline);
  for (const std::string& line : lines) added += fmt::format("{:{}}{}{}", "", 2 * indent - margin, line, newline);

  std::string result = text.empty() || text.ends_with('\n') ? text : text + newline;
  if (section == nullptr) return result + added;
  const std::vector<std::string> old_lines = split(result, '\n');
  std::size_t offset = 0;
  for (std::size_t i = end_of_section(old_lines, root, *section); i > 0; --i) offset += old_lines[i - 1].size() + 1;
  return result.insert(offset, added);
}

}  // namespace cjs
