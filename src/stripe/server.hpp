// A storage server is a directory that a POSIX shell can reach, on this machine or through the system's ssh.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "stripe/io.hpp"

namespace cjs::stripe {

struct Address {
  std::string host;  // [user@]host; empty: this machine
  std::string port;
  std::string directory;  // starts with "/" or "./"
};

// A directory, ssh://[user@]host[:port]/path, or ssh://host/~/path for a path under the home directory.
Address parse_address(const std::string& text);
// Refuses a name that is not safe as the start of a file's name.
void check_result_name(const std::string& name);

// One login to a server, running a script of ours. The script starts in the server's directory, with $name set; it
// answers with `say`, answers and waits with `step`, and gives up with `die`. Users' text reaches it only through
// `read`, never as shell code.
class Server {
 public:
  // Returns at once, so that the logins to several servers overlap.
  Server(std::size_t index, const std::string& address, const std::string& script);
  Server(const Server&) = delete;
  ~Server();

  void enter(const std::string& name);
  void tell(const std::string& line);
  void send(const void* data, std::size_t bytes);
  // Skips to the next line that the script wrote with `say`, and returns its text.
  std::string answer();
  // Lets the script go on from a `step`, and waits for its next answer.
  void step();
  // Waits for the script to end well.
  void finish();
  // For when the shell has stopped listening or answering: throws with what it gave as the reason.
  [[noreturn]] void fail();

  int input() const { return fileno(input_.get()); }
  std::FILE* output() const { return output_.get(); }

  static inline const std::string marker = "cjs-stripe: ";
  const std::string label;  // "server 1 (ssh://host/path)"
  const Address address;

 private:
  int end();

  File input_;
  File output_;
  File errors_ = scratch_file();
  pid_t process_ = -1;
  int status_ = 0;
};

// Starts a program that is looked for on PATH, with these as its first streams. It does not ignore SIGPIPE, as we do.
pid_t spawn(std::vector<std::string> words, std::initializer_list<std::FILE*> streams);

std::string server_label(std::size_t index, const std::string& address);

}  // namespace cjs::stripe
