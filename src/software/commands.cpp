#include "software/commands.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

struct ToolOption {
  std::string name;  // empty for an operand
  std::optional<Statement::Word> value;
};

// `valued` are the options that take the next word. With `stops`, the first operand is the last that is read.
std::vector<ToolOption> tool_options(const Statement& statement, std::size_t from, std::string_view valued,
                                     bool stops) {
  std::vector<ToolOption> options;
  for (std::size_t index = from; index < statement.words.size(); ++index) {
    const Statement::Word& word = statement.words[index];
    const std::size_t equals = word.typed.find('=');
    if (!word.typed.starts_with('-')) {
      options.push_back({"", word});
      if (stops) break;
    } else if (word.typed.starts_with("--") && equals != std::string::npos) {
      const std::string value = word.text.empty() ? "" : word.text.substr(equals + 1);
      options.push_back({word.typed.substr(0, equals), Statement::Word{value, value}});
    } else if (is_word_among(word.text, valued) && index + 1 < statement.words.size()) {
      options.push_back({word.text, statement.words[++index]});
    } else {
      options.push_back({word.typed});
    }
  }
  return options;
}

// After a launcher such as srun or time, it need not be the first word.
std::optional<std::size_t> find_program(const Statement& statement, std::string_view programs) {
  if (is_word_among(statement.text_at(0), "echo printf module ml which type command ssh apptainer singularity"))
    return {};
  for (std::size_t index = 0; index < statement.words.size(); ++index) {
    if (is_word_among(statement.words[index].program(), programs)) return index;
  }
  return {};
}

bool runs_module(const Statement& statement, std::string_view modules) {
  return statement.text_at(1) == "-m" && is_word_among(statement.text_at(2), modules) &&
         statement.words[0].program().starts_with("python");
}

}  // namespace

std::optional<CondaCommand> conda_command(const Statement& statement) {
  using enum CondaCommand::Kind;
  CondaCommand command;
  if (is_word_among(statement.text_at(0), "source .")) {
    if (statement.words.size() < 2 || statement.words[1].program() != "activate") return {};
    command = {.kind = activate, .is_sourced = true};
  } else if (const auto first = find_program(statement, "conda mamba micromamba")) {
    const std::string& verb = statement.text_at(*first + 1);
    const bool changes = is_word_among(verb == "env" ? statement.text_at(*first + 2) : verb,
                                       "create install update upgrade remove uninstall");
    if (*first != 0 && verb != "run" && !changes) return {};
    command = {verb == "activate" ? activate : verb == "run" ? run : changes ? change : other, *first};
  } else {
    return {};
  }
  for (const auto& [name, value] :
       tool_options(statement, command.first + 2, "-n --name -p --prefix --cwd -r --root-prefix -a --attach", true)) {
    if (is_word_among(name, "-n --name -p --prefix") || (name.empty() && command.kind == activate))
      command.environment = value;
  }
  return command;
}

std::optional<UvCommand> uv_command(const Statement& statement) {
  constexpr std::string_view kSelecting = "--extra --no-extra --group --no-group --only-group --package -p --python";
  constexpr std::string_view kSelectingFlags =
      "--all-extras --all-groups --all-packages --dev --no-dev --only-dev --no-default-groups --no-editable --frozen "
      "--locked --offline --no-install-project";
  static const std::string valued =
      std::string(kSelecting) +
      " --project --directory -w --with --with-requirements --with-editable --env-file --index --default-index -i "
      "--index-url --extra-index-url -f --find-links --cache-dir --config-file --color --link-mode";
  const auto first = find_program(statement, "uv");
  if (!first || !is_word_among(statement.text_at(*first + 1), "run sync")) return {};
  UvCommand command{*first, statement.directory(*first + 1)};
  for (const auto& [name, value] : tool_options(statement, *first + 2, valued, true)) {
    const std::string text = value ? value->value() : "";
    if (is_word_among(name, "--no-project --script -s --isolated --active")) return {};
    if (name == "--no-sync") command.syncs = false;
    if (is_word_among(name, kSelectingFlags)) command.options.push_back(name);
    if (is_word_among(name, kSelecting)) command.options.insert(command.options.end(), {name, text});
    if (is_word_among(name, "-w --with")) command.extras.push_back(text);
    if (name == "--with-requirements") command.extras.insert(command.extras.end(), {"-r", text});
    if (is_word_among(name, "--project --directory"))
      command.directory = text.empty() || command.directory.empty() ? "" : path_from(command.directory, text);
  }
  return command;
}

std::optional<InstallCommand> install_command(const Statement& statement) {
  constexpr std::string_view kFiles = "-r --requirement --requirements -c --constraint";
  constexpr std::string_view kPassed =
      "-e --editable -i --index-url --extra-index-url -f --find-links --no-binary --only-binary";
  constexpr std::string_view kPassedFlags =
      "--no-deps --no-index --pre --require-hashes --no-build-isolation --offline";
  constexpr std::string_view kOfNoEffect =
      "-q -qq --quiet -v --verbose --user --no-cache-dir --no-cache --cache-dir -U --upgrade --no-input --system "
      "--disable-pip-version-check --no-warn-script-location --break-system-packages --prefer-binary --progress-bar";
  static const std::string valued = std::string(kFiles) + " " + std::string(kPassed) + " --cache-dir --progress-bar";
  if (statement.words.empty()) return {};
  const std::string program = statement.words[0].program();
  const std::size_t verb = runs_module(statement, "pip")                      ? 3
                           : program == "uv" && statement.text_at(1) == "pip" ? 2
                           : program == "pip" || program.starts_with("pip3")  ? 1
                                                                              : 0;
  const bool syncs = verb == 2 && statement.text_at(verb) == "sync";
  if (verb == 0 || (statement.text_at(verb) != "install" && !syncs)) return {};
  InstallCommand command{statement.directory(verb)};
  const std::vector<ToolOption> options = tool_options(statement, verb + 1, valued, false);
  const bool upgrades =
      std::ranges::any_of(options, [](const auto& each) { return is_word_among(each.name, "-U --upgrade"); });
  for (const auto& [name, value] : options) {
    if (is_word_among(name, kOfNoEffect)) continue;
    const std::string text = value ? value->value() : "";
    if (name.empty() && upgrades && is_word_among(text, "pip setuptools wheel")) continue;
    if ((value && text.empty()) ||
        (!name.empty() && !is_word_among(name, valued) && !is_word_among(name, kPassedFlags)))
      command.is_known = false;
    if (is_word_among(name, kFiles) || (syncs && name.empty())) command.files.push_back(text);
    if (!name.empty() || syncs) command.arguments.push_back(name.empty() ? "-r" : name);
    if (value) command.arguments.push_back(text);
  }
  command.is_known = command.is_known && !command.directory.empty();
  return command;
}

std::optional<VenvCommand> venv_command(const Statement& statement) {
  if (statement.words.empty()) return {};
  const std::string program = statement.words[0].program();
  const bool is_uv = program == "uv" && statement.text_at(1) == "venv";
  const std::size_t from = runs_module(statement, "venv virtualenv") ? 3 : is_uv ? 2 : program == "virtualenv" ? 1 : 0;
  if (from == 0) return {};
  VenvCommand command{is_uv ? parent_of(statement.words[1].pattern) + "/.venv" : "",
                      from == 3 ? statement.words[0].value() : "python3"};
  for (const auto& [name, value] : tool_options(statement, from, "-p --python --prompt", false)) {
    if (name.empty()) command.pattern = value->pattern;
    if (is_word_among(name, "-p --python") && value) command.python = value->value();
    if (is_word_among(name, "--system-site-packages --no-download")) command.is_plain = false;
  }
  command.is_plain = command.is_plain && !command.python.empty() && command.pattern.starts_with('/');
  return command;
}

}  // namespace cjs
