// cjs cluster add, cjs host register and cjs host enrol: log in, look around, and write an entry.
#include "cli/cjs/cluster.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "admin/entry_text.hpp"
#include "admin/messages.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "cli/cjs/login.hpp"
#include "client/client.hpp"

namespace cjs {
namespace {

std::vector<std::string> entry_lines(NewEntry entry) {
  if (entry.keys["kind"].empty()) entry.keys["kind"] = "host";  // only until it is known
  for (const char* key : {"identity_file", "known_hosts"}) {
    std::string& path = entry.keys[key];
    if (!path.empty() && !path.starts_with("~/")) path = std::filesystem::absolute(path).lexically_normal();
  }
  std::vector<std::string> lines;
  for (const std::string& key :
       split_words("kind ssh identity_file known_hosts path spool account pool slots time_zone idle_time")) {
    if (!entry.keys[key].empty()) lines.push_back(key + ": " + yaml_word(entry.keys[key]));
  }
  if (!entry.command.empty()) lines.push_back("command: " + yaml_list(split_words(entry.command)));
  if (!entry.windows.empty()) lines.push_back("windows: " + yaml_list(entry.windows));
  return lines;
}

// The files that the entry rests on. It goes into the last.
std::vector<std::string> files_for(const NewEntry& entry) {
  if (entry.system) return {config_files("").front()};
  return config_files(environment_value("CJS_CONFIG"));
}

// Their texts with the entry added. Throws unless they then make a configuration that has it.
std::vector<ConfigText> draft_with(const NewEntry& entry, const std::vector<std::string>& lines) {
  std::vector<ConfigText> files;
  for (const std::string& path : files_for(entry)) {
    files.push_back({std::filesystem::absolute(path), std::filesystem::exists(path) ? read_file(path) : ""});
  }
  ConfigText& last = files.back();
  last.text = with_entry(last.text, last.path, entry.name, lines);
  try {
    if (read_config_texts(files).find(entry.name) == nullptr) throw Error("it would be a pool, or not enabled");
  } catch (const Error& error) {
    throw Error(fmt::format("{} is not added: {}", one_line(entry.name), error.what()));
  }
  return files;
}

void save_entry(const NewEntry& entry, const std::vector<std::string>& lines) {
  namespace fs = std::filesystem;
  const fs::path path = fs::weakly_canonical(fs::absolute(files_for(entry).back()));  // a link to it stays a link
  fs::create_directories(path.parent_path());
  // A lab's PCs may be registered side by side. Some network file systems lock no directories.
  const Fd turn(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  flock(turn.get(), LOCK_EX);
  const auto mode = fs::exists(path) ? static_cast<unsigned>(fs::status(path).permissions()) : 0644U;
  write_file(path, draft_with(entry, lines).back().text, mode);
  fs::permissions(path, static_cast<fs::perms>(mode));
}

DiscoveryStep discover_entry(const NewEntry& entry) {
  const DiscoveryRequest request{draft_with(entry, entry_lines(entry)), entry.name, entry.keys.at("kind").empty(),
                                 entry.is_enrolling || isatty(STDIN_FILENO) != 0, environment_value("SSH_AUTH_SOCK")};
  Connection core = call_core("discover");
  core.send(request);
  bool asked_secret = false;
  auto step = core.receive<DiscoveryStep>();
  for (; !step.prompt.empty(); step = core.receive<DiscoveryStep>()) {
    asked_secret = asked_secret || !step.echo;
    core.send(entry.is_enrolling ? answer_for_pc(step.prompt) : ask_at_login(step.prompt, step.echo));
  }
  if (asked_secret) fmt::print("This login needs you. `cjs login {}` makes one that is kept.\n", entry.name);
  return step;
}

}  // namespace

void check_entry(const NewEntry& entry) {
  if (!is_safe_name(entry.name)) throw Error("a name is letters, digits and _ . -, not " + one_line(entry.name));
  draft_with(entry, entry_lines(entry));
}

void add_entry(NewEntry entry) {
  check_entry(entry);
  Survey survey;
  if (!entry.unchecked) {
    DiscoveryStep found = discover_entry(entry);
    entry.keys["kind"] = found.kind;
    if (entry.keys["path"].empty()) entry.keys["path"] = found.path;
    if (found.kind != "host") survey = std::move(found.survey);
  }
  std::vector<std::string> lines = entry_lines(entry);
  std::ranges::copy(survey_lines(survey), std::back_inserter(lines));
  if (!entry.dry_run) save_entry(entry, lines);
  fmt::print("{} to {}:\n  {}:\n    {}\n", entry.dry_run ? "Would add" : "Added", files_for(entry).back(), entry.name,
             join(lines, "\n    "));
  if (!entry.dry_run) fmt::print("Try it with: cjs doctor {}\n", entry.name);
}

namespace {

void add_host_options(CLI::App& command, NewEntry& host) {
  host.keys["kind"] = "host";
  command.add_option("--time-zone", host.keys["time_zone"], "Of its windows; default: this machine's");
  command.add_option("--pool", host.keys["pool"], "The pool that it joins");
  command.add_option("--slots", host.keys["slots"], "How many of its CPUs to use; default: all");
  command.add_option("--idle-time", host.keys["idle_time"],
                     "For how long pipelines stay away after a person, or off; default: 10m");
}

void add_enrol_command(CLI::App& hosts) {
  CLI::App* command = hosts.add_subcommand("enrol", "From a PC: ssh MASTER cjs host enrol NAME ... | sh");
  const auto pc = std::make_shared<Enrolment>();
  command->add_option("name", pc->entry.name, "What to call it")->required();
  command->add_option("address", pc->address, "Where to reach it; default: where the login comes from");
  command->add_option("--user", pc->user, "The account there; default: the same name as here");
  command->add_option("--port", pc->port, "Of its sshd");
  command->add_option("-w,--window", pc->windows,
                      "When it may be used, as in 18:00-08:00 or sat-sun all-day; repeatable");
  command->add_option("-i,--identity-file", pc->entry.keys["identity_file"],
                      "The SSH key to let in; default: ~/.ssh/cjs_pcs, which is made");
  command->add_option("--spool", pc->entry.keys["spool"], "Where files go there; default: ~/.cjs");
  add_host_options(*command, pc->entry);
  command->callback([pc] { enrol(*pc); });
}

std::shared_ptr<NewEntry> add_entry_options(CLI::App& command) {
  auto entry = std::make_shared<NewEntry>();
  command.add_option("name", entry->name, "What to call it")->required();
  command.add_option("host", entry->keys["ssh"], "[user@]host[:port] or an SSH alias; default: this machine");
  command.add_option("--command", entry->command, "In place of host: a command that opens a shell there");
  command.add_option("-i,--identity-file", entry->keys["identity_file"], "The SSH key to log in with");
  command.add_option("--known-hosts", entry->keys["known_hosts"], "The file of host keys");
  command.add_option("--spool", entry->keys["spool"], "Where jobs' files go there; default: ~/.cjs");
  command.add_flag("--system", entry->system, "Write /etc/cjs/clusters.yaml, for all users");
  command.add_flag("-n,--dry-run", entry->dry_run, "Only print the entry");
  command.callback([entry] { add_entry(*entry); });
  return entry;
}

const CommandGroup kClusterCommands([](CLI::App& app) {
  CLI::App* clusters = app.add_subcommand("cluster", "Add a cluster to the configuration")->require_subcommand(1);
  CLI::App* add = clusters->add_subcommand("add", "Find a cluster's scheduler, queues and limits, and write its entry");
  const auto cluster = add_entry_options(*add);
  add->add_option("--kind", cluster->keys["kind"], "Its scheduler; default: find out")
      ->check(CLI::IsMember(kind_names()));
  add->add_option("--path", cluster->keys["path"], "Where its commands are; default: find out");
  add->add_option("-A,--account", cluster->keys["account"], "The account for jobs that name none");

  CLI::App* hosts = app.add_subcommand("host", "Add a machine that has no scheduler")->require_subcommand(1);
  CLI::App* record = hosts->add_subcommand("register", "Log in to a PC, and write its entry");
  const auto host = add_entry_options(*record);
  record
      ->add_option("-w,--window", host->windows,
                   "When it may be used, as in 18:00-08:00 or 'sat-sun all-day'; repeatable")
      ->allow_extra_args(false);
  add_host_options(*record, *host);
  record->add_flag("--no-check", host->unchecked, "Do not log in, as for a PC that is switched off");
  add_enrol_command(*hosts);
});

}  // namespace
}  // namespace cjs
