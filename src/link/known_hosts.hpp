// known_hosts, as OpenSSH reads it. libssh's own reader gives up at a tab, a CRLF or a bad line, and so would take a
// changed key for an unknown one; it also skips "@revoked".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cjs {

struct KnownKey {
  std::string type;
  std::string base64;
  bool revoked = false;
  std::string file;
};

// The keys that a file's text lists for `host`, which is a name or "[name]:port".
std::vector<KnownKey> known_keys_in(std::string_view text, const std::string& host);
// A file that does not exist lists none.
std::vector<KnownKey> read_known_keys(const std::vector<std::string>& files, const std::string& host);
// Whether the file names an authority whose certificates vouch for `host`.
bool has_host_authority(const std::string& file, const std::string& host);
void add_known_key(const KnownKey& key, const std::string& host);

}  // namespace cjs
