#include "stage/checksum.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/system.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

// zlib has only the bit-reversed CRC, and Boost's goes a byte at a time, which is slower than the link.
// Entry [n][b] is the remainder of byte b followed by n zero bytes.
struct CrcTables {
  std::uint32_t of[16][256]{};
  constexpr CrcTables() {
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte << 24;
      for (auto& table : of) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc >> 31) * 0x04c11db7U);
        table[byte] = crc;
      }
    }
  }
};
constexpr CrcTables kCrc;

std::uint32_t crc_step(std::uint32_t crc, unsigned char byte) { return (crc << 8) ^ kCrc.of[0][(crc >> 24) ^ byte]; }

std::size_t read_into(int fd, char* buffer, std::size_t count, const std::string& name) {
  std::size_t filled = 0;
  while (filled < count) {
    const ssize_t got = read(fd, buffer + filled, count - filled);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw_errno(name);
    if (got == 0) break;
    filled += static_cast<std::size_t>(got);
  }
  return filled;
}

}  // namespace

void Cksum::add(std::string_view bytes) {
  const auto& t = kCrc.of;
  const auto* b = reinterpret_cast<const unsigned char*>(bytes.data());
  const auto* const end = b + bytes.size();
  std::uint32_t crc = crc_;
  for (; end - b >= 16; b += 16) {
    const std::uint32_t rest = t[11][b[4]] ^ t[10][b[5]] ^ t[9][b[6]] ^ t[8][b[7]] ^ t[7][b[8]] ^ t[6][b[9]] ^
                               t[5][b[10]] ^ t[4][b[11]] ^ t[3][b[12]] ^ t[2][b[13]] ^ t[1][b[14]] ^ t[0][b[15]];
    crc = rest ^ t[15][b[0] ^ (crc >> 24)] ^ t[14][b[1] ^ ((crc >> 16) & 255)] ^ t[13][b[2] ^ ((crc >> 8) & 255)] ^
          t[12][b[3] ^ (crc & 255)];
  }
  for (; b != end; ++b) crc = crc_step(crc, *b);
  crc_ = crc;
  size_ += std::ssize(bytes);
}

std::string Cksum::text() const {
  std::uint32_t crc = crc_;
  for (std::int64_t rest = size_; rest != 0; rest >>= 8) crc = crc_step(crc, static_cast<unsigned char>(rest));
  return fmt::format("{} {}", ~crc, size_);
}

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (!context_ || EVP_DigestInit_ex(context_.get(), sha256, nullptr) != 1) throw Error("OpenSSL has no SHA-256");
}

void Digest::add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  EVP_DigestFinal_ex(context_.get(), sum.data(), nullptr);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (std::size_t i = 0; i < 16; ++i) text += {kDigits[sum[i] >> 4], kDigits[sum[i] & 15]};
  return text;
}

std::string cksum_of(std::string_view bytes) {
  Cksum sum;
  sum.add(bytes);
  return sum.text();
}

std::string digest_of(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
}

std::string read_some(int fd, std::size_t count, const std::string& name) {
  std::string bytes(count, '\0');
  bytes.resize(read_into(fd, bytes.data(), count, name));
  return bytes;
}

void read_blocks(int fd, std::int64_t count, const std::string& name,
                 const std::function<void(std::string_view)>& each) {
  std::string block(std::min<std::int64_t>(count, 256 << 10), '\0');
  while (count > 0) {
    const std::size_t got = read_into(fd, block.data(), std::min(count, std::ssize(block)), name);
    if (got == 0) return;
    each({block.data(), got});
    count -= static_cast<std::int64_t>(got);
  }
}

}  // namespace cjs
