#include "stripe/dealer.hpp"

#include <algorithm>
#include <climits>

#include "stripe/crc32c.hpp"

namespace cjs::stripe {

void xor_into(char* __restrict target, const char* __restrict source, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; ++i) target[i] = char(target[i] ^ source[i]);
}

Dealer::Dealer(const Layout& layout, std::size_t server, Upload& upload)
    : layout_(layout), server_(server), upload_(upload), parity_(layout.is_parity(server) ? layout.block_bytes : 0) {}

void Dealer::append(const char* data, std::size_t bytes) {
  layout_.is_parity(server_) ? deal_parity(data, bytes) : deal_data(data, bytes);
  offset_ += bytes;
}

void Dealer::deal_data(const char* data, std::size_t bytes) {
  const std::uint64_t size = layout_.block_bytes;
  const std::uint64_t round = layout_.round_bytes();
  const std::uint64_t end = offset_ + bytes;
  upload_.announce(layout_.share_of(end, server_) - layout_.share_of(offset_, server_));
  std::vector<iovec> pieces;
  for (std::uint64_t start = offset_ / round * round + server_ * size; start < end; start += round) {
    const std::uint64_t from = std::max(start, offset_);
    const std::uint64_t to = std::min(start + size, end);
    if (to <= from) continue;
    pieces.push_back({const_cast<char*>(data + (from - offset_)), to - from});
    open_block_crc_ = crc32c(pieces.back().iov_base, to - from, open_block_crc_);
    if (to == start + size) end_block();
    // Soon enough that the bytes are still in the cache and the pipe does not run dry.
    if (pieces.size() == IOV_MAX || pieces.size() * size >= 256 << 10) upload_.send(pieces);
  }
  upload_.send(pieces);
}

void Dealer::deal_parity(const char* data, std::size_t bytes) {
  const std::uint64_t size = layout_.block_bytes;
  const std::uint64_t round = layout_.round_bytes();
  upload_.announce(((offset_ + bytes) / round - offset_ / round) * size);
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t within = (offset_ + done) % size;
    const std::size_t count = std::min<std::size_t>(size - within, bytes - done);
    xor_into(&parity_[within], data + done, count);
    done += count;
    if ((offset_ + done) % round == 0) send_parity(size);
  }
}

void Dealer::send_parity(std::size_t bytes) {
  open_block_crc_ = crc32c(parity_.data(), bytes);
  end_block();
  std::vector<iovec> block{{parity_.data(), bytes}};
  upload_.send(block);
  std::fill(parity_.begin(), parity_.end(), 0);
}

void Dealer::end_block() {
  put(checksums_.get(), &open_block_crc_, sizeof open_block_crc_, scratch_name);
  open_block_crc_ = 0;
}

void Dealer::finish() {
  const std::uint64_t in_last_round = layout_.share_of(offset_ % layout_.round_bytes(), server_);
  if (!layout_.is_parity(server_)) {
    if (in_last_round % layout_.block_bytes != 0) end_block();
  } else if (in_last_round != 0) {
    upload_.announce(in_last_round);
    send_parity(in_last_round);
  }
  flush(checksums_.get(), scratch_name);
  std::rewind(checksums_.get());
}

std::uint32_t Dealer::next_checksum() {
  std::uint32_t crc = 0;
  if (std::fread(&crc, sizeof crc, 1, checksums_.get()) != 1) fail_errno("cannot read " + scratch_name);
  return crc;
}

}  // namespace cjs::stripe
