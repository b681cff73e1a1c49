// NAME.manifest, the text that says what the stripes hold. docs/stripes.md of cjs gives the format. There is a checksum
// for every block, so they are passed through one by one and never held in memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stripe/array.hpp"
#include "stripe/io.hpp"

namespace cjs::stripe {

constexpr std::uint64_t max_block_bytes = 16 << 20;
constexpr std::size_t max_servers = 64;
inline const std::string manifest_start = "cjs-stripe ";

// A round is one block on each server. With parity, the last server's is the exclusive or of the others'.
struct Layout {
  std::uint64_t block_bytes = 0;
  std::vector<std::string> servers;
  bool parity = false;

  std::size_t data_servers() const { return servers.size() - (parity ? 1 : 0); }
  bool is_parity(std::size_t server) const { return server == data_servers(); }
  std::uint64_t round_bytes() const { return block_bytes * data_servers(); }
  // How much of a result of this size the server holds.
  std::uint64_t share_of(std::uint64_t bytes, std::size_t server) const;
};

struct Manifest : Layout {
  std::string run;           // 16 hex digits that tell this result from another of the same name
  std::uint64_t stored = 0;  // seconds since the epoch; 0: not known
  std::uint64_t bytes = 0;
  std::optional<Array> array;  // if the bytes are its elements, row-major and little-endian

  std::uint64_t rounds() const { return (bytes + round_bytes() - 1) / round_bytes(); }
  // Those of parity among them.
  std::uint64_t blocks() const { return (bytes + block_bytes - 1) / block_bytes + (parity ? rounds() : 0); }
  std::uint64_t bytes_on(std::size_t server) const { return share_of(bytes, server); }
  // 0: the last round does not reach this server.
  std::uint64_t block_length(std::uint64_t round, std::size_t server) const;
  std::string contents() const { return array ? array->text() : std::to_string(bytes) + " bytes"; }
};

std::string new_run_id();
bool is_run_id(const std::string& text);

// `checksum` is asked for each block, round by round.
void write_manifest(std::FILE* out, const Manifest& manifest,
                    const std::function<std::uint32_t(std::size_t server)>& checksum);

// Reads and checks all of it, and leaves the file at the first checksum. Throws Failure with the line and the cause.
Manifest read_manifest(std::FILE* in);
// The same for only the lines before the checksums.
Manifest read_manifest_head(std::FILE* in);
std::uint32_t next_checksum(std::FILE* in);

}  // namespace cjs::stripe
