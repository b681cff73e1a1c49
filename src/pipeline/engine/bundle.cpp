#include "pipeline/engine/bundle.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <memory>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/tar.hpp"

namespace cjs::pipeline {
namespace {

class BundleReader {
 public:
  explicit BundleReader(const std::function<std::string()>& read) : read_(read) {
    check(archive_read_support_format_tar(archive_.get()));
    check(archive_read_open(archive_.get(), this, nullptr, next_bytes, nullptr));
  }

  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    return check(archive_read_next_header(archive_.get(), &entry)) == ARCHIVE_EOF ? nullptr : entry;
  }

  void copy_to(int file, const std::string& path) {
    std::array<char, 1 << 16> block;
    while (const la_ssize_t size = archive_read_data(archive_.get(), block.data(), block.size())) {
      if (size < 0) check(ARCHIVE_FATAL);
      write_with_holes(file, {block.data(), static_cast<std::size_t>(size)}, path);
    }
  }

 private:
  // No exception may pass through the library.
  static la_ssize_t next_bytes(archive*, void* self, const void** bytes) {
    auto& reader = *static_cast<BundleReader*>(self);
    try {
      reader.bytes_ = reader.read_();
      *bytes = reader.bytes_.data();
      return std::ssize(reader.bytes_);
    } catch (...) {
      reader.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  int check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= ARCHIVE_WARN) return status;
    const char* cause = archive_error_string(archive_.get());
    throw Unreadable(std::string("its results cannot be unpacked: ") + (cause != nullptr ? cause : "they are damaged"));
  }

  const std::function<std::string()>& read_;
  std::string bytes_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

// No link is ever made there, so a name that stays inside cannot lead out.
std::string place_in(const std::string& directory, const char* name) {
  std::string path = path_from(directory, name != nullptr ? name : "/");
  if (!is_within(path, directory)) throw Unreadable("its results have a name that leads out of their directory");
  return path;
}

}  // namespace

void pack_bundle(const std::string& path, const std::vector<Member>& members,
                 const std::function<void(std::string_view)>& write) {
  const std::string stamp = has_settled(members) ? stamp_of(members) : "";
  TarWriter tar;
  const ContentReader reader{
      [&](const Member& member) {
        const struct stat& status = member.status;
        const unsigned mode = status.st_mode | (S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR | S_IWUSR);
        tar.begin("0/" + name_of(path) + member.below, mode, status.st_mtim.tv_sec, status.st_size);
      },
      [&](std::string_view block) {
        tar.append(block);
        write(tar.fragment());
      }};
  const std::string digest = content_digest(path, members, &reader);
  const Seconds made = members.at(0).status.st_mtim.tv_sec;
  tar.add("name", S_IFREG | 0600, made, name_of(path) + "\n");
  tar.add("source", S_IFREG | 0600, made, digest + "\n" + stamp);
  tar.add("log", S_IFREG | 0600, made, "");
  write(tar.fragment().append(1024, '\0'));
}

void unpack_bundle(const std::function<std::string()>& read, const std::string& directory, std::int64_t umask) {
  BundleReader reader(read);
  while (archive_entry* entry = reader.next_entry()) {
    const std::string path = place_in(directory, archive_entry_pathname(entry));
    const unsigned mode = archive_entry_mode(entry);
    make_directories(S_ISDIR(mode) ? path : parent_of(path), umask);
    if (const char* first_name = archive_entry_hardlink(entry)) {
      std::filesystem::copy_file(place_in(directory, first_name), path);
    } else if (S_ISREG(mode)) {
      Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      if (!file) throw_errno(path);
      reader.copy_to(file.get(), path);
      fchmod(file.get(), (mode & 0777) | S_IRUSR);
      if (close(file.release()) != 0) throw_errno(path);
    } else if (!S_ISDIR(mode)) {
      throw Unreadable("its result " + one_line(name_of(path)) + " is neither a file nor a directory");
    }
  }
}

void make_directories(const std::string& path, std::int64_t umask) {
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) return;
  make_directories(parent_of(path), umask);
  struct stat status {};
  if (mkdir(path.c_str(), S_IRWXU) == 0 && stat(path.c_str(), &status) == 0) {
    chmod(path.c_str(), (status.st_mode & 07777) | (0777 & ~static_cast<unsigned>(umask)));
  } else if (errno != EEXIST) {
    throw_errno(path);
  }
}

}  // namespace cjs::pipeline
