// The numbers are the ELF specification's. An old C library's <elf.h> lacks some, and other systems have none.
#include "route/elf.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

enum ElfMachine { kPpc64 = 21, kAmd64 = 62, kAarch64 = 183, kRiscV = 243, kNecVectorEngine = 251 };
enum ElfSegment { kLoad = 1, kDynamic = 2 };
enum ElfTag { kNeeded = 1, kStrings = 5, kRpath = 15, kRunpath = 29, kVersionsNeeded = 0x6ffffffe };
constexpr int kWeakVersion = 2;
// Of any list in the file.
constexpr std::uint64_t kMaxElfEntries = 256;

bool is_part_of_glibc(const std::string& library) {
  static const std::set<std::string> names{"libc",    "libm",    "libdl",  "libpthread", "librt",
                                           "libutil", "libmvec", "libanl", "libresolv"};
  return library.starts_with("ld-linux") || library.starts_with("ld64.") ||
         names.contains(library.substr(0, library.find(".so")));
}

class ElfReader {
 public:
  explicit ElfReader(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {}

  Binary read() {
    const std::string identity = bytes_at(0, 20);
    if (identity.size() < 20 || !identity.starts_with("\177ELF")) return {};
    is_little_ = identity[5] == 1;
    binary_.processor = processor();
    const bool has_64_bits = identity[4] == 2;
    if (has_64_bits && !binary_.processor.empty()) read_dynamic_section();
    return std::move(binary_);
  }

 private:
  std::string bytes_at(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(pread(file_.get(), bytes.data(), size, static_cast<off_t>(offset)), 0));
    return bytes;
  }

  // 0 beyond the end of the file.
  std::uint64_t number_at(std::uint64_t offset, std::size_t size) const {
    std::string bytes = bytes_at(offset, size);
    if (is_little_) std::ranges::reverse(bytes);
    std::uint64_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8 | byte;
    return number;
  }

  std::string name_at(std::uint64_t index) const {
    const std::string bytes = bytes_at(strings_ + index, 4096);
    return bytes.substr(0, bytes.find('\0'));
  }

  std::string processor() const {
    switch (number_at(18, 2)) {
      case kAmd64:
        return "x86_64";
      case kAarch64:
        return "aarch64";
      case kPpc64:
        return is_little_ ? "ppc64le" : "ppc64";
      case kRiscV:
        return "riscv64";
      case kNecVectorEngine:
        return "ve";
      default:
        return "";
    }
  }

  std::uint64_t offset_of(std::uint64_t address) const {
    auto segment = offsets_by_address_.upper_bound(address);
    if (segment == offsets_by_address_.begin()) return 0;
    --segment;
    return segment->second + (address - segment->first);
  }

  void read_dynamic_section() {
    std::uint64_t dynamic = 0;
    const std::uint64_t segments = number_at(32, 8);
    for (std::uint64_t i = 0, count = std::min(number_at(56, 2), kMaxElfEntries); i < count; ++i) {
      const std::uint64_t at = segments + 56 * i;
      const std::uint64_t type = number_at(at, 4);
      if (type == kLoad) offsets_by_address_[number_at(at + 16, 8)] = number_at(at + 8, 8);
      if (type == kDynamic) dynamic = number_at(at + 8, 8);
    }
    std::multimap<std::uint64_t, std::uint64_t> entries;
    for (std::uint64_t at = dynamic; at != 0 && entries.size() < kMaxElfEntries && !entries.contains(0); at += 16)
      entries.emplace(number_at(at, 8), number_at(at + 8, 8));
    if (!entries.contains(kStrings)) return;
    strings_ = offset_of(entries.find(kStrings)->second);
    for (const auto& [tag, value] : entries) {
      if (tag == kNeeded && !is_part_of_glibc(name_at(value))) binary_.libraries[name_at(value)];
      if (tag == kRpath || tag == kRunpath) binary_.directories = split(name_at(value), ':');
      if (tag == kVersionsNeeded) read_versions(offset_of(value));
    }
  }

  // A list of libraries, each with a list of versions. An entry ends with the distance to the next.
  void read_versions(std::uint64_t at) {
    std::uint64_t left = kMaxElfEntries * 4;
    for (std::uint64_t step = 1; step != 0 && left > 0; at += step = number_at(at + 12, 4)) {
      const std::string library = name_at(number_at(at + 4, 4));
      std::uint64_t entry = at + number_at(at + 8, 4);
      for (std::uint64_t next = 1; next != 0 && left > 0; entry += next = number_at(entry + 12, 4), --left) {
        if ((number_at(entry + 4, 2) & kWeakVersion) == 0) note_version(library, name_at(number_at(entry + 8, 4)));
      }
    }
  }

  void note_version(const std::string& library, const std::string& version) {
    const auto raise = [](std::string& newest, const std::string& other) {
      if (is_older_version(newest, other)) newest = other;
    };
    if (binary_.libraries.contains(library)) {
      raise(binary_.libraries.at(library), version);
    } else if (version.starts_with("GLIBC_2.")) {
      raise(binary_.glibc, version.substr(version.find('_') + 1));
    }
  }

  const Fd file_;
  bool is_little_ = true;
  std::map<std::uint64_t, std::uint64_t> offsets_by_address_;
  std::uint64_t strings_ = 0;
  Binary binary_;
};

std::vector<std::int64_t> numbers_of_version(const std::string& version) {
  std::vector<std::int64_t> numbers;
  for (const std::string& part : split(version.substr(version.rfind('_') + 1), '.'))
    numbers.push_back(parse_integer(part).value_or(0));
  return numbers;
}

}  // namespace

Binary read_binary(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) ? ElfReader(path).read() : Binary{};
}

bool is_older_version(const std::string& version, const std::string& other) {
  return numbers_of_version(version) < numbers_of_version(other);
}

}  // namespace cjs
