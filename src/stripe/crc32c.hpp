#pragma once

#include <cstddef>
#include <cstdint>

namespace cjs::stripe {

// CRC-32C (Castagnoli) of the bytes, going on from `crc`, that of the bytes before them.
std::uint32_t crc32c(const void* data, std::size_t bytes, std::uint32_t crc = 0);
// The same, on any processor.
std::uint32_t crc32c_by_table(const void* data, std::size_t bytes, std::uint32_t crc);

}  // namespace cjs::stripe
