// An item travels as a bundle: a tar archive that remote/pipeline_item.sh unpacks for each try, and makes anew for the
// next segment. It holds
//   N/       the files for segment N; past the last segment, the results
//   name     which of them is $IN, and a newline
//   source   the digest of the input that it was made from, and on a second line its stamp if that can be trusted
//   log      what the segments have printed
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "pipeline/engine/contents.hpp"

namespace cjs::pipeline {

// Hands over the first bundle of the input at `path`, a block at a time.
void pack_bundle(const std::string& path, const std::vector<Member>& members,
                 const std::function<void(std::string_view)>& write);

// Into an empty directory. `read` gives the next bytes, or none at the end. They come from a PC, and are not trusted.
void unpack_bundle(const std::function<std::string()>& read, const std::string& directory, std::int64_t umask);

// As the user would make them: the core's own umask is private.
void make_directories(const std::string& path, std::int64_t umask);

}  // namespace cjs::pipeline
