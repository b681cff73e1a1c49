#include "stage/checksum.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/system.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

// ISA-L inverts the remainder on the way in and out; cksum starts from zero.
std::uint32_t crc_after(std::uint32_t remainder, std::string_view bytes) {
  return ~crc32_ieee(~remainder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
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
