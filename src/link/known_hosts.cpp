#include "link/known_hosts.hpp"

#include <fcntl.h>
#include <libssh/libssh.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

// libssh does the wildcards and the hashed names, and rejects a key that is not one.
bool pattern_names(const std::string& pattern, const KnownKey& key, const std::string& host) {
  ssh_knownhosts_entry* entry = nullptr;
  const std::string line = pattern + " " + key.type + " " + key.base64;
  if (ssh_known_hosts_parse_line(host.c_str(), line.c_str(), &entry) != SSH_OK) return false;
  ssh_knownhosts_entry_free(entry);
  return true;
}

bool patterns_name(const std::string& patterns, const KnownKey& key, const std::string& host) {
  bool named = false;
  for (const std::string& pattern : split(patterns, ',')) {
    const bool negated = pattern.starts_with('!');
    if (!pattern_names(pattern.substr(negated ? 1 : 0), key, host)) continue;
    if (negated) return false;
    named = true;
  }
  return named;
}

}  // namespace

std::vector<KnownKey> known_keys_in(std::string_view text, const std::string& host) {
  std::vector<KnownKey> keys;
  for (const std::string& line : split(text, '\n')) {
    std::vector<std::string> words = split_words(line);
    const bool revoked = !words.empty() && words[0] == "@revoked";
    if (revoked) words.erase(words.begin());
    if (words.size() < 3 || words[0].starts_with('#') || words[0].starts_with('@')) continue;
    const KnownKey key{words[1], words[2], revoked};
    if (patterns_name(words[0], key, lower(host))) keys.push_back(key);
  }
  return keys;
}

std::vector<KnownKey> read_known_keys(const std::vector<std::string>& files, const std::string& host) {
  std::vector<KnownKey> keys;
  for (const std::string& file : files) {
    if (access(file.c_str(), F_OK) != 0) continue;
    for (KnownKey& key : known_keys_in(read_file(file), host)) keys.emplace_back(std::move(key)).file = file;
  }
  return keys;
}

bool has_host_authority(const std::string& file, const std::string& host) {
  if (access(file.c_str(), R_OK) != 0) return false;
  return std::ranges::any_of(split(read_file(file), '\n'), [&](const std::string& line) {
    const std::vector<std::string> words = split_words(line);
    return words.size() >= 4 && words[0] == "@cert-authority" &&
           patterns_name(words[1], {words[2], words[3]}, lower(host));
  });
}

void add_known_key(const KnownKey& key, const std::string& host) {
  mkdir(std::filesystem::path(key.file).parent_path().c_str(), 0700);
  const Fd file(open(key.file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) throw_errno(key.file);
  const std::string before = read_file(key.file);
  const std::string end_of_last = before.empty() || before.ends_with('\n') ? "" : "\n";
  write_all(file.get(), end_of_last + lower(host) + " " + key.type + " " + key.base64 + "\n", key.file);
}

}  // namespace cjs
