#include "stage/listing.hpp"

#include <array>
#include <charconv>
#include <optional>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

bool is_plain_path(std::string_view path) {
  const std::string padded = std::string(path.substr(path.starts_with('.') ? 1 : 0)) + "/";
  return padded.starts_with('/') && !contains(padded, "//") && !contains(padded, "/./") && !contains(padded, "/../") &&
         path.find('\0') == std::string_view::npos;
}

// "HEXMODE SIZE MTIME.NANOS STAMP PATH"
std::optional<RemoteFile> parse_record(std::string_view record) {
  std::array<std::string_view, 4> words;
  std::string_view rest = record;
  for (std::string_view& word : words) {
    const auto blank = rest.find(' ');
    if (blank == std::string_view::npos) return std::nullopt;
    word = rest.substr(0, blank);
    rest.remove_prefix(blank + 1);
  }
  RemoteFile file{.path = std::string(rest), .stamp = std::string(record.substr(0, record.size() - rest.size() - 1))};
  const auto size = parse_integer(words[1]);
  const auto modified = parse_integer(words[2].substr(0, words[2].find('.')));
  const auto nanoseconds = parse_integer(words[2].substr(words[2].find('.') + 1));
  if (std::from_chars(words[0].begin(), words[0].end(), file.mode, 16).ptr != words[0].end() || !size || *size < 0 ||
      !modified || !nanoseconds || *nanoseconds < 0 || *nanoseconds > 999'999'999 || !is_plain_path(rest)) {
    return std::nullopt;
  }
  file.size = *size;
  file.modified = *modified;
  file.modified_nanoseconds = *nanoseconds;
  return file;
}

}  // namespace

std::vector<ListingSection> parse_listing(std::string_view text) {
  std::vector<ListingSection> sections(1);
  while (!text.empty()) {
    const auto end = text.find("//\n");
    const std::string_view record = text.substr(0, end);
    const bool ended = end != std::string_view::npos;
    if (ended && record == "failed") {
      sections.back().complete = false;
    } else if (ended && !contains(record, " ")) {
      sections.push_back({.word = std::string(record)});
    } else if (auto file = parse_record(record); file && ended) {
      sections.back().files.push_back(std::move(*file));
    } else {
      throw Error("cannot list the job's files: " + one_line(record.substr(0, 300)));
    }
    text.remove_prefix(end + 3);
  }
  return sections;
}

}  // namespace cjs
