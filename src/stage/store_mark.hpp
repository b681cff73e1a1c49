#pragma once

#include <string>

namespace cjs {

// A short id of this database file. A copy of it, here or on another machine, has another, though it holds the same
// ids. What a store makes in a spool goes by it, so that a copied store neither removes nor reuses the original's work.
std::string store_mark(const std::string& path);

}  // namespace cjs
