// Reads directories on this machine, some ahead of the walk: asking about files is mostly waiting for the file system.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <vector>

namespace cjs {

struct DirectoryListing {
  struct Entry {
    std::string name;
    struct stat status {};
    int error = 0;
  };
  std::vector<Entry> entries;  // by name, without our own parts
  int error = 0;
};

DirectoryListing list_directory(const std::string& path);

class ListingsAhead {
 public:
  explicit ListingsAhead(const std::vector<std::string>& paths);
  ListingsAhead(const ListingsAhead&) = delete;
  ListingsAhead& operator=(const ListingsAhead&) = delete;
  ~ListingsAhead() { next_ = slots_.size(); }

  // In their order; some may be passed over.
  DirectoryListing take(const std::string& path);

 private:
  struct Slot {
    std::string path;
    std::once_flag is_read;
    DirectoryListing listing;
  };
  DirectoryListing& read(std::size_t index);

  std::deque<Slot> slots_;
  std::size_t taken_ = 0;
  std::atomic<std::size_t> next_ = 0;
  std::vector<std::future<void>> readers_;
};

}  // namespace cjs
