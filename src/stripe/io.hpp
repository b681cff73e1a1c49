// Files, errors and time. This folder is also built alone on clusters, so it uses only C++17 and POSIX.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "memory goes into the stripes as it is");

namespace cjs::stripe {

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The other end of a pipe that we write to has been closed, as `head` does.
struct ReaderGone : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws "what: <errno's text>".
[[noreturn]] void fail_errno(const std::string& what);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

File open_file(const std::string& path, const char* mode);
// A file in $TMPDIR that has no name, for what would otherwise make memory grow with the result.
File scratch_file();
inline const std::string scratch_name = "a temporary file in $TMPDIR";

struct Pipe {
  Pipe();
  File reader;
  File writer;
};

// `name` is for messages.
void put(std::FILE* file, const void* data, std::size_t bytes, const std::string& name);
void flush(std::FILE* file, const std::string& name);
void read_at(std::FILE* file, std::uint64_t offset, void* data, std::size_t bytes, const std::string& name);
void write_at(std::FILE* file, std::uint64_t offset, const void* data, std::size_t bytes, const std::string& name);
// Without its newline; nothing at the end of the file. A very long line comes in pieces.
std::optional<std::string> read_line(std::FILE* file);

// The whole text as a decimal number below 10^19.
std::optional<std::uint64_t> parse_count(const std::string& text);
std::string hex(std::uint64_t value, int digits);
inline bool begins(const std::string& text, const std::string& start) { return text.rfind(start, 0) == 0; }
inline bool ends(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}
// An empty text is one empty piece.
std::vector<std::string> pieces_of(const std::string& text, char separator);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

template <class Work>
double timed(Work work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

}  // namespace cjs::stripe
