// What a script plainly needs. A need that is missed costs a failed job, and one that is imagined only narrows the
// race, but neither is worth guessing at: branches, and whatever follows a change that we cannot see into, are left
// alone.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "route/elf.hpp"
#include "route/path_values.hpp"
#include "route/programs.hpp"
#include "route/rename.hpp"
#include "route/route.hpp"
#include "route/srun.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxNeeds = 40;
constexpr std::size_t kMaxFilesLookedAt = 2000;
constexpr std::size_t kMaxSourcedBytes = 100'000;

// "/a/b" of "/a/b/c/d", for a depth of 2.
std::string top_of(const std::string& path, int depth) {
  std::size_t end = 0;
  while (depth-- > 0 && end != std::string::npos) end = path.find('/', end + 1);
  return path.substr(0, end);
}

std::string directory_part(const std::string& path) { return path.substr(0, path.rfind('/')); }
bool is_below_any(const std::string& path, std::initializer_list<std::string_view> directories) {
  return std::ranges::any_of(directories, [&](std::string_view directory) { return is_within(path, directory); });
}

// Each node has its own, and a site may make directories there for a job.
bool is_temporary(const std::string& path) { return is_below_any(path, {"/tmp", "/var/tmp"}); }

bool is_command_name(const std::string& name) {
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_path_letter);
}

// It sets up no more than a login shell does, and sites keep it in different places.
bool is_profile(const std::string& path) {
  static const std::set<std::string> own{".bashrc", ".bash_profile", ".profile", ".cshrc", ".tcshrc", ".zshrc"};
  return own.contains(name_of(path)) || path == "/etc/profile" || path == "/etc/bashrc" ||
         (contains(lower(path), "module") && (contains(path, "/init/") || path.starts_with("/etc/profile.d/")));
}

// They come with a GPU's driver, which login nodes often lack.
bool is_driver(const std::string& library) {
  return library.starts_with("libcuda.so") || library.starts_with("libnvidia-");
}

// Where commands, or libraries, are looked for.
struct Search {
  std::vector<std::string> there;
  std::vector<std::string> brought;  // directories of this machine that the job has copies of
  std::vector<std::string> here;     // from -V
  bool is_known = true;
};

class NeedFinder {
 public:
  NeedFinder(const JobSpec& job, const IsProvided& is_provided)
      : job_(job),
        is_provided_(is_provided),
        script_(job.command.empty() ? job.script : sh_words(job.command)),
        values_(script_, job),
        directory_(job.start_dir.empty() ? job.workdir : job.start_dir) {
    for (const StagedFile& file : job.stage_in) {
      if (file.job_path.starts_with('/')) made_.insert(top_of(file.job_path, 2));
    }
    for (auto& [name, search] : searches_) {
      if (job.exported.contains(name)) search.here = split(job.exported.at(name), ':');
      if (job.variables.contains(name)) extend(search, job.variables.at(name));
    }
  }

  std::vector<Need> find() {
    if (!job_.shell.empty() && !job_.shell.ends_with("sh")) return {};
    add({Need::Kind::slurm, srun_needs_slurm(job_).value_or("")});
    for (const std::string& name : provided_commands(job_)) own_commands_.insert(name);
    look_at_interpreter();
    const ShellCommands commands = scan_commands(script_);
    for (const ShellCommand& command : commands) note_own_commands(command);
    for (const ShellCommand& command : commands) {
      if (command.certain && command.words[0].text == "exit") break;
      look_at(command);
    }
    return std::move(needs_);
  }

 private:
  void look_at_interpreter() {
    if (!script_.starts_with("#!")) return;
    const std::vector<std::string> words = split_words(script_.substr(2, script_.find('\n') - 2));
    if (!words.empty()) look_at_program(words[words.size() > 1 && name_of(words[0]) == "env" ? 1 : 0]);
  }

  // Functions, aliases, and commands that the script itself looks for.
  void note_own_commands(const ShellCommand& command) {
    static const std::set<std::string> naming{"alias", "command", "which", "type", "hash"};
    if (!command.is_function_name && !naming.contains(command.words[0].text)) return;
    for (const ShellWord& word : command.words) own_commands_.insert(word.text.substr(0, word.text.find('=')));
  }

  void look_at(const ShellCommand& command) {
    const std::vector<std::size_t> programs = program_words(command);
    const std::size_t at = programs.empty() ? 0 : programs.back();
    const std::string& name = command.words[at].text;
    const std::optional<std::string> argument =
        at + 1 < command.words.size() ? values_.of(command.words[at + 1]) : std::nullopt;
    note_variables(command);
    look_at_modules(command);
    if (name == "mkdir") note_made(command);
    if (command.certain) look_at_paths(command, name);
    if (command.plain && !command.is_function_name) look_at_programs(command, programs);

    builds_ = builds_ || is_compiler(name);
    if (name == "source" || name == ".") look_at_sourced(argument, command.certain);
    if (name == "cd" || name == "pushd") enter(argument, command.certain);
    if (name != "cd" && name != "pushd" && name != "source" && name != "." && name != "echo")
      note_named(command, programs);
    if (changes_what_is_installed(name, argument.value_or(""))) lose_sight();
  }

  void note_variables(const ShellCommand& command) {
    for (const auto& [name, value] : values_.follow(command)) {
      if (name == "MODULEPATH") own_modules_ = true;
      if (searches_.contains(name)) extend(searches_.at(name), value);
    }
  }

  void extend(Search& search, const std::optional<std::string>& directories) {
    search.is_known = search.is_known && directories;
    for (const std::string& directory : split(directories.value_or(""), ':')) {
      if (directory.empty()) continue;
      const auto here = brought(directory);
      std::vector<std::string>& list = here ? search.brought : search.there;
      if (std::ranges::count(list, here.value_or(directory)) == 0) list.push_back(here.value_or(directory));
      if (list.size() > kMaxNeeds) return void(search.is_known = false);
    }
  }

  void lose_sight() {
    for (auto& [name, search] : searches_) search.is_known = false;
  }

  void look_at_modules(const ShellCommand& command) {
    const std::string& program = command.words[0].text;
    if ((program == "module" || program == "ml") && command.words.size() > 1) {
      const std::string& verb = command.words[1].text;
      own_modules_ = own_modules_ || verb == "use";
      if (verb == "restore" || verb == "try-load") lose_sight();
    }
    for (const std::size_t i : module_words(command).loaded) {
      const ShellWord& module = command.words[i];
      if (command.certain && module.literal && !own_modules_ && modules_.size() < kMaxNeeds) {
        add({Need::Kind::module, module.text});
        modules_.push_back(module.text);
      } else {
        lose_sight();
      }
    }
  }

  void note_made(const ShellCommand& command) {
    for (const ShellWord& word : command.words) {
      const std::string path = values_.of(word).value_or(word.text);
      if (path.starts_with('/')) made_.insert(top_of(path, 2));
    }
  }

  // As by `git clone URL ~/code` or `[ -d ~/code ]`.
  void note_named(const ShellCommand& command, const std::vector<std::size_t>& programs) {
    for (std::size_t i = programs.empty() ? command.words.size() : programs.back() + 1; i < command.words.size(); ++i) {
      std::string path = values_.of(command.words[i]).value_or("");
      if (path.ends_with('/')) path.pop_back();
      if (path.starts_with('/') || path.starts_with('~')) named_.insert(path);
    }
  }

  bool may_be_made(const std::string& path) const {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      if (named_.contains(path.substr(0, end))) return true;
    }
    return path.starts_with('~') ? builds_ : made_.contains(top_of(path, 2));
  }

  // Any of these may be an output, but nobody can make /project/abc.
  void look_at_paths(const ShellCommand& command, const std::string& program) {
    const auto look_at_top = [&](const ShellWord& word) {
      const std::string path = word.text.substr(0, word.text.find_first_of(":,"));
      if (!path.starts_with('/') || is_temporary(path) || is_no_need(path)) return;
      add({Need::Kind::directory, top_of(directory_part(path), made_.contains(top_of(path, 2)) ? 1 : 2)});
    };
    std::ranges::for_each(command.redirected, look_at_top);
    if (only_mentions_paths(program)) return;
    const bool enters = program == "cd" || program == "pushd" || program == "source" || program == ".";
    const std::vector<std::size_t> programs = program_words(command);
    for (std::size_t i = 0; i < command.words.size(); ++i) {
      const ShellWord& word = command.words[i];
      if (word.text == "apptainer" || word.text == "singularity") break;  // behind a launcher's unknown options
      const bool must_exist = std::ranges::count(programs, i) > 0 || (i == 1 && enters);
      if (!must_exist || made_.contains(top_of(word.text, 2))) {
        look_at_top(word);
      } else if (!values_.of(word) && !is_temporary(word.text)) {
        require(directory_part(word.text));
      }
    }
  }

  void look_at_programs(const ShellCommand& command, const std::vector<std::size_t>& programs) {
    for (const std::size_t at : programs) {
      const auto program = values_.of(command.words[at]);
      if (!program) continue;
      // srun and mpirun also look in the working directory.
      const bool is_launched = at != programs[0] && !contains(*program, "/");
      look_at_program(is_launched && (builds_ || find_file({directory_}, *program)) ? "./" + *program : *program);
    }
    // It may be a launcher that we do not know.
    const std::string& first = command.words[programs.empty() ? 0 : programs.back()].text;
    if (only_mentions_paths(first) || is_taken_for_granted(first)) return;
    for (const ShellWord& word : command.words) {
      if (word.literal && word.text.starts_with("./")) look_at_binary(directory_ + "/" + word.text);
    }
  }

  void look_at_program(const std::string& program) {
    if (!contains(program, "/")) return look_at_command(program);
    if (program.ends_with(".sif")) look_at_command("singularity");  // which an image's first line names
    if (const auto here = brought(program)) return look_at_binary(*here);
    if (own_commands_.contains(name_of(program))) return;  // /opt/pbs/bin/pbsdsh leads to ours
    const bool is_systems = is_below_any(program, {"/bin", "/usr/bin"});
    if (!is_systems) return require(program);
    if (!is_taken_for_granted(name_of(program)) && !is_provided(program)) add({Need::Kind::directory, program});
  }

  void look_at_command(const std::string& name) {
    const Search& search = searches_.at("PATH");
    if (!is_command_name(name) || is_taken_for_granted(name) || own_commands_.contains(name) || is_provided(name))
      return;
    if (const auto here = find_file(search.brought, name)) return look_at_binary(*here);
    if (!search.is_known || (builds_ && !(search.brought.empty() && search.there.empty()))) return;
    add({Need::Kind::command, name, "", modules_, search.there, find_file(search.here, name).has_value()});
  }

  void look_at_binary(const std::string& spelling) {
    const std::string path = std::filesystem::path(spelling).lexically_normal();
    if (builds_ || binaries_.size() >= kMaxFilesLookedAt || !binaries_.insert(path).second || is_provided(path)) return;
    const Binary binary = read_binary(path);
    add({Need::Kind::processor, binary.processor});
    if (binary.processor == "ve") return;  // its libraries are not the login node's
    need_glibc(binary.glibc);
    Search search = searches_.at("LD_LIBRARY_PATH");
    for (const std::string& written : binary.directories) {
      const std::string directory = replace_all(written, "${ORIGIN}", "$ORIGIN");
      // No alias is followed: a path in a binary is not rewritten, as one in the script is.
      if (directory.starts_with('/')) search.there.push_back(directory);
      if (directory.starts_with("$ORIGIN"))
        search.brought.push_back(replace_all(directory, "$ORIGIN", directory_part(path)));
      if (directory.starts_with('.')) search.brought.push_back(directory_ + "/" + directory);
    }
    for (const auto& [library, version] : binary.libraries) {
      if (const auto here = find_file(search.brought, library)) {
        look_at_binary(*here);
      } else if (search.is_known && !is_driver(library) && !contains(library, "/")) {
        add({Need::Kind::library, library, version, modules_, search.there,
             find_file(search.here, library).has_value()});
      }
    }
  }

  void need_glibc(const std::string& version) {
    const auto earlier = std::ranges::find(needs_, Need::Kind::glibc, &Need::kind);
    if (earlier == needs_.end()) return add({Need::Kind::glibc, version});
    if (is_older_version(earlier->name, version)) earlier->name = version;
  }

  // No file of the user's is run on a login node, so what one brings into view cannot be asked for.
  void look_at_sourced(const std::optional<std::string>& path, bool is_certain) {
    if (path && is_profile(*path)) return;
    const auto here = path ? brought(*path) : std::nullopt;
    if (path && !here && is_certain) require(*path);
    if (!here || !only_sets_values(*here)) lose_sight();
    values_.forget();
  }

  bool only_sets_values(const std::string& path) {
    std::error_code absent;
    if (++files_looked_at_ > kMaxFilesLookedAt || std::filesystem::file_size(path, absent) > kMaxSourcedBytes)
      return false;
    const std::string text = attempt_to_read(path);
    return !text.empty() && !contains(text, "PATH") &&
           std::ranges::all_of(scan_commands(text), [](const ShellCommand& command) {
             return program_words(command).empty() || command.words[0].text == "export";
           });
  }

  static std::string attempt_to_read(const std::string& path) {
    try {
      return read_file(path, kMaxSourcedBytes);
    } catch (const Error&) {
      return "";
    }
  }

  // A program that is started as ./name outside the copy has most likely been copied from the submit directory.
  void enter(const std::optional<std::string>& path, bool is_certain) {
    const auto here = path && *path != "-" ? brought(*path) : std::nullopt;
    if (path && !here && is_certain) require(*path);
    directory_ = here && directory_.size() < 4096 ? *here : job_.workdir;
  }

  // Where it is on this machine, if the script means the job's own copy of it.
  std::optional<std::string> brought(const std::string& path) const {
    if (path.starts_with(kSubmitDirectory)) return job_.workdir + path.substr(kSubmitDirectory.size());
    if (!path.starts_with('/') && !path.starts_with('~')) return directory_ + "/" + path;
    const auto home = job_.origin.find("PBS_O_HOME");
    const std::string whole = path.starts_with('~') && home != job_.origin.end() ? home->second + path.substr(1) : path;
    for (const auto& [alias, real] : job_.aliases) {
      if (is_within(whole, alias)) return real + whole.substr(alias.size());
    }
    return std::nullopt;
  }

  std::optional<std::string> find_file(const std::vector<std::string>& directories, const std::string& name) {
    for (const std::string& directory : directories) {
      std::error_code absent;
      if (++files_looked_at_ > kMaxFilesLookedAt) break;
      if (std::filesystem::is_regular_file(directory + "/" + name, absent)) return directory + "/" + name;
    }
    return std::nullopt;
  }

  bool is_provided(const std::string& name) {
    if (!is_provided_) return false;
    const auto [answer, is_new] = provided_.try_emplace(name);
    if (is_new && provided_.size() < kMaxFilesLookedAt) answer->second = is_provided_(name);
    return answer->second;
  }

  bool is_no_need(const std::string& path) {
    return is_below_any(path, {"/bin", "/sbin", "/usr/bin", "/etc", "/dev", "/proc", "/sys"}) || brought(path) ||
           is_profile(path) || is_provided(path);
  }

  // A path that is entered, sourced or run.
  void require(const std::string& path) {
    if ((path.starts_with("~/") || path.starts_with('/')) && !may_be_made(path) && !is_no_need(path))
      add({Need::Kind::directory, path});
  }

  void add(const Need& need) {
    const bool sane = !need.name.empty() && need.name.size() < 1000 && one_line(need.name) == need.name;
    const auto is_it = [&](const Need& other) { return other.kind == need.kind && other.name == need.name; };
    const auto earlier = std::ranges::find_if(needs_, is_it);
    if (earlier != needs_.end() && is_older_version(earlier->version, need.version)) earlier->version = need.version;
    if (sane && earlier == needs_.end() && needs_.size() < kMaxNeeds) needs_.push_back(need);
  }

  const JobSpec& job_;
  const IsProvided& is_provided_;
  const std::string script_;
  PathValues values_;
  std::string directory_;  // on this machine, for the script's working directory
  std::vector<Need> needs_;
  std::vector<std::string> modules_;
  std::map<std::string, Search> searches_{{"PATH", {}}, {"LD_LIBRARY_PATH", {}}};
  std::set<std::string> made_;
  std::set<std::string> named_;
  std::set<std::string> own_commands_;
  std::set<std::string> binaries_;
  std::map<std::string, bool> provided_;
  std::size_t files_looked_at_ = 0;
  bool builds_ = false;
  bool own_modules_ = false;
};

}  // namespace

std::vector<Need> needs_of(const JobSpec& job, const IsProvided& is_provided) {
  return NeedFinder(job, is_provided).find();
}

}  // namespace cjs
