// Gives a result back as one file: the bytes that were put, or an array as .npy.
#pragma once

#include "stripe/reader.hpp"

namespace cjs::stripe {

// An empty path is standard output. A regular file is replaced only by the whole result.
void fetch(Reader& reader, const std::string& path);

}  // namespace cjs::stripe
