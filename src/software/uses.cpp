#include "software/uses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "software/conda_places.hpp"
#include "software/installed.hpp"
#include "stage/aliases.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// `path`, with the links above its last part followed.
std::string place_of(const std::string& path) { return path_from(real_path(parent_of(path)), name_of(path)); }

StringMap variables_for_tools(const JobSpec& job) {
  StringMap variables;
  for (const StringMap* given : {&job.exported, &job.variables}) {
    for (const auto& [name, value] : *given) {
      if (name.starts_with("UV_") || name.starts_with("PIP_") || is_word_among(name, "CONDA_EXE MAMBA_EXE NETRC"))
        variables[name] = value;
    }
  }
  if (job.origin.contains("PBS_O_PATH")) variables["PATH"] = job.origin.at("PBS_O_PATH");
  return variables;
}

}  // namespace

Uses::Uses(const JobSpec& job, const Software& parents) : job(job), parents_(parents) {
  software.tool_variables = job.reach ? parents.tool_variables : variables_for_tools(job);
  for (const std::string& entry : split(value_or_empty(job.exported, "PATH"), ':')) {
    if (!entry.starts_with('/') || name_of(path_from("/", entry)) != "bin") continue;
    std::string prefix = parent_of(path_from("/", entry));
    for (const EnvironmentUse& inherited : parents.uses) {
      if (contains(entry, "/e-") && contains(entry, key_of(inherited.environment)))
        prefix = inherited.environment.prefix;
    }
    path.push_back({prefix, true});
  }
  while (!path.empty() && !is_environment(path.back().prefix)) path.pop_back();
}

bool Uses::is_environment(const std::string& prefix) {
  if (prefix.size() < 2 || prefix == "/usr" || prefix == "/usr/local") return false;
  const auto [known, is_new] = environments_.try_emplace(prefix);
  if (is_new) known->second = is_environment_prefix(prefix);
  return known->second;
}

Uses::Number Uses::use(const std::string& prefix) {
  std::vector<EnvironmentUse>& uses = software.uses;
  const std::string real = real_path(prefix);
  const auto is_it = [&](const EnvironmentUse& each) { return each.environment.prefix == real; };
  if (const auto known = std::ranges::find_if(uses, is_it); known != uses.end()) return known - uses.begin();
  const auto inherited = std::ranges::find_if(parents_.uses, is_it);
  const bool is_inherited = inherited != parents_.uses.end();
  if (job.reach && !is_inherited && !is_within(real, job.workdir)) return {};
  uses.push_back(
      {.label = is_within(prefix, job.workdir) && prefix != job.workdir ? path_below(job.workdir, prefix) : prefix,
       .environment = is_inherited ? inherited->environment : describe_environment(real),
       .project = job.reach ? "" : parent_of(place_of(prefix))});
  if (is_inherited) uses.back().known_as = inherited->known_as;
  return uses.size() - 1;
}

Uses::Number Uses::use(const OnPath& entry) {
  const Number number = use(entry.prefix);
  if (!number) return {};
  EnvironmentUse& used = (*this)[*number];
  used.is_active = used.is_active || entry.is_exported;
  if (!is_conda_root(entry.prefix)) return number;
  add_once(used.conda_names, "base");
  if (!entry.is_exported) add_once(used.known_as, entry.prefix);
  return number;
}

Uses::Number Uses::use_made(const std::string& recipe, const std::string& project,
                            const std::function<std::string()>& make) {
  const auto inherited = std::ranges::find(parents_.uses, recipe, &EnvironmentUse::recipe);
  if (job.reach && inherited == parents_.uses.end()) return {};
  const Number number = use(job.reach ? inherited->environment.prefix : make());
  if (!number) return {};
  (*this)[*number].recipe = recipe;
  (*this)[*number].project = project;
  return number;
}

void Uses::use_at(const Statement& statement, const Mention& mention, const std::string& prefix,
                  const std::string& part) {
  const Number number = use(prefix);
  if (!number) return;
  EnvironmentUse& used = (*this)[*number];
  const std::string there = place_of(prefix) + part;
  used.places[there] = part;
  aliases[there] = aliases[prefix + part] = there;
  const auto holds_it = [&](const auto& alias) { return is_within(prefix, alias.first); };
  const bool is_outside = mention.is_clusters && std::ranges::none_of(job.aliases, holds_it);
  if (is_outside) add_once(used.known_as, prefix);
  if (!reading.empty() && (is_outside || mention.typed.starts_with('/') || mention.typed.starts_with('~') ||
                           contains(mention.typed, "HOME")))
    used.problem = place(statement) + " names it by a path of this machine, which only the job's own script may";
  if (!is_outside || !reading.empty()) return;
  const auto [spelt, is_new] = spelt_out_.try_emplace(prefix + part);
  if (is_new) spelt->second = is_spelt_out(job, prefix + part);
  if (spelt->second) return;
  // It is put together from variables.
  const auto word = std::ranges::find(statement.words, mention.typed, &Statement::Word::typed);
  if (word != statement.words.end() && is_within(word->path(), prefix) && can_edit(statement)) {
    edit(software.edits, word->begin, word->end, word_for(*number, word->path().substr(prefix.size())));
  } else {
    used.is_active = true;
  }
}

std::string Uses::place(const Statement& statement) const {
  return fmt::format("{}, line {}", reading.empty() ? job.name : name_of(reading), statement.line);
}

bool Uses::is_csh() const {
  const std::string_view script = job.script;
  return script.starts_with("#!") ? contains(script.substr(0, script.find('\n')), "csh") : job.shell.ends_with("csh");
}

bool Uses::can_edit(const Statement& statement) const {
  return reading.empty() && job.command.empty() && statement.is_shell();
}

void Uses::edit(std::vector<ScriptEdit>& edits, std::size_t begin, std::size_t end, std::string text) {
  if (begin != end && !edited_.insert(begin).second) return;
  for (auto lines = std::ranges::count(job.script.substr(begin, end - begin), '\n'); lines > 0; --lines)
    text += " \\\n";
  edits.push_back({begin, end, std::move(text)});
}

std::string Uses::word_for(std::size_t number, const std::string& below) {
  return kSoftwareWord + environment_link(number) + (below.empty() ? "" : sh_quote(below));
}

std::string above_bin(const std::string& path) {
  const std::size_t at = (path + "/").rfind("/bin/");
  return at == std::string::npos ? "" : path.substr(0, at);
}

bool is_spelt_out(const JobSpec& job, const std::string& path) {
  const JobSpec only{.aliases = {{path, path}}, .origin = job.origin};
  const auto has_it = [&](const std::string& text, TextKind kind) {
    return with_copy_paths(text, kind, only, {.login = {.ssh = "any"}}, "/") != text;
  };
  return has_it(job.script, TextKind::script) ||
         std::ranges::any_of(job.command, [&](const std::string& word) { return has_it(word, TextKind::value); }) ||
         std::ranges::any_of(job.variables, [&](const auto& each) { return has_it(each.second, TextKind::value); });
}

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

}  // namespace cjs
