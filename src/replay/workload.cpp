#include "replay/workload.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs::replay {
namespace {

constexpr std::size_t kSwfFields = 18;
constexpr std::size_t kMaxLineBytes = 1 << 16;
constexpr std::size_t kMaxLogBytes = 1 << 30;
constexpr double kMaxFieldValue = 1e10;
constexpr std::int64_t kWeek = 7 * 86400;

class LogReader {
 public:
  explicit LogReader(std::string path) : path_(std::move(path)) {}

  Workload read() {
    const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw_errno(path_);
    const std::unique_ptr<archive, decltype(&archive_read_free)> stream(archive_read_new(), archive_read_free);
    archive_read_support_filter_gzip(stream.get());
    archive_read_support_format_raw(stream.get());
    archive_read_support_format_empty(stream.get());
    const auto check = [&](auto result) {
      if (result >= 0) return result;
      const char* cause = archive_error_string(stream.get());
      throw Error(fmt::format("{}: {}", path_, cause != nullptr ? cause : "cannot be read"));
    };
    check(archive_read_open_fd(stream.get(), file.get(), kMaxLineBytes));
    archive_entry* entry = nullptr;
    std::string block(kMaxLineBytes, '\0');
    for (bool more = check(archive_read_next_header(stream.get(), &entry)) == ARCHIVE_OK; more;) {
      const auto size = static_cast<std::size_t>(check(archive_read_data(stream.get(), block.data(), block.size())));
      add_text({block.data(), size});
      more = size > 0;
    }
    add_line(unfinished_line_);
    return finish();
  }

 private:
  void add_text(std::string_view text) {
    if ((bytes_ += text.size()) > kMaxLogBytes) fail("the log is longer than 1 GiB");
    for (const char byte : text) {
      const bool follows_return = std::exchange(last_byte_, byte) == '\r';
      if (byte == '\n' && follows_return) continue;
      if (byte == '\n' || byte == '\r') {
        add_line(std::exchange(unfinished_line_, {}));
        ++line_;
      } else if (byte == '\0') {
        fail("a zero byte: this is not plain or gzipped text (is it UTF-16?)");
      } else if ((unfinished_line_ += byte).size() > kMaxLineBytes) {
        fail("the line is longer than 64 KiB");
      }
    }
  }

  void add_line(std::string_view line) {
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    line = trim(line);
    if (line.starts_with(';')) return add_header(line.substr(1));
    if (line.empty()) return;
    const std::vector<std::string> fields = split_words(line);
    if (fields.size() != kSwfFields) fail(fmt::format("{} fields, where an SWF job has {}", fields.size(), kSwfFields));
    LoggedJob job{number(fields[1]), number(fields[3]), number(fields[8]), number(fields[4]), number(fields[11])};
    if (job.processors <= 0) job.processors = number(fields[7]);
    if (job.requested <= 0) job.requested = job.run;
    job.run = std::min(job.run, job.requested);
    if (job.submitted >= 0 && job.run > 0 && job.processors > 0) log_.jobs.push_back(job);
  }

  void add_header(std::string_view header) {
    const std::size_t colon = header.find(':');
    if (colon == std::string_view::npos || lower(trim(header.substr(0, colon))) != "maxprocs") return;
    const std::vector<std::string> words = split_words(header.substr(colon + 1));
    if (!words.empty()) log_.processors = number(words.front());
  }

  std::int64_t number(const std::string& word) const {
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || *end != '\0' || !(std::abs(value) <= kMaxFieldValue)) {
      fail(fmt::format("'{}' is not a number up to {:.0f}", one_line(word.substr(0, 40)), kMaxFieldValue));
    }
    return std::llround(value);
  }

  Workload finish() {
    auto& jobs = log_.jobs;
    if (log_.processors <= 0) {
      for (const LoggedJob& job : jobs) log_.processors = std::max(log_.processors, job.processors);
    }
    std::erase_if(jobs, [&](const LoggedJob& job) { return job.processors > log_.processors; });
    if (jobs.empty()) throw Error(path_ + ": no job has a run time and fits the machine");
    std::ranges::stable_sort(jobs, {}, &LoggedJob::submitted);
    const std::int64_t first = jobs.front().submitted;
    for (LoggedJob& job : jobs) job.submitted -= first;
    return std::move(log_);
  }

  [[noreturn]] void fail(const std::string& cause) const { throw Error(fmt::format("{}:{}: {}", path_, line_, cause)); }

  std::string path_;
  std::string unfinished_line_;
  char last_byte_ = 0;
  std::size_t bytes_ = 0;
  std::size_t line_ = 1;
  Workload log_;
};

}  // namespace

Workload read_workload(const std::string& path) { return LogReader(path).read(); }

std::vector<Workload> side_by_side(std::vector<Workload> logs) {
  std::int64_t end = INT64_MAX;
  for (const Workload& log : logs) end = std::min(end, log.jobs.back().submitted);
  for (Workload& log : logs) std::erase_if(log.jobs, [&](const LoggedJob& job) { return job.submitted > end; });
  return logs;
}

std::vector<Workload> split_in_time(const Workload& log, std::int64_t sites) {
  std::int64_t stretch = log.jobs.back().submitted / sites + 1;
  if (stretch > kWeek) stretch -= stretch % kWeek;
  std::vector<Workload> parts(static_cast<std::size_t>(sites), {log.processors});
  for (LoggedJob job : log.jobs) {
    const auto part = static_cast<std::size_t>(job.submitted / stretch);
    job.submitted %= stretch;
    if (part < parts.size()) parts[part].jobs.push_back(job);
  }
  return parts;
}

}  // namespace cjs::replay
