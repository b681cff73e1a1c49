#include <CLI/CLI.hpp>
#include <memory>

#include "bank/client/gateway.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"
#include "config/config.hpp"

namespace cjs {
namespace {

struct BankInvocation {
  BankCommand command;
  bool json = false;
  bool csv = false;
};

BankAnswer ask_bank(const Config& config, const BankCommand& command, bool changes) {
  if (config.site.empty()) return ask_core<BankAnswer>("bank", command);
  Connection gateway = call_gateway(config.site, "bank", kGatewayWait);
  try {
    gateway.send(command);
    return gateway.receive<BankAnswer>();
  } catch (const Disconnected&) {
    throw GatewayDown(std::string("the gateway broke off before it answered") +
                      (changes ? "; see `cjs bank statement` or `history` before you repeat this" : ""));
  }
}

// Not an error: an admin may know of clusters that only the users' own configurations have.
void warn_of_unknown_clusters(const Config& config, const BankCommand& command, BankAnswer& answer) {
  if ((command.action != "open" && command.action != "project") || command.remove) return;
  for (const std::string& pair : command.names) {
    const std::string cluster = pair.substr(0, pair.find('='));
    if (config.find(cluster) == nullptr) answer.warnings.push_back("your configuration has no cluster " + cluster);
  }
}

void run_bank_command(BankInvocation invocation, bool changes) {
  const Config config = load_config(environment_value("CJS_CONFIG"));
  BankCommand& command = invocation.command;
  BankAnswer answer = ask_bank(config, command, changes);
  for (command.after_entry = answer.more_after_entry; command.after_entry != 0;) {
    BankAnswer page = ask_bank(config, command, changes);
    std::ranges::move(page.table.rows, std::back_inserter(answer.table.rows));
    command.after_entry = page.more_after_entry;
  }
  warn_of_unknown_clusters(config, command, answer);

  Printout printout;
  if (invocation.json || invocation.csv) {
    printout.out = invocation.json ? table_json(answer.table) : table_csv(answer.table);
  } else if (!answer.message.empty()) {
    printout.out = answer.message + "\n";
  } else if (!answer.table.columns.empty()) {
    const bool one_account = command.action == "show" && !command.account.empty();
    printout.out = one_account ? table_records(answer.table) : table_text(answer.table);
  }
  for (const std::string& warning : answer.warnings) printout.err += "cjs: warning: " + warning + "\n";
  print(printout);
}

void add_bank_commands(CLI::App& app) {
  CLI::App* bank = app.add_subcommand("bank", "Accounts of CPU time")->require_subcommand(1);
  const auto invocation = std::make_shared<BankInvocation>();
  BankCommand& command = invocation->command;
  const auto add = [&](const char* action, const char* help, bool changes) {
    return bank->add_subcommand(action, help)->callback([invocation, action, changes] {
      invocation->command.action = action;
      run_bank_command(*invocation, changes);
    });
  };
  const auto add_change = [&](const char* action, const char* help) {
    CLI::App* change = add(action, help, true);
    change->add_option("account", command.account)->required();
    return change;
  };
  const auto add_report = [&](const char* action, const char* help, bool needs_account) {
    CLI::App* report = add(action, help, false);
    report->add_option("account", command.account)->required(needs_account);
    report->add_flag("--csv", invocation->csv, "For a spreadsheet")
        ->excludes(report->add_flag("--json", invocation->json, "For a program"));
    return report;
  };
  const auto add_note = [&](CLI::App* to) { to->add_option("--note", command.note, "Shown in the statement"); };

  add_report("show", "List your accounts, or describe one", false);
  CLI::App* statement = add_report("statement", "List an account's entries", true);
  CLI::App* totals = add_report("totals", "Add up what was spent, by account, user and month", false);
  totals->add_option("--by", command.by, "Some of account,user,month, in any order");
  for (CLI::App* report : {statement, totals}) {
    report->add_option("--from", command.from, "The first day, as YYYY-MM-DD");
    report->add_option("--until", command.until, "The last day");
  }
  add_report("history", "List who changed accounts, families and defaults", false);
  add_change("use", "Make an account its family's default (the main account's owner)");

  CLI::App* open = add_change("open", "Open an account (admin)");
  open->add_option("--owner", command.owner, "A user's name (default: yours)");
  open->add_option("--hours", command.hours, "CPU-hours")->required();
  open->add_option("--until", command.until, "Its last day, as YYYY-MM-DD")->required();
  open->add_flag("--grant", command.grant, "It may be linked into a main account's family");
  open->add_option("--project", command.names, "CLUSTER=CODE: valid only there, under that code")
      ->allow_extra_args(false);
  add_note(open);

  CLI::App* deposit = add_change("deposit", "Add time, or move the end date (admin)");
  deposit->add_option("--hours", command.hours, "CPU-hours; negative to take time back");
  deposit->add_option("--until", command.until, "Its new last day, as YYYY-MM-DD");
  add_note(deposit);

  CLI::App* member = add_change("member", "Let other users charge an account and its family (admin)");
  member->add_option("users", command.names)->required();
  member->add_flag("--remove", command.remove, "Take them off it instead");

  CLI::App* exempt = add("exempt", "Let users run jobs without an account, or list those who may (admin)", true);
  exempt->add_option("users", command.names);
  exempt->add_flag("--all", command.everyone, "Everyone who has no account");
  exempt->add_flag("--remove", command.remove, "End that instead");

  CLI::App* project = add_change("project", "Name the clusters where an account is valid, and its codes there (admin)");
  project->add_option("codes", command.names, "CLUSTER=CODE")->required();
  project->add_flag("--remove", command.remove, "Take the named clusters off it instead");

  CLI::App* family = add_change("family", "Link grants into a main account's family (admin)");
  family->add_option("grants", command.names);
  family->add_option("--default", command.first_default, "The family's first default");
  family->add_flag("--unlink", command.remove, "Unlink them instead");

  CLI::App* refund = add_change("refund", "Give back what a job was charged (admin)");
  refund->add_option("job", command.job)->required();
  refund->add_option("--hours", command.hours, "Only so much");
  add_note(refund);

  CLI::App* release = add_change("release", "Free the reservation of a job that will never report (admin)");
  release->add_option("job", command.job)->required();
  add_note(release);

  add_change("close", "Close an account for good (admin)");
  add("audit", "Add up the whole ledger and check that it balances (admin)", false);
}

const CommandGroup kBankCommands(add_bank_commands);

}  // namespace
}  // namespace cjs
