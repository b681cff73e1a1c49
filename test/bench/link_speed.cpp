// Moves one file over a link in pieces, while timing quick requests. Driven by link_speed.py.
//
//   link_speed up|down SOURCE TARGET BYTES ADDRESS IDENTITY_FILE KNOWN_HOSTS
//
// Prints the median and the longest wait of a quick request, in milliseconds.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/link.hpp"

namespace {

using namespace cjs;
using namespace std::chrono_literals;

void transfer(Link& link, bool up, const std::string& source, const std::string& target, std::size_t size) {
  const Fd file(up ? open(source.c_str(), O_RDONLY) : open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  std::deque<std::future<Reply>> replies;
  for (std::size_t done = 0; done < size || !replies.empty();) {
    if (!replies.empty() && (done >= size || replies.front().wait_for(0s) == std::future_status::ready)) {
      const Reply reply = replies.front().get();
      replies.pop_front();
      if (reply.status != 0) throw Error(reply.output);
      if (!up) write_all(file.get(), reply.output, target);
      continue;
    }
    const std::size_t bytes = std::min(link.piece_bytes(), size - done);
    if (up) {
      std::string payload(bytes, '\0');
      if (read(file.get(), payload.data(), bytes) != static_cast<ssize_t>(bytes)) throw_errno(source);
      replies.push_back(link.store_piece(target, static_cast<std::int64_t>(done), std::move(payload)));
    } else {
      replies.push_back(link.piece(fmt::format("exec dd if={} bs=65536 skip={} count={} 2>/dev/null", sh_quote(source),
                                               done / 65536, (bytes + 65535) / 65536)));
    }
    done += bytes;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 8) return 2;
  const auto link = make_link({.ssh = argv[5], .identity_file = argv[6], .known_hosts = argv[7]});
  link->connect();
  auto moved = std::async(std::launch::async, [&] {
    transfer(*link, std::string(argv[1]) == "up", argv[2], argv[3], std::stoull(argv[4]));
  });
  std::vector<std::int64_t> waits;
  do {
    const std::int64_t before = steady_milliseconds();
    link->quick(":");
    waits.push_back(steady_milliseconds() - before);
  } while (moved.wait_for(random() % 400 * 1ms) != std::future_status::ready);
  moved.get();
  std::ranges::sort(waits);
  fmt::print("{} {}\n", waits[waits.size() / 2], waits.back());
}
