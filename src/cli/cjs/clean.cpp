#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>

#include "base/table.hpp"
#include "base/text.hpp"
#include "browse/client/messages.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"

namespace cjs {
namespace {

struct CleanOptions {
  CleanRequest request;
  std::vector<std::string> jobs;
  bool json = false;
};

struct HoldingWords {
  const char* name;
  const char* remedy;
};

// By Holding::Kind.
constexpr std::array kHoldingWords{HoldingWords{"cache", "cjs clean --cache"},
                                   HoldingWords{"read-only data", "cjs clean --cache"},
                                   HoldingWords{"unfinished jobs", "their end"},
                                   HoldingWords{"kept directory", "cjs clean "},
                                   HoldingWords{"outputs that stayed", "cjs clean "},
                                   HoldingWords{"flows", "cjs flow cancel --discard ID"},
                                   HoldingWords{"pipelines", "their end"},
                                   HoldingWords{"another store's", "that store"}};

Table holdings_table(const CleanReport& report, bool for_json) {
  using enum Column::Type;
  Table table{
      {{"cluster"}, {"what"}, {"job"}, {for_json ? "bytes" : "size", number}, {"inodes", number}, {"freed by"}}};
  const auto size = [&](std::int64_t bytes) { return for_json ? std::to_string(bytes) : human_bytes(bytes); };
  for (const Holding& held : report.held) {
    const HoldingWords& words = kHoldingWords.at(static_cast<std::size_t>(held.kind));
    table.rows.push_back({held.cluster, words.name, held.job, size(held.bytes), std::to_string(held.inodes),
                          words.remedy + (held.job.empty() ? "" : sh_quote(held.job))});
  }
  table.rows.push_back({"", "saved here", "", size(report.saved_bytes), for_json ? "null" : "", "cjs clean --saved"});
  return table;
}

void run_clean(const CleanOptions& options) {
  CleanRequest request = options.request;
  for (const std::string& typed : options.jobs) request.jobs.push_back(ask_core<JobId>("resolve", typed));
  const auto report = ask_core<CleanReport>("clean", request);
  const Table table = holdings_table(report, options.json);
  Printout printout{options.json ? table_json(table) : table_text(table)};
  const bool frees = request.cache || request.kept || request.stayed || request.saved || !request.jobs.empty();
  if (frees && !options.json) printout.out += fmt::format("\nFreed {}.\n", human_bytes(report.freed_bytes));
  for (const std::string& trouble : report.troubles) printout.err += "cjs: " + trouble + "\n";
  print(printout);
  if (!report.troubles.empty()) throw CLI::RuntimeError(1);
}

const CommandGroup kCleanCommand([](CLI::App& app) {
  const auto options = std::make_shared<CleanOptions>();
  CleanRequest& request = options->request;
  CLI::App* clean = app.add_subcommand("clean", "Show what cjs holds on each cluster and here; free what is named");
  clean->add_option("ID", options->jobs,
                    "Remove these jobs' kept directories and outputs that stayed: the only copies");
  clean->add_flag("--cache", request.cache, "Remove the cached inputs and data sets that no job needs");
  clean->add_flag("--kept", request.kept, "Remove the kept directories of all finished jobs: the only copies");
  clean->add_flag("--stayed", request.stayed, "Remove all outputs that stayed: the only copies");
  clean->add_flag("--saved", request.saved, "Remove what is set aside here for `cjs undo`, and unused snapshots");
  clean->add_option("--cluster", request.clusters, "Only this cluster; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME");
  clean->add_flag("--json", options->json, "As JSON");
  clean->callback([options] { run_clean(*options); });
});

}  // namespace
}  // namespace cjs
