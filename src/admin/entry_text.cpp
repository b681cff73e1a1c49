#include "admin/entry_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "config/config.hpp"
#include "config/yaml.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

// 0 if any queue has none.
std::int64_t widest_limit(const std::vector<QueueInfo>& queues, std::int64_t QueueInfo::*limit) {
  if (queues.empty() || std::ranges::count(queues, 0, limit) > 0) return 0;
  return std::ranges::max(queues, {}, limit).*limit;
}

std::string size_fields(const DefaultChunk& size) {
  constexpr std::int64_t kMebibyte = 1 << 20;
  constexpr std::int64_t kGibibyte = 1 << 30;
  std::string text = fmt::format("cpus: {}", size.cpus);
  if (size.gpus > 0) text += fmt::format(", gpus: {}", size.gpus);
  if (size.memory_bytes >= kGibibyte) return text + fmt::format(", memory: {}GiB", size.memory_bytes / kGibibyte);
  return size.memory_bytes < kMebibyte ? text : text + fmt::format(", memory: {}MiB", size.memory_bytes / kMebibyte);
}

// The value of `whole_nodes` or of `default_chunk`: the default queue's size, then the queues that differ from it.
std::string sizes_text(const std::vector<QueueInfo>& queues, bool whole_node) {
  const auto fields_of = [&](const QueueInfo& queue) {
    const DefaultChunk& size = queue.default_chunk;
    return size.whole_node == whole_node && size.cpus > 1 ? size_fields(size) : "";
  };
  const auto is_like_first = [&](const QueueInfo& queue) { return fields_of(queue) == fields_of(queues[0]); };
  auto usual = std::ranges::find_if(queues, &QueueInfo::is_default);
  if (usual == queues.end() && std::ranges::all_of(queues, is_like_first)) usual = queues.begin();
  const std::string usual_fields = usual == queues.end() ? "" : fields_of(*usual);
  std::vector<std::string> others;
  for (const QueueInfo& queue : queues) {
    const std::string fields = fields_of(queue);
    if (fields != usual_fields)
      others.push_back(yaml_word(one_line(queue.name)) + ": " + (fields.empty() ? "false" : "{" + fields + "}"));
  }
  std::string text = usual_fields;
  if (!others.empty()) text += fmt::format("{}queues: {{{}}}", text.empty() ? "" : ", ", join(others, ", "));
  return text.empty() ? "" : "{" + text + "}";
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
  // Copies may all go to the one queue, so the narrowest counts.
  std::int64_t max_queued = ClusterConfig{}.max_queued;
  for (const QueueInfo& queue : survey.queues) {
    if (queue.max_queued > 0) max_queued = std::min(max_queued, queue.max_queued);
  }
  if (max_queued != ClusterConfig{}.max_queued) lines.push_back(fmt::format("max_queued: {}", max_queued));
  for (const bool whole_node : {true, false}) {
    const std::string sizes = sizes_text(survey.queues, whole_node);
    if (!sizes.empty()) lines.push_back((whole_node ? "whole_nodes: " : "default_chunk: ") + sizes);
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
