// The format: a line with the version, then fields ended by NUL that each start with a letter for their kind, then an
// empty field, then the facts as eight bytes each, lowest byte first.
#include "stage/manifest.hpp"

#include <fmt/format.h>

#include "cjs/error.hpp"
#include "stage/checksum.hpp"

namespace cjs {
namespace {

std::string header_of(int format) { return fmt::format("cjs manifest {}\n", format); }

Fact fact_of(char kind, const std::string& path, unsigned mode, const std::string& state) {
  return std::stoull(digest_of(fmt::format("{}{:o} {}//{}", kind, mode, path, state)).substr(0, 16), nullptr, 16);
}

}  // namespace

Fact seen_fact(const std::string& path, unsigned mode, const std::string& sum) { return fact_of('s', path, mode, sum); }

Fact delivered_fact(const std::string& path, unsigned mode, const std::string& digest) {
  return fact_of('d', path, mode, digest);
}

Fact fetched_fact(const std::string& path, const std::string& stamp) { return fact_of('f', path, 0, stamp); }

std::string format_manifest(const Manifest& manifest) {
  std::string text = header_of(manifest.format);
  const auto put = [&](char kind, const std::string& value) { text += kind + value + '\0'; };
  for (const std::string& root : manifest.scope.roots) put('r', root);
  for (const std::string& home : manifest.scope.homes) put('h', home);
  for (const std::string& secret : manifest.scope.secrets) put('s', secret);
  for (const std::string& path : manifest.scope.beside.read) put('b', path);
  for (const std::string& pattern : manifest.scope.beside.write) put('w', pattern);
  put('n', manifest.snapshot);
  for (const StagedFile& file : manifest.stage_out) {
    put('c', file.cluster);
    put('p', file.path);
  }
  text += '\0';
  for (const Fact fact : manifest.facts) {
    for (int shift = 0; shift < 64; shift += 8) text += static_cast<char>(fact >> shift);
  }
  return text;
}

Manifest parse_manifest(std::string_view text) {
  Manifest manifest;
  if (text.empty()) return manifest;
  const Error damaged("the list of a job's inputs is damaged, or from a newer cjs");
  if (text.starts_with(header_of(1))) manifest.format = 1;
  if (!text.starts_with(header_of(manifest.format))) throw Error(damaged);
  text.remove_prefix(header_of(manifest.format).size());
  while (!text.starts_with('\0')) {
    const auto end = text.find('\0');
    if (end == std::string_view::npos) throw Error(damaged);
    const std::string value(text.substr(1, end - 1));
    if (text[0] == 'r') manifest.scope.roots.push_back(value);
    if (text[0] == 'h') manifest.scope.homes.push_back(value);
    if (text[0] == 's') manifest.scope.secrets.push_back(value);
    if (text[0] == 'b') manifest.scope.beside.read.push_back(value);
    if (text[0] == 'w') manifest.scope.beside.write.push_back(value);
    if (text[0] == 'n') manifest.snapshot = value;
    if (text[0] == 'c') manifest.stage_out.push_back({.cluster = value});
    if (text[0] == 'p' && !manifest.stage_out.empty()) manifest.stage_out.back().path = value;
    text.remove_prefix(end + 1);
  }
  for (text.remove_prefix(1); text.size() >= 8; text.remove_prefix(8)) {
    Fact fact = 0;
    for (int byte = 0; byte < 8; ++byte) fact |= Fact{static_cast<unsigned char>(text[byte])} << (8 * byte);
    manifest.facts.insert(fact);
  }
  if (!text.empty()) throw Error(damaged);
  return manifest;
}

}  // namespace cjs
