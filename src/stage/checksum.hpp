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

// What a file was found to hold.
struct Sums {
  std::string name;  // as a parcel: "SIZE-DIGEST"
  std::string cksum;
};

class SumMaker {
 public:
  void add(std::string_view bytes);
  std::int64_t size() const { return cksum_.size(); }
  Sums finish();

 private:
  Digest digest_;
  Cksum cksum_;
};

std::string cksum_of(std::string_view bytes);
std::string digest_of(std::string_view bytes);

// Of the first `count` bytes from `offset`. Empty if it is no regular file, or cannot be read.
std::string cksum_at(const std::string& path, std::int64_t count, std::int64_t offset = 0);

// Up to `count` bytes from where `fd` stands; fewer only at the end of the file.
std::string read_some(int fd, std::size_t count, const std::string& name);
// The same, a block at a time.
void read_blocks(int fd, std::int64_t count, const std::string& name,
                 const std::function<void(std::string_view)>& each);

bool is_all_zero(std::string_view bytes);
// At the end of a file, which `fd` stands at. Whole blocks of zeros become holes.
void write_with_holes(int fd, std::string_view bytes, const std::string& name);

}  // namespace cjs
