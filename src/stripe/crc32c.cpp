#include "stripe/crc32c.hpp"

#include <array>
#include <cstring>

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace cjs::stripe {
namespace {

// [k][byte] is the remainder of that byte followed by k zero bytes.
using CrcTables = std::array<std::array<std::uint32_t, 256>, 8>;

CrcTables make_crc_tables() {
  CrcTables tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
      table[byte] = crc;
    }
  }
  return tables;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) std::uint32_t crc_of_words(const char* data, std::size_t words, std::uint32_t crc) {
  std::uint64_t state = ~crc;
  for (std::uint64_t word; words > 0; --words, data += 8) {
    std::memcpy(&word, data, 8);
    state = _mm_crc32_u64(state, word);
  }
  return ~std::uint32_t(state);
}
#endif

}  // namespace

std::uint32_t crc32c_by_table(const void* data, std::size_t bytes, std::uint32_t crc) {
  static const CrcTables tables = make_crc_tables();
  const auto* next = static_cast<const unsigned char*>(data);
  crc = ~crc;
  for (std::uint64_t word; bytes >= 8; bytes -= 8, next += 8) {
    std::memcpy(&word, next, 8);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][word >> 8 * i & 255];
  }
  for (; bytes > 0; --bytes) crc = crc >> 8 ^ tables[0][(crc ^ *next++) & 255];
  return ~crc;
}

std::uint32_t crc32c(const void* data, std::size_t bytes, std::uint32_t crc) {
  const auto* next = static_cast<const char*>(data);
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) {
    return crc32c_by_table(next + bytes / 8 * 8, bytes % 8, crc_of_words(next, bytes / 8, crc));
  }
#endif
  return crc32c_by_table(next, bytes, crc);
}

}  // namespace cjs::stripe
