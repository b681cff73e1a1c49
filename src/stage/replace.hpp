// Renames that do not destroy what someone else writes meanwhile. Both return false and set errno if they fail, to
// EEXIST if `name` in `directory` is not as expected. `from` is then as it was.
#pragma once

#include <sys/stat.h>

#include <string>

namespace cjs {

// Whether it is still the file of which lstat said `old`. Its ctime does not count: a new name changes that.
bool is_still(int directory, const std::string& name, const struct stat& old);

bool rename_to_free_name(const std::string& from, int directory, const std::string& name);
// `old` is what lstat said of the file that may be replaced.
bool rename_over(const std::string& from, int directory, const std::string& name, const struct stat& old);

}  // namespace cjs
