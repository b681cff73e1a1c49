#pragma once

#include "report/summary.hpp"

namespace cjs::report {

// One HTML page that has no script and fetches nothing. `whose` is as "me@mars".
std::string report_page(const Summary& summary, const std::string& whose);

}  // namespace cjs::report
