#include "adapters/scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "config/config.hpp"
#include "embedded/host.hpp"
#include "embedded/nqs.hpp"
#include "embedded/pbs.hpp"
#include "embedded/scheduler.hpp"
#include "embedded/slurm.hpp"
#include "job/script.hpp"
#include "job/values.hpp"

namespace cjs::adapters {
namespace {

// In seconds or kibibytes; 0 if the resource is no valid limit of that kind.
std::int64_t ulimit_value(const Resources& resources, const std::string& name) {
  const auto found = resources.other.find(name);
  if (found == resources.other.end()) return 0;
  if (is_one_of(name, {"cput", "pcput"})) return seconds_in(found->second);
  return is_one_of(name, {"vmem", "pvmem"}) ? in_units(bytes_in(found->second), kKibibyte) : 0;
}

// None of a line that only the site itself can make sense of.
Words words_after(const std::string& prefix, const std::string& line) {
  try {
    const auto directives = read_directives(line, "", prefix);
    return directives.empty() ? Words{} : directives[0].words;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Scheduler::Scheduler(const ClusterConfig& cluster)
    : kind_(to_string(cluster.kind)),
      preamble_("export CJS_AGENT=1\n"),
      commands_(cluster.commands),
      directives_(cluster.directives),
      syntax_(traits_of(cluster).submit_syntax) {
  if (!cluster.path.empty()) preamble_ += fmt::format("PATH={}:$PATH\n", remote_path_word(cluster.path));
}

// The job's own options go on the command line, where they are quoted. Some schedulers ignore the first line and
// give the rest to the user's login shell, so it means the same in csh.
std::string Scheduler::batch_script(const SiteRequest& request, const std::string& token,
                                    const std::string& directory) const {
  const std::string wrapper = sh_quote(directory + "/wrapper");
  const Words commands{fmt::format("test -r {} || exit 0", wrapper),
                       fmt::format("exec /bin/sh {} {}\n", wrapper, sh_quote(token))};
  Words remarks = not_passed_on(request);
  if (!remarks.empty()) remarks = {"# This scheduler is not told of: " + one_line(join(remarks, ", "))};
  return join(Words{"#!/bin/sh"} + directives_ + remarks + commands, "\n");
}

Words Scheduler::entry_values(const std::string& option) const {
  if (syntax_ == nullptr) return {};
  const std::string glued = option.starts_with("--") ? option + "=" : option;
  Words values;
  for (const std::string& line : directives_ + Words{syntax_->prefix + " " + call(syntax_->program)}) {
    const Words words = words_after(syntax_->prefix, line);
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (words[at] == option && at + 1 < words.size()) {
        values.push_back(words[++at]);
      } else if (words[at].starts_with(glued)) {
        values.push_back(words[at].substr(glued.size()));
      }
    }
  }
  return values;
}

Words Scheduler::variable_options(const SiteRequest& request) const {
  if (request.variables.empty()) return {};
  Words items;
  for (const std::string& list : entry_values("-v")) {
    for (const std::string& item : split_list(list)) {
      const std::string name = item.substr(0, item.find('='));
      if (request.variables.contains(name)) continue;
      items.push_back(item != name && contains(item, ",") ? fmt::format("{}='{}'", name, item.substr(name.size() + 1))
                                                          : item);
    }
  }
  for (const auto& [name, value] : request.variables) items.push_back(fmt::format("{}={}", name, value));
  return {"-v", join(items, ",")};
}

Words payers_but(const SiteRequest& request, const Words& passed) {
  Words names;
  for (const auto& [what, name] :
       StringMap{{"account", request.account}, {"project", request.project}, {"group", request.group}}) {
    if (!name.empty() && std::ranges::count(passed, name) == 0) names.push_back(fmt::format("{} {}", what, name));
  }
  return names;
}

std::string Scheduler::ask_command(const Words&) const { return list_command(); }

std::optional<Jobs> Scheduler::parse_ask(const Reply& reply, const Words& ids) const {
  const auto listed = parse_list(reply);
  return listed ? answer_about(ids, *listed, ids) : std::nullopt;
}

std::string Scheduler::find_command(const std::string&) const { return list_command(); }

std::optional<Words> Scheduler::parse_find(const Reply& reply, const std::string& token) const {
  const auto jobs = parse_list(reply);
  if (!jobs) return std::nullopt;
  Words ids;
  for (const ListedJob& job : *jobs) {
    if (job.name == token) ids.push_back(job.id);
  }
  return ids;
}

std::string Scheduler::submit_script(const std::string& directory, const std::string& commands) const {
  return script("enter_spool " + sh_quote(directory) + "\n" + commands);
}

std::string Scheduler::call(const std::string& name, const Words& arguments) const {
  const auto replaced = commands_.find(name);
  const std::string program(replaced == commands_.end() ? name : trim(replaced->second));
  return arguments.empty() ? program : program + " " + sh_words(arguments);
}

std::string Scheduler::with_functions(const std::string& commands) const {
  static const ShellLibrary& library =
      *new ShellLibrary{embedded::scheduler, embedded::host, embedded::nqs, embedded::pbs, embedded::slurm};
  const std::string text = library.script(commands);
  std::string site_commands;
  for (const std::string name :
       {"qstat", "qdel", "pbsnodes", "squeue", "sacct", "scancel", "scontrol", "sinfo", "pbsdsh", "srun"}) {
    if (contains(text, "site_" + name)) site_commands += fmt::format("site_{}() {{\n{} \"$@\"\n}}\n", name, call(name));
  }
  return site_commands + text;
}

void add_option(Words& words, const std::string& option, const std::string& value) {
  if (!value.empty()) words.insert(words.end(), {option, value});
}

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string with_sig(const std::string& signal) {
  return !signal.empty() && std::isupper(static_cast<unsigned char>(signal[0])) ? "SIG" + signal : signal;
}

std::string for_kill(const std::string& signal) {
  return signal == "suspend" ? "STOP" : signal == "resume" ? "CONT" : signal;
}

std::string process_limits(const Resources& resources) {
  std::string commands;
  // In this order, a limit per process comes after the one for the whole job.
  for (const char* name : {"cput", "pcput", "vmem", "pvmem"}) {
    if (const std::int64_t limit = ulimit_value(resources, name)) {
      commands += fmt::format("ulimit -S -{} {} 2>/dev/null\n", contains(name, "cput") ? 't' : 'v', limit);
    }
  }
  return commands;
}

StringMap beyond_process_limits(const Resources& resources) {
  StringMap rest = resources.other;
  std::erase_if(rest, [&](const auto& resource) { return ulimit_value(resources, resource.first) > 0; });
  return rest;
}

std::string Prelude::text() const {
  return fmt::format("{}cjs_remote_id={}\ncjs_queue={}\ncjs_node={}\ncjs_starts_all={}\n", setup, remote_id, queue,
                     node, starts_all ? "1" : "") +
         fmt::format("cjs_nodefile() (\n{}\n)\ncjs_each_node() (\n{}\n)\n", nodefile, each_node);
}

}  // namespace cjs::adapters
