#include "report/messages.hpp"

#include "base/wire_fields.hpp"

namespace cjs {
namespace report {

CJS_FIELDS(Period, first, last)
CJS_FIELDS(ReportRequest, form, grouping, period)

}  // namespace report

CJS_WIRE(report::ReportRequest)

}  // namespace cjs
