#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace cjs {

// What POSIX cksum computes. Transfers are checked with it because every cluster has it, and it is fast.
class Cksum {
 public:
  void add(std::string_view bytes);
  // "CRC SIZE", as cksum prints it.
  std::string text() const;
  std::int64_t size() const { return size_; }

 private:
  std::uint32_t crc_ = 0;
  std::int64_t size_ = 0;
};

// Names content: the first 128 bits of its SHA-256, in hexadecimal.
class Digest {
 public:
  Digest();
  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string cksum_of(std::string_view bytes);
std::string digest_of(std::string_view bytes);

// Up to `count` bytes from where `fd` stands; fewer only at the end of the file.
std::string read_some(int fd, std::size_t count, const std::string& name);
// The same, a block at a time.
void read_blocks(int fd, std::int64_t count, const std::string& name,
                 const std::function<void(std::string_view)>& each);

}  // namespace cjs
