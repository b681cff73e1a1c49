#include "adapters/nqsv_survey.hpp"

#include <algorithm>

#include "adapters/replies.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

// A row of `qstat -Q`. Tables of other kinds than execution queues have other columns.
std::optional<QueueInfo> read_nqsv_queue(const Words& columns, const Words& row) {
  const auto has = [&](const char* word) { return std::ranges::count(row, word) > 0; };
  if (!has("ENA") && !has("DIS")) return std::nullopt;
  const auto cell = [&](const char* name) {
    const auto at = static_cast<std::size_t>(std::ranges::find(columns, name) - columns.begin());
    return at < row.size() && columns.size() == row.size() ? count_in(row[at]) : 0;
  };
  return QueueInfo{.name = row[0], .open = has("ENA") && !has("INA"), .waiting = cell("QUE"), .running = cell("RUN")};
}

// The number after `label` in "Max: 86400S Warn: 86400S Std: 3600S"; 0 for UNLIMITED.
std::int64_t number_after(const Words& words, std::string_view label) {
  const auto found = std::ranges::find(words, label);
  if (found == words.end() || found + 1 == words.end()) return 0;
  return count_in(found[1].ends_with('S') ? found[1].substr(0, found[1].size() - 1) : found[1]);
}

void read_nqsv_limit(const std::string& line, QueueInfo& queue) {
  const std::string name = join(split_words(line.substr(0, line.find('='))), " ");
  const Words value = split_words(line.substr(line.find('=') + 1));
  const std::int64_t standard = number_after(value, "Std:");
  if (name == "(Per-Req) Elapse Time Limit") queue.max_walltime = number_after(value, "Max:");
  if (name == "Submit User Number Limit" && !value.empty()) queue.max_queued = count_in(value[0]);
  if (name.ends_with("GPU Number") && standard > 0) queue.default_chunk.gpus = standard;
  if (name.ends_with("CPU Number") && standard > 0) {
    queue.default_chunk.cpus = standard;
    queue.default_chunk.whole_node = standard > 1 && standard == number_after(value, "Max:");
  }
}

// Sources give the labels but no whole reply, so a queue's part begins at any unindented line that names it.
void read_nqsv_limits(std::string_view text, std::vector<QueueInfo>& queues) {
  QueueInfo* queue = nullptr;
  for (const std::string& line : split(text, '\n')) {
    if (contains(line, "=")) {
      if (queue != nullptr) read_nqsv_limit(line, *queue);
    } else if (line.find_first_of(" \t@") != 0 && contains(lower(line.substr(0, line.find('@'))), "queue")) {
      const std::string name = split_words(line.substr(0, line.find('@'))).back();
      const auto found = std::ranges::find(queues, name, &QueueInfo::name);
      queue = found == queues.end() ? nullptr : &*found;
    }
  }
}

}  // namespace

Survey read_nqsv_survey(std::string_view output) {
  Survey survey;
  Words columns;
  bool interactive = false;
  for (const std::string& line : lines_of(output.substr(0, output.find("cjs-section limits")))) {
    const Words words = split_words(line);
    if (line[0] == '[') {
      interactive = line.starts_with("[INTERACTIVE");
    } else if (words[0] == "QueueName") {
      columns = words;
    } else if (const auto queue = read_nqsv_queue(columns, words); queue && !interactive) {
      survey.queues.push_back(*queue);
    }
  }
  read_nqsv_limits(section(output, "limits"), survey.queues);
  return survey;
}

}  // namespace cjs::adapters
