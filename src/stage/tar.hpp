#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "cjs/job.hpp"

struct archive;

namespace cjs {

class TarWriter {
 public:
  TarWriter();
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;

  // `mode` includes the type. A symbolic link's content is its target.
  void add(const std::string& name, unsigned mode, Seconds modified, std::string_view content);
  // For a file too large to hold: append() gives its content, in parts. What is missing at the next entry is zeros.
  void begin(const std::string& name, unsigned mode, Seconds modified, std::int64_t size);
  void append(std::string_view content);
  void add_hard_link(const std::string& name, unsigned mode, Seconds modified, const std::string& first_name);
  // Without the end marker, so that fragments joined by cat are one archive.
  std::string fragment() { return std::exchange(bytes_, {}); }

 private:
  void check(bool succeeded) const;

  std::string bytes_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace cjs
