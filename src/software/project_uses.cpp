#include "software/project_uses.hpp"

#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "software/projects.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// It then installs in whatever the site has, which may be why it does.
bool uses_sites_python(const Statement& statement) {
  if (const auto conda = conda_command(statement)) return !conda->is_sourced || conda->environment;
  return is_word_among(statement.text_at(0), "module ml") &&
         std::ranges::any_of(statement.words, [](const Statement::Word& word) {
           return contains(lower(word.typed), "python") || contains(lower(word.typed), "conda");
         });
}

// The script may fetch or write its files first.
bool can_be_done_here(const InstallCommand& install) {
  return install.is_known && std::ranges::all_of(install.files, [&](const std::string& file) {
           return access(path_from(install.directory, file).c_str(), R_OK) == 0;
         });
}

}  // namespace

void ProjectUses::begin(const std::vector<Statement>& statements) {
  std::optional<VenvCommand> venv;
  for (const Statement& statement : statements) {
    if (!statement.is_shell()) continue;
    if (const auto command = uv_command(statement)) add_to_uv(*command);
    const auto install = install_command(statement);
    const auto creation = venv_command(statement);
    can_make_ = can_make_ && uses_.can_edit(statement) && !uses_sites_python(statement) &&
                (!install || can_be_done_here(*install)) && (!creation || (creation->is_plain && !venv));
    if (creation) venv = creation;
    if (install) installs_.push_back(*install);
  }
  if (!venv || installs_.empty()) return;
  if (can_make_) make_from_installs(statements, venv->python);
  can_make_ = false;
  if (made_) made_at_[venv->pattern] = *made_;
  // Otherwise the script makes its own there, whatever is here.
  if (!made_ && !has_wildcard(venv->pattern)) uses_.pass_by(unescaped(venv->pattern));
}

void ProjectUses::finish(const std::vector<Statement>& statements) {
  const bool has_requirements = std::ranges::any_of(installs_, [](const auto& each) { return !each.files.empty(); });
  // An environment that is not here is the cluster's.
  const auto activates = [](const Statement& each) {
    return each.words.size() > 1 && each.words[1].program().starts_with("activate");
  };
  if (can_make_ && has_requirements && uses_.software.uses.empty() && std::ranges::none_of(statements, activates))
    make_from_installs(statements, "python3");
}

void ProjectUses::make_from_installs(const std::vector<Statement>& statements, const std::string& python) {
  const auto installs_it = [](const Statement& each) { return each.is_shell() && install_command(each); };
  const auto runs_pip = [&](const Statement& each) {
    return !installs_it(each) && each.is_shell() &&
           (each.words[0].program().starts_with("pip") || each.text_at(2) == "pip");
  };
  const std::string place = uses_.place(*std::ranges::find_if(statements, installs_it));
  std::vector<InstallCommand> installs = installs_;
  if (std::ranges::any_of(statements, runs_pip)) installs.push_back({installs_[0].directory, {"pip"}});
  made_ = uses_.use_made(recipe_of(python, installs), installs_[0].directory,
                         [&] { return make_environment({uses_.software.tool_variables}, python, installs, place); });
  if (!made_) return;
  uses_[*made_].label = "what " + place + " installs";
  for (const Statement& statement : statements) skip_if_done(statement);
}

bool ProjectUses::skip_if_done(const Statement& statement) {
  if (!made_ || !uses_.can_edit(statement)) return false;
  const bool installs = install_command(statement).has_value();
  if (!installs && !venv_command(statement)) return false;
  uses_.edit(uses_.software.edits, statement.begin, statement.end,
             !installs        ? ":"
             : uses_.is_csh() ? "source " + Uses::word_for(*made_, "/bin/activate.csh")
                              : ". " + Uses::word_for(*made_, "/bin/activate"));
  return true;
}

bool ProjectUses::read_making(const Statement& statement) {
  if (skip_if_done(statement)) return true;
  if (const auto command = uv_command(statement)) read_uv(statement, *command);
  for (const Statement::Word& word : statement.words) {
    const std::string above = above_bin(word.pattern);
    const std::string below = word.pattern.substr(above.size());
    if (is_made_at(above) && !has_wildcard(below) && uses_.can_edit(statement))
      uses_.edit(uses_.software.edits, word.begin, word.end, Uses::word_for(made_at_[above], unescaped(below)));
  }
  return false;
}

// Returns whether it asks for anything new.
bool ProjectUses::add_to_uv(const UvCommand& command) {
  const auto add = [](std::vector<std::string>& all, const std::vector<std::string>& words) {
    const std::size_t before = all.size();
    for (auto word = words.begin(); word != words.end();) {
      const bool has_value = word->starts_with('-') && word + 1 != words.end() && !word[1].starts_with('-');
      const std::span option(word, has_value ? 2 : 1);
      if (std::search(all.begin(), all.end(), option.begin(), option.end()) == all.end())
        all.insert(all.end(), option.begin(), option.end());
      word += std::ssize(option);
    }
    return all.size() != before;
  };
  const bool has_new_options = add(uv_.options, command.options);
  return add(uv_.extras, command.extras) || has_new_options;
}

void ProjectUses::read_uv(const Statement& statement, const UvCommand& command) {
  const std::string project = project_above(command.directory);
  if (project.empty()) return;
  const std::string own = project + "/.venv";
  const bool is_more = add_to_uv(command);
  if (synced_ && (is_more || uses_[*synced_].project != project))
    uses_[*synced_].problem = uses_.place(statement) + " asks uv for a second environment";
  if (!synced_) {
    synced_ = uses_.use_made(recipe_of(project, uv_), project, [&] {
      return !command.syncs && uses_.is_environment(own)
                 ? own
                 : sync_project({uses_.software.tool_variables}, project, uv_, uses_.place(statement));
    });
    if (!synced_) return;
    EnvironmentUse& used = uses_[*synced_];
    used.label = "the uv project " + project;
    used.environment.has_uv = true;
    used.places[own] = "";
    uses_.aliases[own] = own;
    made_at_[literal_glob(own)] = *synced_;
  }
  const Statement::Word& word = statement.words[command.first];
  if (uses_.can_edit(statement)) uses_.edit(uses_.software.edits, word.begin, word.end, kSoftwareWord + "/bin/uv");
}

// Jobs share one build of an environment, so what the script would install in it must be there already.
bool ProjectUses::read_install(const Statement& statement) {
  const auto install = install_command(statement);
  if (!install) return false;
  const Statement::Word& program = statement.words[0];
  const bool is_on_path = !contains(program.typed, "/") || program.program() == "uv";
  const std::string prefix = !is_on_path ? above_bin(program.path()) : uses_.path.empty() ? "" : uses_.path[0].prefix;
  if (!uses_.is_environment(prefix)) return true;
  const Uses::Number number = is_on_path ? uses_.use(uses_.path[0]) : uses_.use(prefix);
  if (!number || !can_be_done_here(*install) || !uses_.can_edit(statement)) return true;
  EnvironmentUse& used = uses_[*number];
  used.is_installed_in = true;
  uses_.edit(uses_.software.edits, program.begin, program.begin, kSoftwareWord + "/install ");
  if (!uses_.job.reach && !would_change_nothing({uses_.software.tool_variables}, used.environment, *install))
    used.problem = uses_.place(statement) + " would add to it, and jobs share one build; run that line here first";
  return true;
}

}  // namespace cjs
