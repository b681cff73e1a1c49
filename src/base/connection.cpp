#include "base/connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/linux.hpp"

namespace cjs {
namespace {

// A socket's address holds about 100 bytes, so its directory is named by a descriptor.
class SocketAddress {
 public:
  explicit SocketAddress(const std::string& socket_path) {
    const auto path = std::filesystem::absolute(socket_path);
    directory_ = Fd(::open(path.parent_path().c_str(), kOpenToSearch | O_CLOEXEC));
    const std::string name = own_path_of(directory_) + "/" + path.filename().string();
    name.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Fd directory_;
  sockaddr_un address_{AF_UNIX, {}};
};

// Memory grows with what arrives, not with what the sender announced.
std::string receive_exactly(int socket, std::size_t size) {
  std::string bytes;
  for (std::size_t have = 0; have < size;) {
    bytes.resize(std::min(size, have + (1 << 18)));
    const ssize_t count = recv(socket, bytes.data() + have, bytes.size() - have, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw Disconnected("the connection was closed");
    have += static_cast<std::size_t>(count);
  }
  return bytes;
}

}  // namespace

std::optional<Connection> Connection::open(const std::string& socket_path, std::chrono::milliseconds patience) {
  Connection connection(Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  if (patience.count() > 0) connection.set_patience(patience);  // connect() waits too, once the backlog is full
  if (connect(connection.fd(), SocketAddress(socket_path).get(), sizeof(sockaddr_un)) != 0) return std::nullopt;
  return connection;
}

void Connection::set_patience(std::chrono::milliseconds patience) {
  const timeval limit{patience.count() / 1000, patience.count() % 1000 * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

void Connection::send_error(const Error& error) {
  send_bytes(encode(Printout{.err = error.what(), .status = error.status()}), 'e');
}

bool Connection::peer_has_gone() const { return peer_has_hung_up(socket_.get()); }

void Connection::send_bytes(std::string_view bytes, char tag) {
  if (bytes.size() > kMaxMessageBytes) throw Error("the answer is too large: ask for fewer jobs");
  const auto size = static_cast<std::uint32_t>(bytes.size());
  const std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof size).append(1, tag).append(bytes);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw Disconnected("the connection was closed");
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::string Connection::receive_bytes() {
  std::uint32_t size = 0;
  const std::string header = receive_exactly(socket_.get(), sizeof size + 1);
  std::memcpy(&size, header.data(), sizeof size);
  if (size > limit_bytes_) throw Disconnected("the message is too large");
  std::string bytes = receive_exactly(socket_.get(), size);
  if (header.back() != 'e') return bytes;
  const auto failure = decode<Printout>(bytes);
  throw Error(failure.err, failure.status);
}

Fd listen_at(const std::string& socket_path) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  unlink(socket_path.c_str());
  if (bind(socket.get(), SocketAddress(socket_path).get(), sizeof(sockaddr_un)) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno(socket_path);
  }
  return socket;
}

}  // namespace cjs
