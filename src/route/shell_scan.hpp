// Enough of sh and csh to find a script's commands and words. It runs and expands nothing.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace cjs {

struct ShellWord {
  std::string text;  // without quotes, and cut at the first thing that the shell would expand
  bool literal = true;
  std::size_t begin = 0;  // in the script
  std::size_t end = 0;
};

struct ShellCommand {
  std::vector<ShellWord> words;  // without `then`, `do` and their like; ":" if there are only redirections
  std::vector<ShellWord> redirected;
  std::vector<ShellWord> here_documents;  // only where they begin and end
  bool certain = true;                    // not in a branch, loop or function, and with no fallback after ||
  // It is a command, and runs unless an earlier one fails: perhaps in a `for` loop or after &&, but behind no test.
  bool plain = true;
  bool is_function_name = false;  // name() or `function name`
};

class ShellCommands {
 public:
  explicit ShellCommands(std::vector<ShellCommand> commands)
      : commands_(std::make_shared<const std::vector<ShellCommand>>(std::move(commands))) {}
  auto begin() const { return commands_->begin(); }
  auto end() const { return commands_->end(); }
  bool empty() const { return commands_->empty(); }

 private:
  std::shared_ptr<const std::vector<ShellCommand>> commands_;
};

// None, if the #! line names something other than a shell. To ask again for the same script costs next to nothing.
ShellCommands scan_commands(const std::string& script);

// The module names in `module load a b` and its like, as indices into the words.
struct ModuleWords {
  std::vector<std::size_t> loaded;
  std::vector<std::size_t> unloaded;
};
ModuleWords module_words(const ShellCommand& command);

}  // namespace cjs
