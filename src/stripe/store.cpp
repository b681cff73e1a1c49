#include "stripe/store.hpp"

#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "stripe/striper.hpp"

namespace cjs::stripe {
namespace {

class Pump {
 public:
  // A buffer holds a round if it can, so that all servers have work at once.
  Pump(const std::string& name, const Layout& layout)
      : buffer_bytes_(std::clamp<std::uint64_t>(layout.round_bytes(), 8 << 20, 64 << 20)),
        memory_(new char[buffers * buffer_bytes_]),
        striper(name, layout) {}

  void run(std::FILE* in, const std::string& in_name) {
    for (std::size_t turn = 0; std::feof(in) == 0; ++turn) {
      striper.wait(buffers - 1);
      char* buffer = &memory_[turn % buffers * buffer_bytes_];
      const std::size_t bytes = std::fread(buffer, 1, buffer_bytes_, in);
      if (std::ferror(in) != 0) fail_errno(in_name);
      striper.send(buffer, bytes);
    }
  }

 private:
  static constexpr std::size_t buffers = 4;
  std::size_t buffer_bytes_;
  std::unique_ptr<char[]> memory_;

 public:
  Striper striper;  // after the memory, which it reads until it is destroyed
};

class Producer {
 public:
  explicit Producer(const std::vector<std::string>& command) {
    Pipe pipe;
    try {
      process_ = spawn(command, {stdin, pipe.writer.get()});
    } catch (const Failure& failure) {
      throw CommandFailed(failure.what(), 127);
    }
    output = std::move(pipe.reader);
  }
  Producer(const Producer&) = delete;
  // What it makes has nowhere to go.
  ~Producer() {
    if (process_ < 0) return;
    kill(process_, SIGTERM);
    wait();
  }

  // Its status, as a shell gives it.
  int wait() {
    output.reset();
    int status = 0;
    if (waitpid(std::exchange(process_, -1), &status, 0) < 0) return 1;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  File output;

 private:
  pid_t process_ = -1;
};

}  // namespace

Manifest store_file(const std::string& name, const Layout& layout, const std::string& path) {
  const File opened = path == "-" ? nullptr : open_file(path, "r");
  std::FILE* in = opened ? opened.get() : stdin;
  const std::string in_name = opened ? path : "standard input";
  struct stat status {};
  if (fstat(fileno(in), &status) != 0) fail_errno(in_name);
  if (S_ISDIR(status.st_mode)) throw Failure(in_name + " is a directory; store it with `put NAME -- tar -c DIRECTORY`");
  Pump pump(name, layout);
  pump.run(in, in_name);
  // That is what a program leaves that was not found, or failed at once.
  if (pump.striper.manifest().bytes == 0 && !S_ISREG(status.st_mode)) {
    throw Failure(in_name + " was empty, so " + name + " is left as it was");
  }
  pump.striper.commit();
  return pump.striper.manifest();
}

Manifest store_output(const std::string& name, const Layout& layout, const std::vector<std::string>& command) {
  Pump pump(name, layout);
  Producer producer(command);
  pump.run(producer.output.get(), "the output of " + command[0]);
  if (const int status = producer.wait(); status != 0) {
    throw CommandFailed(
        command[0] + " ended with status " + std::to_string(status) + ", so " + name + " is left as it was", status);
  }
  pump.striper.commit();
  return pump.striper.manifest();
}

}  // namespace cjs::stripe
