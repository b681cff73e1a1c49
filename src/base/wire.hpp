// Structs to bytes and back, for sockets and stores. A type gains these with CJS_WIRE (base/wire_fields.hpp).
#pragma once

#include <string>
#include <string_view>

namespace cjs {

template <class T>
std::string encode(const T& value);

// Throws Error on bytes that are not a T.
template <class T>
T decode(std::string_view bytes);

struct Nothing {};

// What a command prints, and its exit status.
struct Printout {
  std::string out;
  std::string err;
  int status = 0;
};

}  // namespace cjs
