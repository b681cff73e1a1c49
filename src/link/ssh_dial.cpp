#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "link/ssh_session.hpp"

namespace cjs {
namespace {

constexpr std::chrono::milliseconds kDialStep{100};

// Counts steps, not time, so that a user at a prompt is not hurried.
template <class Step>
bool comes_within(std::chrono::milliseconds limit, const LoginAttempt& attempt, Step step) {
  for (auto left = limit / kDialStep; left > 0; --left) {
    if (attempt.stop.stop_requested()) throw LinkError("the link is closed");
    if (step()) return true;
  }
  return false;
}

// Returns 0 or an errno.
int connect_within(const Fd& line, const addrinfo& address, const LoginAttempt& attempt) {
  if (connect(line.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  int error = 0;
  const auto is_settled = [&] {
    wait_here({kDialStep, {line.get()}, line.get()});
    socklen_t size = sizeof error;
    getsockopt(line.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    sockaddr_storage peer{};
    size = sizeof peer;
    return error != 0 || getpeername(line.get(), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
  };
  const auto limit = std::chrono::milliseconds(attempt.patience) / 4;
  return comes_within(limit, attempt, is_settled) ? error : ETIMEDOUT;
}

Fd dial_directly(const std::string& host, const std::string& port, const LoginAttempt& attempt) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &first)) {
    throw LinkError("cannot find the host " + host + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, SshDeleter<freeaddrinfo>> addresses(first);
  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    Fd line(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    error = line ? connect_within(line, *address, attempt) : errno;
    if (error != 0) continue;
    const int yes = 1;
    setsockopt(line.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    return line;
  }
  throw LinkError("cannot connect to " + host + " port " + port + ": " + std::generic_category().message(error));
}

}  // namespace

SshLine dial_ssh(const SshSettings& settings, const LoginAttempt& attempt) {
  if (settings.proxy_command.empty()) return {nullptr, dial_directly(settings.host, settings.port, attempt)};

  // A jump host's own questions come before the first byte from the server behind it.
  auto proxy = std::make_unique<Child>(std::vector<std::string>{"/bin/sh", "-c", settings.proxy_command}, attempt);
  try {
    if (!comes_within(attempt.patience, attempt, [&] { return proxy->await_output(kDialStep); })) {
      throw LinkError("no answer");
    }
    char byte = 0;
    if (recv(proxy->socket(), &byte, 1, MSG_PEEK) != 1) {
      proxy->ends_within(Child::kLastWordsTime);
      proxy->throw_ended();
    }
  } catch (const LoginRefused& error) {
    throw LoginRefused(std::string("at the jump host, ") + error.what());
  } catch (const LinkError& error) {
    throw LinkError(std::string("at the jump host, ") + error.what());
  }
  proxy->stop_asking();
  Fd line(fcntl(proxy->socket(), F_DUPFD_CLOEXEC, 0));
  return {std::move(proxy), std::move(line)};
}

}  // namespace cjs
