// The stored names of what the engine keeps among the store's settings.
#include "base/wire_fields.hpp"
#include "race/standing.hpp"

namespace cjs::race {
CJS_FIELDS(Standing::Row, count, first_at, last_at, longest_seconds, last_status, is_confirmed, is_excused)
CJS_FIELDS(Standing, entry, passes, failures, row, trust)
}  // namespace cjs::race

namespace cjs {
CJS_WIRE(std::map<std::string, race::Standings>)
}  // namespace cjs
