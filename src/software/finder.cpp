#include "software/finder.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "software/conda_places.hpp"
#include "software/conda_uses.hpp"
#include "software/installed.hpp"
#include "software/project_uses.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxScriptsRead = 30;
constexpr std::size_t kMaxScriptBytesRead = 256 << 10;
// They start nothing from PATH.
constexpr std::string_view kPlainCommands =
    ": . [ [[ cat cd chmod clear cp date deactivate echo eval exit export false grep head hostname kill ln ls mkdir ml "
    "module mv popd printf pushd pwd rm set setenv sleep source tail tar tee test touch trap true ulimit umask uname "
    "unset wait wc whoami qsub qstat qdel sbatch squeue scancel cjs ssh";

class ScriptFollower {
 public:
  explicit ScriptFollower(Uses& uses) : uses_(uses), job_(uses.job) {}

  std::vector<Mention> follow() {
    const std::vector<Statement> statements =
        statements_in(job_.command.empty() ? job_.script : sh_words(job_.command), job_.start_dir);
    projects_.begin(statements);
    for (const Statement& statement : statements) read(statement);
    projects_.finish(statements);
    if (!conda_.finish()) uses_.software = {};
    std::ranges::stable_sort(uses_.software.edits, {},
                             [](const auto& edit) { return std::pair(edit.begin, edit.end); });
    return writes_images_ ? std::vector<Mention>{} : std::move(images_);
  }

 private:
  std::vector<Statement> statements_in(const std::string& script, const std::string& start) const {
    JobSpec text{.script = script,
                 .workdir = job_.workdir,
                 .start_dir = start,
                 .aliases = job_.aliases,
                 .origin = job_.origin,
                 .variables = job_.variables,
                 .exported = job_.exported};
    // The script changes these as it activates; what PATH had is looked at apart.
    for (const char* name : {"PATH", "VIRTUAL_ENV", "CONDA_PREFIX"}) text.exported.erase(name);
    return statements_of(text);
  }

  void read(const Statement& statement) {
    // What follows an image is in the container.
    if (read_images(statement) || projects_.read_making(statement)) return;
    const bool is_only_conda = conda_.read(statement);
    for (const Mention& mention : statement.mentions) read_path(statement, mention);
    if (statement.words.empty() || is_only_conda || projects_.read_install(statement)) return;
    read_programs(statement);
    read_scripts_run(statement);
  }

  bool read_images(const Statement& statement) {
    const auto has = [&](std::string_view words) {
      return std::ranges::any_of(statement.words,
                                 [&](const auto& word) { return is_word_among(word.program(), words); });
    };
    const bool is_container = has("apptainer singularity") && !is_word_among(statement.text_at(0), kPlainCommands);
    writes_images_ = writes_images_ || (is_container && has("build pull sign sif overlay -w --writable"));
    for (const Mention& mention : statement.mentions) {
      if (!mention.pattern.ends_with(".sif") && !mention.pattern.ends_with(".simg")) continue;
      writes_images_ = writes_images_ || (mention.use != Mention::Use::read && mention.use != Mention::Use::unknown);
      if (!has_wildcard(mention.pattern)) images_.push_back(mention);
    }
    return is_container;
  }

  void read_path(const Statement& statement, const Mention& mention) {
    std::string above = above_bin(mention.pattern);
    if (above.empty() && contains(mention.pattern, "/site-packages"))
      above = mention.pattern.substr(0, mention.pattern.rfind("/lib/python"));
    if (above.empty() || has_wildcard(above) || projects_.is_made_at(above) || root_of_conda_file(mention.pattern))
      return;
    const std::string prefix = unescaped(above);
    const std::string below = mention.pattern.substr(above.size());
    std::vector<Uses::OnPath>& path = uses_.path;
    if (!uses_.is_environment(prefix)) {
      // The cluster's own then stands before whatever was active. Without an argument it is no installation of conda.
      if (below.starts_with("/bin/activate") && statement.words.size() == 2) path.clear();
      return;
    }
    if (!is_conda_root(prefix)) {
      const bool is_first = !path.empty() && path[0].prefix == prefix;
      if (!is_first && (below == "/bin" || below.starts_with("/bin/activate"))) path.insert(path.begin(), {prefix});
      return uses_.use_at(statement, mention, prefix, is_within(job_.workdir, prefix) ? "/bin" : "");
    }
    // An installation holds other environments, so only what is run from it leads there.
    add_once(uses_.software.conda_roots, prefix);
    if (below == "/bin") {
      path.insert(path.begin(), {prefix, true});
    } else if (below != "/bin/activate" && !has_wildcard(below)) {
      uses_.use_at(statement, mention, prefix, unescaped(below));
    }
  }

  void read_programs(const Statement& statement) {
    const std::vector<Uses::OnPath>& path = uses_.path;
    if (path.empty() || is_word_among(statement.words[0].program(), kPlainCommands)) return;
    for (const Statement::Word& word : statement.words) {
      if (word.text.empty() || contains(word.text, "/") || is_word_among(word.text, kPlainCommands) ||
          word.text == "..")
        continue;
      const auto found = std::ranges::find_if(path, [&](const Uses::OnPath& entry) {
        return access((entry.prefix + "/bin/" + word.text).c_str(), X_OK) == 0;
      });
      if (found != path.end() && uses_.is_environment(found->prefix)) uses_.use(*found);
    }
    // Any program may start Python. But base is active in shells where nobody has asked for it.
    const auto first =
        std::ranges::find_if(path, [&](const auto& entry) { return uses_.is_environment(entry.prefix); });
    if (!statement.is_shell() || first == path.end() || !first->is_exported || is_conda_root(first->prefix) ||
        std::exchange(has_tried_exported_, true)) {
      return;
    }
    std::vector<EnvironmentUse>& used = uses_.software.uses;
    const std::size_t count = used.size();
    if (uses_.use(*first) == count && !used.back().environment.problem.empty()) used.pop_back();
  }

  void read_scripts_run(const Statement& statement) {
    const std::string program = statement.words[0].program();
    if (!is_word_among(program, "source .") && is_word_among(program, kPlainCommands)) return;
    const std::string start = job_.start_dir.empty() ? job_.workdir : job_.start_dir;
    if (program == "make") read_script(start + "/Makefile", "#!make\n", start);
    if (program == "snakemake") read_script(start + "/Snakefile", "#!snakemake\n", start);
    for (std::size_t index = 0; index < statement.words.size(); ++index) {
      const Statement::Word& word = statement.words[index];
      const std::string before = index == 0 ? "" : statement.words[index - 1].program();
      if (before.starts_with("python")) return;
      const bool is_read = is_word_among(before, "source . sh bash zsh ksh");
      const std::string path = word.path();
      if (path.empty() || (!is_read && index != 0 && !word.text.starts_with("./") && !word.text.ends_with(".sh")) ||
          uses_.is_environment(above_bin(path))) {
        continue;
      }
      const bool is_below = !word.text.empty() && !word.text.starts_with('/') && !contains(word.text, "..");
      const std::size_t below = path_from("/", word.text).size();
      read_script(path, is_read ? std::optional<std::string>("") : std::nullopt,
                  is_below && below < path.size() ? path.substr(0, path.size() - below) : start);
    }
  }

  // `first_line` stands for a #! line; without one, the file must have its own.
  void read_script(const std::string& path, const std::optional<std::string>& first_line,
                   const std::string& directory) {
    const auto holds = [&](const auto& alias) { return is_within(path, alias.second); };
    const bool is_sent = is_within(path, job_.workdir) || std::ranges::any_of(job_.aliases, holds);
    if (!is_sent || scripts_read_.size() >= kMaxScriptsRead || !scripts_read_.insert(path).second) return;
    const std::string text = text_if_there(path, kMaxScriptBytesRead);
    if (!first_line && !text.starts_with("#!")) return;
    const std::string outer = std::exchange(uses_.reading, path);
    for (const Statement& statement :
         statements_in(first_line.value_or("") + replace_all(text, "\r\n", "\n"), directory))
      read(statement);
    uses_.reading = outer;
  }

  Uses& uses_;
  const JobSpec& job_;
  CondaUses conda_{uses_};
  ProjectUses projects_{uses_};
  std::set<std::string> scripts_read_;
  bool has_tried_exported_ = false;
  std::vector<Mention> images_;
  bool writes_images_ = false;
};

}  // namespace

std::vector<Mention> follow_script(Uses& uses) { return ScriptFollower(uses).follow(); }

}  // namespace cjs
