#include "stripe/io.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace cjs::stripe {
namespace {

File adopt(int fd, const char* mode) {
  File file(fdopen(fd, mode));
  if (!file) fail_errno("cannot open a stream");
  return file;
}

[[noreturn]] void fail_to_write(const std::string& name) {
  if (errno == EPIPE) throw ReaderGone("nothing reads " + name);
  fail_errno("cannot write " + name);
}

}  // namespace

void fail_errno(const std::string& what) { throw Failure(what + ": " + std::strerror(errno)); }

File open_file(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), (std::string(mode) + "e").c_str()));
  if (!file) fail_errno(path);
  return file;
}

File scratch_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = directory + "/cjs-stripe.XXXXXX";
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) fail_errno("cannot make a temporary file in " + directory);
  unlink(path.c_str());
  return adopt(fd, "w+");
}

Pipe::Pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  // Fewer switches between the two sides. Where it is refused, the default size works too.
  fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
  reader = adopt(ends[0], "r");
  writer = adopt(ends[1], "w");
}

void put(std::FILE* file, const void* data, std::size_t bytes, const std::string& name) {
  if (std::fwrite(data, 1, bytes, file) != bytes) fail_to_write(name);
}

void flush(std::FILE* file, const std::string& name) {
  if (std::fflush(file) != 0) fail_to_write(name);
}

void read_at(std::FILE* file, std::uint64_t offset, void* data, std::size_t bytes, const std::string& name) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got = pread(fileno(file), static_cast<char*>(data) + done, bytes - done, off_t(offset + done));
    if (got < 0) fail_errno(name);
    if (got == 0) throw Failure(name + ": the file is cut off");
    done += got;
  }
}

void write_at(std::FILE* file, std::uint64_t offset, const void* data, std::size_t bytes, const std::string& name) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got = pwrite(fileno(file), static_cast<const char*>(data) + done, bytes - done, off_t(offset + done));
    if (got < 0) fail_errno("cannot write " + name);
    done += got;
  }
}

std::optional<std::string> read_line(std::FILE* file) {
  std::string line;
  for (int c; line.size() < 65536 && (c = std::getc(file)) != '\n';) {
    if (c == EOF) return line.empty() ? std::nullopt : std::optional(line);
    line += char(c);
  }
  return line;
}

std::optional<std::uint64_t> parse_count(const std::string& text) {
  if (text.empty() || text.size() > 19 || text.find_first_not_of("0123456789") != std::string::npos) return {};
  return std::stoull(text);
}

std::vector<std::string> pieces_of(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t at = 0; at <= text.size(); at += pieces.back().size() + 1) {
    pieces.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return pieces;
}

std::string hex(std::uint64_t value, int digits) {
  std::string text(digits, '0');
  for (; digits > 0; value >>= 4) text[--digits] = "0123456789abcdef"[value & 15];
  return text;
}

}  // namespace cjs::stripe
