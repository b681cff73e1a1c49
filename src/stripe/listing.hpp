// What `cjs stripe ls` prints.
#pragma once

#include "stripe/catalog.hpp"

namespace cjs::stripe {

std::string listing_as_text(const std::map<std::string, Listed>& results);
std::string listing_as_json(const std::map<std::string, Listed>& results);

}  // namespace cjs::stripe
