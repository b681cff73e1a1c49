#include "browse/usage.hpp"

#include <map>

#include "base/text.hpp"
#include "browse/scripts.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

std::string run_in_spool(const Endpoint& endpoint, const std::string& function, const std::string& argument,
                         const std::string& what) {
  return output_of(endpoint.link->run(browse_script({function, endpoint.spool, argument}), std::chrono::hours(1)),
                   what);
}

}  // namespace

std::vector<SpoolPart> measure_spool(const Endpoint& endpoint) {
  using enum Holding::Kind;
  const std::map<std::string, Holding::Kind> kinds{{"cache", cache},   {"moving", cache}, {"cache/d-", data_sets},
                                                   {"copies/", jobs},  {"flows", flows},  {"pipelines", pipelines},
                                                   {"stayed/", stayed}};
  constexpr std::int64_t kMostKilobytes = std::int64_t{1} << 42;
  std::vector<SpoolPart> parts;
  for (const std::string& line :
       split(run_in_spool(endpoint, "browse_usage", endpoint.config->name, "cannot measure the spool"), '\n')) {
    // A file's name may hold a newline, and so make any line.
    const std::vector<std::string> words = split_words(line);
    if (words.size() != 3) continue;
    const std::int64_t kilobytes = parse_integer(words[0]).value_or(-1);
    const std::int64_t inodes = parse_integer(words[1]).value_or(-1);
    const std::size_t name = kinds.contains(words[2]) ? words[2].size() : words[2].find('/') + 1;
    const auto kind = kinds.find(words[2].substr(0, name));
    const bool is_sane = std::min(kilobytes, inodes) >= 0 && std::max(kilobytes, inodes) <= kMostKilobytes;
    // Beside the copies are a few hidden directories that are always there.
    if (kind == kinds.end() || !is_sane || words[2].substr(name).starts_with('.')) continue;
    parts.push_back({kind->second, words[2].substr(name), kilobytes * 1024, inodes});
  }
  return parts;
}

void remove_stayed(const Endpoint& endpoint, const std::string& copy) {
  run_in_spool(endpoint, "browse_remove", "stayed/" + copy, "cannot remove stayed/" + copy);
}

}  // namespace cjs
