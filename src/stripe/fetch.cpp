#include "stripe/fetch.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace cjs::stripe {
namespace {

void copy_out(Reader& reader, std::FILE* out, const std::string& out_name) {
  const auto write = [&](std::string_view bytes) { put(out, bytes.data(), bytes.size(), out_name); };
  const Manifest& manifest = reader.manifest();
  if (manifest.array) write(npy_header(*manifest.array));
  while (reader.next_round()) {
    for (std::size_t server = 0; server < manifest.data_servers(); ++server) write(reader.block(server));
  }
  flush(out, out_name);
}

std::string through_links(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

}  // namespace

void fetch(Reader& reader, const std::string& path) {
  if (path.empty()) {
    if (reader.manifest().array && isatty(STDOUT_FILENO) != 0) {
      throw Failure("a .npy file is not for a terminal: give -o FILE, or redirect it");
    }
    return copy_out(reader, stdout, "the output");
  }
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  // A device or a pipe must be written to, not replaced.
  if (exists && !S_ISREG(status.st_mode)) return copy_out(reader, open_file(path, "w").get(), path);
  const std::string target = through_links(path);
  const std::string part = target + "." + new_run_id() + ".part";
  const File file(std::fopen(part.c_str(), "wxe"));
  if (!file) fail_errno(path);
  try {
    if (exists) fchmod(fileno(file.get()), status.st_mode & 0777);
    copy_out(reader, file.get(), path);
    if (fsync(fileno(file.get())) != 0 || std::rename(part.c_str(), target.c_str()) != 0) fail_errno(path);
  } catch (...) {
    std::remove(part.c_str());
    throw;
  }
}

}  // namespace cjs::stripe
