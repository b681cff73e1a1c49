// One server's part of a result that is being written.
//
// The stripe and the manifest arrive under temporary names. Then, with NAME.lock held, every server swaps its stripe
// in and keeps the earlier one as NAME.RUN.stripe.old; every server renames its manifest, server 0 last; and only then
// are the earlier stripes removed. A reader goes by server 0's manifest and prefers a stripe with that RUN in its name,
// so it finds one whole result wherever this is cut short.
#pragma once

#include <sys/uio.h>

#include <thread>
#include <vector>

#include "manifest.hpp"
#include "server.hpp"

namespace matsum {

class Stripe {
 public:
  Stripe(const Manifest& manifest, std::size_t index);
  ~Stripe();

  // The steps, in order.
  void begin(const std::string& name);
  // Sends this server's blocks out of bytes [offset, offset + bytes) of the matrix. Blocks may span two calls.
  void append(std::uint64_t offset, const char* data, std::size_t bytes);
  void make_durable();
  std::uint32_t next_checksum();
  void send_manifest(std::FILE* text);
  void swap_in();
  void commit();
  void drop_earlier();

  // The server's own time: for a directory that spent in write() and flushing, over SSH the CPU time of the process
  // that writes, and flushing.
  double write_seconds() const { return write_seconds_; }

 private:
  bool is_local() const { return server_.address.host.empty(); }
  void step();
  void send(std::vector<iovec>& pieces);
  void write_locally(File pipe, File file);
  void end_local_writer();

  const Manifest& manifest_;
  const std::size_t index_;
  Server server_;
  File checksums_ = scratch_file();
  std::uint32_t open_block_crc_ = 0;
  double write_seconds_ = 0;

  File local_pipe_;
  std::thread local_writer_;
  int local_error_ = 0;
};

}  // namespace matsum
