#include "link/ssh_agent.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

namespace cjs {

Fd connect_to_ssh_agent(const std::string& socket_path, std::chrono::seconds limit) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_path.empty() || socket_path.size() >= sizeof address.sun_path) return {};
  socket_path.copy(address.sun_path, socket_path.size());
  Fd agent(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (limit.count() == 0 ? SOCK_NONBLOCK : 0), 0));
  const timeval timeout{.tv_sec = limit.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(agent.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  if (connect(agent.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  return agent;
}

std::string ssh_agent_keys(const std::string& socket_path) {
  constexpr std::string_view kRequestIdentities("\0\0\0\1\x0b", 5);
  const Fd agent = connect_to_ssh_agent(socket_path);
  std::uint32_t length = 0;
  if (!agent || send(agent.get(), kRequestIdentities.data(), kRequestIdentities.size(), MSG_NOSIGNAL) < 0 ||
      recv(agent.get(), &length, sizeof length, MSG_WAITALL) != sizeof length) {
    return {};
  }
  std::string keys(std::min(ntohl(length), 1U << 18), '\0');
  recv(agent.get(), keys.data(), keys.size(), MSG_WAITALL);
  return keys;
}

std::size_t count_ssh_agent_keys(const std::string& socket_path) {
  const std::string keys = ssh_agent_keys(socket_path);  // a byte for the type of message, then the count
  std::uint32_t count = 0;
  if (keys.size() > sizeof count) std::memcpy(&count, keys.data() + 1, sizeof count);
  return ntohl(count);
}

}  // namespace cjs
