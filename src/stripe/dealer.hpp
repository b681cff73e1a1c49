// Takes one server's blocks out of a result as it passes, or works out its parity, and keeps their checksums.
#pragma once

#include "stripe/manifest.hpp"
#include "stripe/upload.hpp"

namespace cjs::stripe {

void xor_into(char* __restrict target, const char* __restrict source, std::size_t bytes);

class Dealer {
 public:
  Dealer(const Layout& layout, std::size_t server, Upload& upload);

  // The next bytes of the result. Blocks may span two calls.
  void append(const char* data, std::size_t bytes);
  void finish();
  // After finish(), of each of its blocks in turn.
  std::uint32_t next_checksum();

 private:
  void deal_data(const char* data, std::size_t bytes);
  void deal_parity(const char* data, std::size_t bytes);
  void send_parity(std::size_t bytes);
  void end_block();

  const Layout& layout_;
  const std::size_t server_;
  Upload& upload_;
  std::uint64_t offset_ = 0;
  std::vector<char> parity_;
  File checksums_ = scratch_file();
  std::uint32_t open_block_crc_ = 0;
};

}  // namespace cjs::stripe
