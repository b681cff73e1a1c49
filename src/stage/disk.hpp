// Writing files on this machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cjs {

// Files or directories.
void flush_to_disk(const std::vector<std::string>& paths);
// Adds the content of the file `from`, after its first `skipped` bytes, to the end of the file `to`.
void append_file(const std::string& from, const std::string& to, std::int64_t skipped = 0);
// Of a file from `offset`. Empty if it cannot be read.
std::string digest_at(const std::string& path, std::int64_t offset = 0);

}  // namespace cjs
