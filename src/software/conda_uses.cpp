#include "software/conda_uses.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "software/conda_places.hpp"
#include "software/installed.hpp"
#include "stage/paths.hpp"

namespace cjs {

std::optional<std::string> root_of_conda_file(const std::string& path) {
  const std::string name = name_of(path);
  if (!is_word_among(name.substr(0, name.find('.')), "conda mamba micromamba")) return {};
  for (const std::string directory : {"/etc/profile.d/", "/condabin/", "/bin/"}) {
    if (path.ends_with(directory + name)) return path.substr(0, path.size() - directory.size() - name.size());
  }
  return {};
}

bool CondaUses::read(const Statement& statement) {
  for (const Mention& mention : statement.mentions) {
    const auto root = root_of_conda_file(mention.pattern);
    if (root && !has_wildcard(*root)) add_once(uses_.software.conda_roots, unescaped(*root));
  }
  if (uses_.can_edit(statement)) edit_setting_up(statement);
  const auto command = conda_command(statement);
  if (!command) return false;
  if (command->is_sourced && statement.words[1].text != "activate") {
    const std::string root = above_bin(statement.words[1].path());
    if (!command->environment && !is_conda_root(root)) return false;  // a venv's
    if (!root.empty()) add_once(uses_.software.conda_roots, root);
  }
  if (uses_.can_edit(statement)) edit_command(statement, *command);
  needs_real_conda_ = needs_real_conda_ || command->kind == CondaCommand::Kind::change;
  if (command->kind == CondaCommand::Kind::activate || command->environment) use(statement, *command);
  return command->kind != CondaCommand::Kind::run;
}

void CondaUses::use(const Statement& statement, const CondaCommand& command) {
  const Statement::Word word = command.environment.value_or(Statement::Word{"base"});
  const bool is_path = word.text.empty() ? is_conda_prefix(word.path()) : contains(word.text, "/");
  const std::string name = word.program();
  const std::string prefix = !is_path               ? conda_prefix_named(name, uses_.software.conda_roots, uses_.job)
                             : !word.path().empty() ? word.path()
                                                    : path_from(uses_.job.workdir, word.text);
  const bool is_here = !prefix.empty() && is_conda_prefix(prefix);
  if (is_here) uses_.path.insert(uses_.path.begin(), {prefix});
  if (name == "base" && !is_path) return;  // often only on the way to another
  const Uses::Number number = is_here ? uses_.use(prefix) : std::nullopt;
  needs_real_conda_ = needs_real_conda_ || !number;
  if (!number) return;
  EnvironmentUse& used = uses_[*number];
  used.is_active = used.is_active || (uses_.is_csh() && command.kind == CondaCommand::Kind::activate);
  if (is_path) {
    const auto mention = std::ranges::find(statement.mentions, word.typed, &Mention::typed);
    return uses_.use_at(statement,
                        mention != statement.mentions.end()
                            ? *mention
                            : Mention{.typed = word.typed, .is_clusters = word.typed.starts_with('/')},
                        prefix, "");
  }
  used.label = "conda's " + name;
  add_once(used.conda_names, name);
  add_once(used.known_as, name);
}

// Whatever the script has done to get conda, and whichever shell it is.
void CondaUses::edit_command(const Statement& statement, const CondaCommand& command) {
  const Statement::Word& first = statement.words[command.first];
  const std::size_t end = command.is_sourced ? statement.words[1].end : first.end;
  const std::string verb = command.is_sourced ? " activate" : "";
  if (uses_.is_csh() || command.first != 0 || command.kind == CondaCommand::Kind::run)
    return uses_.edit(edits_, first.begin, end, kSoftwareWord + "/bin/conda" + verb);
  uses_.edit(edits_, statement.begin, statement.begin, "{ . " + kSoftwareWord + "/etc/profile.d/conda.sh; ");
  uses_.edit(edits_, first.begin, end, "conda" + verb);
  uses_.edit(edits_, statement.end, statement.end, "; }");
}

void CondaUses::edit_setting_up(const Statement& statement) {
  if (statement.words.size() < 2) return;
  const Statement::Word& word = statement.words[1];
  const bool sources = is_word_among(statement.text_at(0), "source .");
  const std::string small = lower(word.typed);
  if (sources && root_of_conda_file(word.pattern)) {
    uses_.edit(edits_, word.begin, word.end, uses_.is_csh() ? "/dev/null" : kSoftwareWord + "/etc/profile.d/conda.sh");
  } else if (sources && !uses_.is_csh() && is_word_among(word.program(), ".bashrc .bash_profile .profile .zshrc")) {
    // It is read for conda's sake, and need not exist there.
    uses_.edit(edits_, statement.begin, statement.begin, "{ [ ! -r " + word.typed + " ] || ");
    uses_.edit(edits_, statement.end, statement.end, "; }");
  } else if (statement.text_at(0) == "eval" && contains(small, "shell") && contains(small, "hook") &&
             (contains(small, "conda") || contains(small, "mamba"))) {
    uses_.edit(edits_, word.begin, word.end, ":");
  }
}

bool CondaUses::finish() {
  if (std::ranges::none_of(uses_.software.uses, [](const auto& each) { return each.environment.is_conda; }))
    return true;
  std::ranges::move(edits_, std::back_inserter(uses_.software.edits));
  return !needs_real_conda_;
}

}  // namespace cjs
