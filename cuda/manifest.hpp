// NAME.manifest, the text that says what the stripes hold. docs/matrix-sum.md of cjs gives the format. There is a
// checksum for every block, so they are passed through one by one and never held in memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io.hpp"
#include "matrix.hpp"

namespace matsum {

constexpr std::uint64_t max_block_bytes = 16 << 20;
constexpr std::size_t max_servers = 64;

struct Manifest {
  std::string run;  // 16 hex digits that tell this result from another of the same name
  Matrix matrix;
  std::uint64_t block_bytes = 0;
  std::vector<std::string> servers;

  std::uint64_t blocks() const { return (matrix.bytes() + block_bytes - 1) / block_bytes; }
  std::uint64_t bytes_on(std::size_t server) const;
};

void write_manifest(std::FILE* out, const Manifest& manifest,
                    const std::function<std::uint32_t(std::uint64_t block)>& checksum);

// Reads and checks all of it, and leaves the file at the first checksum. Throws Failure with the line and the cause.
Manifest read_manifest(std::FILE* in);
std::uint32_t next_checksum(std::FILE* in);

}  // namespace matsum
