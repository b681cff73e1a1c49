// Locks with names, so that threads wait only for those that do the same work.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace cjs {

class NamedLocks {
 public:
  // Holds all its names or none, so two never wait for each other. `waiting` is called now and then, and may throw.
  class Hold {
   public:
    Hold(NamedLocks& locks, std::vector<std::string> names, const std::function<void()>& waiting);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    NamedLocks& locks_;
    std::vector<std::string> names_;
  };

  std::uint64_t releases();

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> held_;
  std::uint64_t releases_ = 0;
};

}  // namespace cjs
