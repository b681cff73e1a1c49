#include "stage/directory_listing.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "stage/paths.hpp"

namespace cjs {

DirectoryListing list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
  if (!stream) return {.error = errno};
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && !name.starts_with(kPartialPrefix)) names.emplace_back(name);
  }
  std::ranges::sort(names);
  DirectoryListing listing;
  listing.entries.reserve(names.size());
  for (std::string& name : names) {
    DirectoryListing::Entry& entry = listing.entries.emplace_back(DirectoryListing::Entry{std::move(name)});
    if (fstatat(dirfd(stream.get()), entry.name.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) != 0) entry.error = errno;
  }
  return listing;
}

ListingsAhead::ListingsAhead(const std::vector<std::string>& paths) {
  constexpr std::size_t kWorthThreads = 8;
  for (const std::string& path : paths) slots_.emplace_back().path = path;
  readers_.resize(paths.size() < kWorthThreads ? 0 : 2);
  for (std::future<void>& reader : readers_) {
    reader = std::async(std::launch::async, [this] {
      for (std::size_t index = next_++; index < slots_.size(); index = next_++) read(index);
    });
  }
}

DirectoryListing& ListingsAhead::read(std::size_t index) {
  Slot& slot = slots_[index];
  std::call_once(slot.is_read, [&] { slot.listing = list_directory(slot.path); });
  return slot.listing;
}

DirectoryListing ListingsAhead::take(const std::string& path) {
  while (taken_ < slots_.size() && slots_[taken_].path != path) ++taken_;
  return taken_ < slots_.size() ? std::move(read(taken_++)) : list_directory(path);
}

}  // namespace cjs
