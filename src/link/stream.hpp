// A byte stream to a shell: a child process or an SSH channel.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "link/link.hpp"
#include "link/loop.hpp"

namespace cjs {

// Trying again as things are would not help, and might get the account locked.
class LoginRefused : public LinkError {
 public:
  using LinkError::LinkError;
};

struct LoginAttempt {
  Login login;
  std::string agent_socket;
  Prompter prompter;  // empty if no one is there to ask
  std::stop_token stop;
  std::chrono::seconds patience{};  // how long the far end may be silent
};

// Used by one thread at a time. Once logged in, no call blocks. Calls throw LinkError once the stream has ended.
class Stream {
 public:
  virtual ~Stream() = default;

  // Takes as much as there is room for.
  virtual std::size_t write(std::string_view bytes) = 0;
  // What has arrived, valid until the next call.
  virtual std::string_view read() = 0;
  // Until there may be more to read or, if `writing`, room to write.
  virtual Wait next_wait(std::chrono::milliseconds limit, bool writing) const = 0;
  // Closes it. To be repeated until it returns true; destroying it sooner may block.
  virtual bool hang_up() = 0;

  // The attempt's prompter must not be used after this.
  virtual void logged_in() {}
  // Asks for a sign of life that does not depend on the agent, and says whether one came since the last call.
  virtual void ping() {}
  virtual bool heard() = 0;
};

std::unique_ptr<Stream> open_process_stream(const LoginAttempt& attempt);
// With libssh, or with OpenSSH where only that can log in as the user has configured it.
std::unique_ptr<Stream> open_ssh_stream(const LoginAttempt& attempt);

}  // namespace cjs
