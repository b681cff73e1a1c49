// The core's verb:
//   report  ReportRequest -> the report
#pragma once

#include <string>

#include "report/tables.hpp"

namespace cjs::report {

struct ReportRequest {
  enum class Form { text, json, csv, html };
  Form form = Form::text;
  Grouping grouping = Grouping::month_and_cluster;
  Period period;
};

}  // namespace cjs::report
