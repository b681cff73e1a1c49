// Messages over a Unix socket: a length, a tag and bytes.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "cjs/error.hpp"

namespace cjs {

// The other end has gone.
class Disconnected : public Error {
 public:
  using Error::Error;
};

class Connection {
 public:
  explicit Connection(Fd socket) : socket_(std::move(socket)) {}
  // Nothing if no one listens there; errno then says why. The path may be of any length.
  static std::optional<Connection> open(const std::string& socket_path, std::chrono::milliseconds patience = {});

  // For a peer that is not trusted: a longer silence, or a larger message, counts as its having gone.
  void set_patience(std::chrono::milliseconds patience);
  void set_limit(std::size_t bytes) { limit_bytes_ = bytes; }

  template <class T>
  void send(const T& message) {
    send_bytes(encode(message));
  }
  // Throws the Error that the other end sent in its place.
  template <class T>
  T receive() {
    return decode<T>(receive_bytes());
  }
  void send_error(const Error& error);

  bool peer_has_gone() const;
  int fd() const { return socket_.get(); }

 private:
  void send_bytes(std::string_view bytes, char tag = 'm');
  std::string receive_bytes();

  static constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 30;
  Fd socket_;
  std::size_t limit_bytes_ = kMaxMessageBytes;
};

// Replaces any socket at that path. The caller makes sure that no one else listens there.
Fd listen_at(const std::string& socket_path);

}  // namespace cjs
