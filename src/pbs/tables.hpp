// qstat's two tables of jobs.
#pragma once

#include <string>
#include <string_view>

#include "pbs/commands.hpp"
#include "pbs/estimates.hpp"
#include "pbs/listing.hpp"

namespace cjs {

struct TableOptions {
  bool wide = false;
  bool percent = false;                  // -p
  const Estimates* estimates = nullptr;  // -T
  bool nodes = false;                    // -n
  bool comments = false;                 // -s
  bool one_line = false;                 // -1
  bool gigabytes = false;                // -G
  bool megawords = false;                // -M
};

// These print nothing if there are no rows.
void print_plain_table(PbsCall& call, const Listing& rows, const TableOptions& options);
void print_sized_table(PbsCall& call, const Listing& rows, const TableOptions& options);

// Exactly `width` columns, ending in * if cut. Blanks become _, since programs split these tables at blanks.
std::string cell(std::string_view text, std::size_t width);
// At most four digits and a unit, rounded up.
std::string short_size(std::int64_t bytes);

}  // namespace cjs
