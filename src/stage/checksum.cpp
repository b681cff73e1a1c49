#include "stage/checksum.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/system.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

// Reverses the order of the bits in each byte.
std::uint64_t mirrored_bytes(std::uint64_t word) {
  word = (word >> 1 & 0x5555555555555555) | (word & 0x5555555555555555) << 1;
  word = (word >> 2 & 0x3333333333333333) | (word & 0x3333333333333333) << 2;
  return (word >> 4 & 0x0f0f0f0f0f0f0f0f) | (word & 0x0f0f0f0f0f0f0f0f) << 4;
}

std::uint32_t mirrored(std::uint32_t word) { return __builtin_bswap32(mirrored_bytes(word)); }

// zlib's CRC is the mirror image of cksum's, and inverts the remainder on the way in and out.
std::uint32_t crc_after(std::uint32_t remainder, std::string_view bytes) {
  std::uint32_t crc = ~mirrored(remainder);
  std::array<std::uint64_t, 512> block{};
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), sizeof block);
    std::memcpy(block.data(), bytes.data(), size);
    for (std::uint64_t& word : block) word = mirrored_bytes(word);
    crc = crc32(crc, reinterpret_cast<const Bytef*>(block.data()), size);
    bytes.remove_prefix(size);
  }
  return mirrored(~crc);
}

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
  crc_ = crc_after(crc_, bytes);
  size_ += std::ssize(bytes);
}

std::string Cksum::text() const {
  std::string length;
  for (std::int64_t rest = size_; rest != 0; rest >>= 8) length += static_cast<char>(rest);
  return fmt::format("{} {}", ~crc_after(crc_, length), size_);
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

void SumMaker::add(std::string_view bytes) {
  digest_.add(bytes);
  cksum_.add(bytes);
}

Sums SumMaker::finish() { return {fmt::format("{}-{}", cksum_.size(), digest_.finish()), cksum_.text()}; }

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

std::string cksum_at(const std::string& path, std::int64_t count, std::int64_t offset) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || lseek(file.get(), offset, SEEK_SET) < 0) {
    return "";
  }
  Cksum sum;
  read_blocks(file.get(), count, path, [&](std::string_view block) { sum.add(block); });
  return sum.text();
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

bool is_all_zero(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == '\0' && bytes.substr(1) == bytes.substr(0, bytes.size() - 1));
}

void write_with_holes(int fd, std::string_view bytes, const std::string& name) {
  constexpr std::size_t kHoleBytes = 64 << 10;
  const auto is_hole_at = [&](std::size_t at) {
    return at + kHoleBytes <= bytes.size() && is_all_zero(bytes.substr(at, kHoleBytes));
  };
  while (!bytes.empty()) {
    const bool is_hole = is_hole_at(0);
    std::size_t count = kHoleBytes;
    while (count < bytes.size() && is_hole_at(count) == is_hole) count += kHoleBytes;
    count = std::min(count, bytes.size());
    if (!is_hole) write_all(fd, bytes.substr(0, count), name);
    if (is_hole && ftruncate(fd, lseek(fd, static_cast<off_t>(count), SEEK_CUR)) != 0) throw_errno(name);
    bytes.remove_prefix(count);
  }
}

}  // namespace cjs
