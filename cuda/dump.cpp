#include "dump.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "kernels.hpp"
#include "stripe/io.hpp"

namespace matsum {

Dump::Dump(std::string directory, const Plan& plan, Device& device)
    : directory_(std::move(directory)), plan_(plan), device_(device) {
  if (mkdir(directory_.c_str(), 0777) != 0 && errno != EEXIST) fail_errno("cannot make " + directory_);
  for (const char* when : {"before", "after"}) {
    std::uint32_t client = 0;
    for (; client < device_.clients(); ++client) open_file(path(client, when), "w");
    // What an earlier dump of more clients left would pass for part of this one.
    while (std::remove(path(client, when).c_str()) == 0) ++client;
  }
}

std::string Dump::path(std::uint32_t client, const char* when) const {
  return directory_ + "/client" + std::to_string(client) + "." + when;
}

void Dump::add(unsigned slot, const Window& window) {
  const std::size_t size = plan_.type.size;
  const std::uint32_t clients = device_.clients();
  const char* c = device_.buffers(slot).c;
  const char* tiles = plan_.tile == 0 ? nullptr : device_.tiles(slot);
  for (std::uint32_t client = 0; client < clients; ++client) {
    const File before = open_file(path(client, "before"), "a");
    const File after = open_file(path(client, "after"), "a");
    const Share share(window.elements(), client, clients);
    put(after.get(), c + share.begin * size, (share.end - share.begin) * size, directory_);
    if (plan_.tile == 0) {
      put(before.get(), c + share.begin * size, (share.end - share.begin) * size, directory_);
    } else {
      const Tiling tiling(window.rows, window.columns, plan_.tile);
      for (std::uint32_t number = client; number < tiling.count; number += clients) {
        const Tile tile = tiling.tile(number);
        put(before.get(), tiles + tile.in_tiles * size, size * tile.rows * tile.columns, directory_);
      }
    }
    flush(before.get(), directory_);
    flush(after.get(), directory_);
  }
}

}  // namespace matsum
