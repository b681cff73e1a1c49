// What a file or directory on this machine holds. Links are followed, and anything may change meanwhile.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/error.hpp"

namespace cjs::pipeline {

// Trying again cannot mend it.
class Unreadable : public Error {
 public:
  using Error::Error;
};

struct Member {
  std::string below;  // "" for the top, else "/a/b"
  struct stat status {};
};

// Its files and directories, each directory first, in a fixed order. None if it is neither.
std::vector<Member> members_of(const std::string& path);

// Changes with any change to them. Empty if there are none.
std::string stamp_of(const std::vector<Member>& members);
std::string stamp_of(const std::string& path);
// `stored` may be of format 1, which has no time of change.
bool is_same_stamp(const std::string& stored, const std::string& present);
// Whether they are so old that another change cannot leave the stamp as it is.
bool has_settled(const std::vector<Member>& members);

struct ContentReader {
  std::function<void(const Member&)> begin;
  std::function<void(std::string_view)> block;
};
// Of names, bytes and the right to execute. A `reader` is shown each member and its bytes on the way.
std::string content_digest(const std::string& path, const std::vector<Member>& members,
                           const ContentReader* reader = nullptr);
// Empty if it is absent or Unreadable.
std::string content_digest(const std::string& path);

}  // namespace cjs::pipeline
