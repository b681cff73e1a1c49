// A place in a file that grows, is cut short or replaced, and in the end moves from a cluster to this machine.
// Neither inodes nor sizes can tell all of that, so it keeps the last bytes that it gave out, and reads them again.
#pragma once

#include <functional>

#include "browse/client/messages.hpp"

namespace cjs {

class Follower {
 public:
  using Reader = std::function<FilePiece(std::int64_t offset, std::int64_t count)>;
  // A job's `output` is never cut short. It starts again with a rerun, and at home other text may come before it.
  enum class Kind { file, output };
  Follower(Reader read, Kind kind) : read_(std::move(read)), kind_(kind) {}

  // A file that is not there yet will be given whole. Returns FilePiece::trouble, and then has not moved.
  std::string go_to_last_lines(std::int64_t count);
  void skip_lines(std::int64_t count) { lines_to_skip_ = count; }

  struct News {
    FilePiece piece;  // `bytes` has only what is new
    bool has_more = false;
    bool was_cut = false;  // the next bytes are from its start
  };
  News next();

 private:
  void pass(std::string_view bytes);
  void find_place_at_home();

  Reader read_;
  Kind kind_;
  std::int64_t offset_ = 0;
  std::string last_bytes_;  // those just before the offset
  std::int64_t lines_to_skip_ = 0;
  std::string run_;
};

}  // namespace cjs
