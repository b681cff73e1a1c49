// Makes a wheel of an installed package. So it needs no index and no credentials, and has the files that run here.
#pragma once

#include <string>

#include "software/description.hpp"

namespace cjs {

std::string wheel_name(const PythonPackage& package);

// `site` is in `prefix`, and nothing from outside that is packed. The same files give the same bytes.
void pack_wheel(const std::string& prefix, const std::string& site, const PythonPackage& package,
                const std::string& wheel);

}  // namespace cjs
