// One server's part of a result that is being written.
//
// The stripe and the manifest arrive under temporary names. Then, with NAME.lock held, every server swaps its stripe
// in and keeps the earlier one as NAME.RUN.stripe.old; every server renames its manifest, server 0 last; and only then
// are the earlier stripes removed. A reader goes by the earlier run while a server still has its manifest, and
// prefers a stripe with that RUN in its name, so it finds one whole result wherever this is cut short.
#pragma once

#include <sys/uio.h>

#include <deque>
#include <thread>
#include <vector>

#include "stripe/server.hpp"

namespace cjs::stripe {

class Upload {
 public:
  struct Terms {
    std::string name;
    std::string attempt;        // a run id for the temporary names, the same on all servers
    bool keeps_stripe = false;  // only the manifest is replaced
    // If given, the run that the server's manifest must still name when it is replaced; empty for none.
    std::optional<std::string> replaces = std::nullopt;
  };

  Upload(std::size_t index, const std::string& address);
  ~Upload();

  void begin(const Terms& terms);
  // A shell cannot find the end of binary data, so it is told how much the next calls of send() bring.
  void announce(std::uint64_t bytes);
  // Empties `pieces`.
  void send(std::vector<iovec>& pieces);
  // Makes the result of all its servers' uploads. The file is at the end of the manifest's text.
  static void commit(std::deque<Upload>& uploads, std::FILE* manifest);

  // The server's own time: for a directory that spent in write() and flushing, over SSH the CPU time of the processes
  // that write, and flushing.
  double write_seconds() const { return write_seconds_; }

 private:
  void await_announced();
  void write_locally(File pipe, File file);
  void end_local_writer();
  void make_durable();
  void send_manifest(std::FILE* text, std::uint64_t bytes);

  Server server_;
  std::uint64_t announced_bytes_ = 0;
  bool reads_ahead_ = false;
  bool owes_answer_ = false;
  double write_seconds_ = 0;

  File local_pipe_;
  std::thread local_writer_;
  int local_error_ = 0;
};

}  // namespace cjs::stripe
