// Reads what is installed in an environment of this machine. Nothing in it is run.
#pragma once

#include <string>
#include <vector>

#include "software/description.hpp"

namespace cjs {

bool is_conda_prefix(const std::string& directory);
bool is_environment_prefix(const std::string& directory);

// What cannot be read, or cannot be built elsewhere, is its `problem`.
Environment describe_environment(const std::string& prefix);

// The paths in a package's RECORD, from site-packages, less bytecode and what its installer added to .dist-info.
struct RecordedFile {
  std::string path;
  std::string hash;
};
std::vector<RecordedFile> parse_record(std::string_view text);

// `info` is a .dist-info or .egg-info in `site`.
PythonPackage describe_package(const std::string& site, const std::string& info);

// The paths outside that a .pth file, or an editable install's import hook, leads Python to.
std::vector<std::string> paths_imported_by(const std::string& name, const std::string& text);
// That file, with those paths leading into the copy of whichever job imports it.
std::string importing_from_copy(const std::string& name, const std::string& text);

std::vector<CondaPackage> in_install_order(const std::vector<CondaRecord>& records);

// Sorted. None if it cannot be read.
std::vector<std::string> names_in(const std::string& directory);
// Empty unless it is a regular file that can be read, of at most so many bytes.
std::string text_if_there(const std::string& path, std::size_t limit = std::size_t{256} << 20);

}  // namespace cjs
