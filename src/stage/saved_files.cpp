#include "stage/saved_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kSmallParcelBytes = 32 << 10;

InputsChanged has_changed(const LocalFile& file) {
  return {file.path + " has changed since the job's files were read, and no copy of it was kept", file.path};
}

bool is_as_it_was(const LocalFile& file) {
  struct stat status {};
  return (S_ISLNK(file.mode) ? lstat : stat)(file.path.c_str(), &status) == 0 && identity_of(status) == file.identity;
}

// Under a name of its own until it is whole, since two jobs may save the same content at once.
class NewFile {
 public:
  explicit NewFile(const std::string& directory) : directory_(directory), path_(directory + "/new-" + random_hex(16)) {
    mkdir(directory.c_str(), 0700);
    file_ = Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file_) throw_errno(directory);
  }
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile() { unlink(path_.c_str()); }

  void add(std::string_view bytes) { write_with_holes(file_.get(), bytes, directory_); }
  void finish(const std::string& name) {
    if (fsync(file_.get()) != 0 || rename(path_.c_str(), (directory_ + "/" + name).c_str()) != 0)
      throw_errno(directory_);
  }

 private:
  std::string directory_;
  std::string path_;
  Fd file_;
};

}  // namespace

SavedFiles::Batch::~Batch() {
  const std::lock_guard lock(saved_.mutex_);
  saved_.bytes_ -= reserved_;
}

bool SavedFiles::Batch::reserve(std::int64_t bytes) {
  const std::lock_guard lock(saved_.mutex_);
  saved_.sizes();
  if (saved_.bytes_ + bytes > budget_) return false;
  saved_.bytes_ += bytes;
  reserved_ += bytes;
  return true;
}

void SavedFiles::Batch::add(const std::string& name, std::int64_t size, std::string bytes) {
  const std::lock_guard lock(saved_.mutex_);
  added_[name] = {size, std::move(bytes)};
}

void SavedFiles::Batch::save_pack(const Parcel& pack, const std::string& bytes) {
  if (saved_.has(pack.name) || !reserve(pack.size)) return;
  if (pack.size <= kSmallParcelBytes) return add(pack.name, pack.size, bytes);
  NewFile file(saved_.directory_);
  file.add(bytes);
  file.finish(pack.name);
  add(pack.name, pack.size, "");
}

bool SavedFiles::Batch::save_large(Parcel& parcel, int input) {
  if (!reserve(parcel.size)) return false;
  NewFile file(saved_.directory_);
  SumMaker maker;
  // A log that grows is saved as far as it had come.
  read_blocks(input, parcel.size, parcel.files[0].path, [&](std::string_view block) {
    maker.add(block);
    file.add(block);
  });
  const Sums sums = maker.finish();
  name_large(parcel, sums.name, sums.cksum);
  if (!saved_.has(parcel.name)) file.finish(parcel.name);
  add(parcel.name, parcel.size, "");
  return true;
}

void SavedFiles::Batch::commit(const std::function<void(Database&)>& more) {
  if (std::ranges::any_of(added_, [](const auto& one) { return one.second.second.empty(); })) {
    flush_to_disk({saved_.directory_});
  }
  saved_.store_.change([&](Database& database) {
    for (const auto& [name, what] : added_) {
      database.run("INSERT OR IGNORE INTO saved VALUES(?, ?, ?)", {name, what.first, what.second});
    }
    more(database);
  });
  const std::lock_guard lock(saved_.mutex_);
  for (const auto& [name, what] : added_) {
    if (saved_.sizes().emplace(name, what.first).second) saved_.bytes_ += what.first;
  }
}

std::map<std::string, std::int64_t>& SavedFiles::sizes() {
  if (sizes_) return *sizes_;
  std::map<std::string, std::int64_t> sizes;
  store_.use([&](Database& database) {
    database.run("SELECT name, size FROM saved", {}, [&](const Row& row) { sizes[row.text(0)] = row.integer(1); });
  });
  for (const auto& [name, size] : sizes) bytes_ += size;
  return sizes_.emplace(std::move(sizes));
}

bool SavedFiles::has(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return sizes().contains(name);
}

std::int64_t SavedFiles::bytes() {
  const std::lock_guard lock(mutex_);
  sizes();
  return bytes_;
}

void SavedFiles::keep_only(const std::set<std::string>& names) {
  const std::lock_guard lock(mutex_);
  const auto& known = sizes();
  store_.change([&](Database& database) {
    for (const auto& [name, size] : known) {
      if (!names.contains(name)) database.run("DELETE FROM saved WHERE name = ?", {name});
    }
  });
  sizes_.reset();
  bytes_ = 0;
}

void SavedFiles::remove_strays() {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, gone)) {
    if (!has(entry.path().filename())) std::filesystem::remove(entry, gone);
  }
}

std::string SavedFiles::bytes_of(const Parcel& pack) {
  std::string bytes = store_.use(
      [&](Database& database) { return database.text("SELECT bytes FROM saved WHERE name = ?", {pack.name}); });
  const Fd file(bytes.empty() ? open((directory_ + "/" + pack.name).c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (file) bytes = read_some(file.get(), pack.size, directory_);
  if (cksum_of(bytes) == pack.cksum) return bytes;
  Parcel again = pack;
  std::vector<std::string> unread;
  bytes = read_pack(again, unread);
  if (again.name == pack.name) return bytes;
  const auto changed = std::ranges::find_if_not(pack.files, is_as_it_was);
  throw has_changed(changed == pack.files.end() ? pack.files[0] : *changed);
}

Fd SavedFiles::open_large(const Parcel& parcel) {
  if (Fd copy(open((directory_ + "/" + parcel.name).c_str(), O_RDONLY | O_CLOEXEC)); copy && !parcel.name.empty()) {
    return copy;
  }
  std::vector<std::string> unread;
  Fd original = open_input(parcel.files[0], unread);
  if (!original || (parcel.name.empty() && !is_as_it_was(parcel.files[0]))) throw has_changed(parcel.files[0]);
  return original;
}

void SavedFiles::note_read(Parcel& parcel, const Sums& sums) {
  const LocalFile& file = parcel.files[0];
  if (parcel.name.empty() ? !is_as_it_was(file) : parcel.name != sums.name) throw has_changed(file);
  if (parcel.name.empty()) note_sums({{file.identity, sums}});
  name_large(parcel, sums.name, sums.cksum);
}

std::optional<Sums> SavedFiles::sums_of(std::uint64_t identity) {
  std::optional<Sums> sums;
  store_.use([&](Database& database) {
    database.run("SELECT name, cksum FROM sums WHERE identity = ?", {static_cast<std::int64_t>(identity)},
                 [&](const Row& row) {
                   sums = {row.text(0), row.text(1)};
                 });
  });
  return sums;
}

void SavedFiles::note_sums(const std::map<std::uint64_t, Sums>& sums) {
  store_.change([&](Database& database) {
    for (const auto& [identity, found] : sums) {
      database.run("REPLACE INTO sums VALUES(?, ?, ?, ?)",
                   {static_cast<std::int64_t>(identity), found.name, found.cksum, now()});
    }
  });
}

}  // namespace cjs
