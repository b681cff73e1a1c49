#include "stage/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include "base/system.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

auto entry_for(const std::string& name, unsigned mode, Seconds modified) {
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_mtime(entry.get(), modified, 0);
  archive_entry_set_size(entry.get(), 0);
  return entry;
}

}  // namespace

// GNU's format has long names that every tar reads, and no character set to convert them from.
TarWriter::TarWriter() : archive_(archive_write_new(), archive_write_free) {
  const auto append = [](archive*, void* bytes, const void* data, std::size_t size) {
    static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_set_format_gnutar(archive_.get()) == ARCHIVE_OK);
  check(archive_write_set_bytes_per_block(archive_.get(), 0) == ARCHIVE_OK);
  check(archive_write_open(archive_.get(), &bytes_, nullptr, append, nullptr) == ARCHIVE_OK);
}

void TarWriter::add(const std::string& name, unsigned mode, Seconds modified, std::string_view content) {
  const auto entry = entry_for(name, mode, modified);
  if (S_ISLNK(mode)) archive_entry_copy_symlink(entry.get(), std::string(content).c_str());
  archive_entry_set_size(entry.get(), S_ISREG(mode) ? std::ssize(content) : 0);
  check(archive_write_header(archive_.get(), entry.get()) >= ARCHIVE_WARN);
  if (S_ISREG(mode)) check(archive_write_data(archive_.get(), content.data(), content.size()) == std::ssize(content));
  check(archive_write_finish_entry(archive_.get()) == ARCHIVE_OK);
}

void TarWriter::begin(const std::string& name, unsigned mode, Seconds modified, std::int64_t size) {
  const auto entry = entry_for(name, mode, modified);
  archive_entry_set_size(entry.get(), S_ISREG(mode) ? size : 0);
  check(archive_write_header(archive_.get(), entry.get()) >= ARCHIVE_WARN);
}

void TarWriter::append(std::string_view content) {
  check(archive_write_data(archive_.get(), content.data(), content.size()) == std::ssize(content));
}

void TarWriter::add_hard_link(const std::string& name, unsigned mode, Seconds modified, const std::string& first_name) {
  const auto entry = entry_for(name, mode, modified);
  archive_entry_copy_hardlink(entry.get(), first_name.c_str());
  check(archive_write_header(archive_.get(), entry.get()) >= ARCHIVE_WARN);
  check(archive_write_finish_entry(archive_.get()) == ARCHIVE_OK);
}

void TarWriter::check(bool succeeded) const {
  if (succeeded) return;
  const char* cause = archive_error_string(archive_.get());
  throw Error(std::string("cannot pack files: ") + (cause != nullptr ? cause : "out of memory"));
}

std::string tar_of(const std::vector<PackedFile>& files) {
  TarWriter tar;
  // A little in the past: tar warns of a time that the cluster's clock has not reached.
  const Seconds modified = now() - 600;
  for (const PackedFile& file : files) {
    tar.add(file.name, S_IFREG | file.mode, modified, file.content);
    for (const std::string& name : file.other_names) tar.add_hard_link(name, S_IFREG | file.mode, modified, file.name);
  }
  return tar.fragment().append(1024, '\0');
}

}  // namespace cjs
