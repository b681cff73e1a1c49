// cjs report
#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "base/system.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"
#include "report/messages.hpp"

namespace cjs {
namespace {

struct ReportOptions {
  std::string from;
  std::string until;
  std::string by;
  bool json = false;
  bool csv = false;
  std::string page;
};

void run_report(const ReportOptions& options, bool as_page) {
  using enum report::ReportRequest::Form;
  report::ReportRequest request{.form = as_page        ? html
                                        : options.json ? json
                                        : options.csv  ? csv
                                                       : text,
                                .period = report::parse_period(options.from, options.until)};
  if (!options.by.empty())
    request.grouping = options.by == "month" ? report::Grouping::month : report::Grouping::cluster;
  const auto answer = ask_core<std::string>("report", request);
  if (!as_page || options.page == "-") return void(print({answer}));
  const Fd file(open(options.page.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw_errno(options.page);
  write_all(file.get(), answer, options.page);
}

const CommandGroup kReportCommand([](CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App* command = app.add_subcommand("report", "Show what your jobs have used, by month and cluster");
  command->add_option("--from", options->from, "The first month, as 2026-03, or year")->type_name("MONTH");
  command->add_option("--until", options->until, "The last month or year")->type_name("MONTH");
  CLI::Option* by = command->add_option("--by", options->by, "A line for each cluster, or for each month")
                        ->check(CLI::IsMember({"cluster", "month"}));
  CLI::Option* json = command->add_flag("--json", options->json, "Every figure, for a program");
  CLI::Option* csv = command->add_flag("--csv", options->csv, "Every figure, for a spreadsheet")->excludes(json);
  CLI::Option* page = command->add_option("--html", options->page, "Write one page with charts; - is standard output")
                          ->type_name("FILE")
                          ->excludes(by, json, csv);
  command->callback([options, page] { run_report(*options, page->count() > 0); });
});

}  // namespace
}  // namespace cjs
