#include "route/programs.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.hpp"
#include "route/route.hpp"

namespace cjs {
namespace {

// `list` has a blank before and after each word.
bool is_listed(std::string_view list, const std::string& word) {
  return !word.empty() && !contains(word, " ") && contains(list, " " + word + " ");
}

constexpr std::string_view kForGranted =
    // Of sh, bash, ksh, zsh and csh.
    " : . [ [[ alias autoload bg break breaksw builtin caller case cd command continue coproc declare default dirs "
    "disown echo emulate enable eval exec exit export false fg function getopts goto hash history jobs kill let limit "
    "local logout mapfile onintr popd print printf pushd pwd read readarray readonly rehash repeat return select set "
    "setenv setopt shift shopt source test time times trap true type typeset ulimit umask unalias unlimit unset "
    "unsetenv unsetopt wait"
    // POSIX, GNU's core utilities, and what else every Linux has.
    " arch awk base64 basename bash cat chgrp chmod chown cksum cmp comm cp csplit cut date dd df diff dirname du "
    "egrep "
    "env expand expr fgrep find fold free getconf grep groups gunzip gzip head hostname id install join ldd link ln "
    "locale logname ls lscpu md5sum mkdir mkfifo mktemp mv nice nl nohup nproc od paste printenv ps readlink realpath "
    "rev rm rmdir sed seq setsid sh sha1sum sha256sum shuf sleep sort split stat stdbuf sum sync tac tail tar taskset "
    "tee timeout touch tr truncate tty uname uniq unlink uptime wc which whoami xargs yes zcat"
    // Modules are needs of their own.
    " module ml"
    // They come with a GPU's driver.
    " nvidia-smi nvidia-cuda-mps-control rocm-smi ";

// The options of a launcher that take one word or two, and those that take none. At any other, unless a number
// follows, we cannot tell which word is the program.
struct Launcher {
  std::string_view with_one;
  std::string_view with_two;
  std::string_view with_none;
};

const Launcher* launcher_named(const std::string& name) {
  constexpr Launcher kMpi{
      " -n -np -N -c -ppn -f -H -x -host --host -hosts -hostfile --hostfile -machinefile --machinefile -wdir "
      "-map-by --map-by -bind-to --bind-to --rank-by -npernode --npernode -perhost -launcher -bootstrap ",
      " -genv -env -mca --mca ", " -v -l -genvall -envall --oversubscribe --report-bindings --tag-output "};
  static const std::map<std::string, Launcher> launchers{
      {"mpirun", kMpi},
      {"mpiexec", kMpi},
      {"mpiexec.hydra", kMpi},
      {"srun",
       {" -n -N -c -p -t -J -o -e -w -m --ntasks --nodes --cpus-per-task --mpi ", "", " -l -u --exact --label "}},
      {"aprun", {" -n -N -d -j -cc "}},
      {"ibrun", {" -n -o "}},
      {"env", {" -u "}},
      {"exec", {}},
      {"nice", {}},
      {"nohup", {}},
      {"setsid", {}},
      {"stdbuf", {" -i -o -e ", "", " -oL -eL -o0 -e0 "}},
      {"taskset", {" -c "}},
      {"time", {" -o -f ", "", " -p -v "}},
      {"timeout", {" -k -s ", "", " --foreground --preserve-status "}}};
  const auto found = launchers.find(name_of(name));
  return found == launchers.end() ? nullptr : &found->second;
}

bool starts_with_digit(const ShellWord& word) {
  return !word.text.empty() && std::isdigit(static_cast<unsigned char>(word.text[0])) != 0;
}

// The end, if it cannot be told.
std::size_t word_after_options(const std::vector<ShellWord>& words, std::size_t at, const Launcher& launcher) {
  for (; at < words.size(); ++at) {
    const std::string& text = words[at].text;
    if (!text.starts_with('-')) {
      if (!starts_with_digit(words[at]) && assigned_name(words[at]).empty()) break;
    } else if (is_listed(launcher.with_two, text)) {
      at += 2;
    } else if (is_listed(launcher.with_one, text) && words[at].literal) {
      ++at;
    } else if (!is_listed(launcher.with_none, text) && !contains(text, "=") && text != "--" &&
               !(at + 1 < words.size() && starts_with_digit(words[at + 1]))) {
      return words.size();
    }
  }
  return std::min(at, words.size());
}

bool is_interpreter(const std::string& command) {
  return command.starts_with("python") || is_listed(" sh bash Rscript julia perl ruby node ", command);
}

}  // namespace

bool is_taken_for_granted(const std::string& command) { return is_listed(kForGranted, command); }

bool is_compiler(const std::string& command) {
  return is_listed(
      " make cmake ninja cc c++ gcc g++ gfortran clang clang++ mpicc mpicxx mpif90 mpifort mpic++ nvcc icc icx ifort "
      "ifx ftn CC ncc nfort cargo go ",
      command);
}

bool changes_what_is_installed(const std::string& command, const std::string& first_argument) {
  return is_listed(" eval conda mamba micromamba spack pyenv workon use ", command) ||
         is_listed(" install activate ", first_argument);
}

bool only_mentions_paths(const std::string& command) {
  return is_listed(
      " echo printf test [ [[ sed awk grep rm ls ssh scp rsync module qsub sbatch singularity apptainer docker podman ",
      command);
}

std::string assigned_name(const ShellWord& word) {
  const std::string name(leading_name(word.text));
  const std::string_view rest = std::string_view(word.text).substr(name.size());
  return rest.starts_with('=') || rest.starts_with("+=") ? name : "";
}

std::vector<std::size_t> program_words(const ShellCommand& command) {
  const std::vector<ShellWord>& words = command.words;
  std::vector<std::size_t> programs;
  std::size_t at = 0;
  while (at < words.size() && !assigned_name(words[at]).empty()) ++at;
  while (at < words.size()) {
    programs.push_back(at);
    const Launcher* launcher = launcher_named(words[at].text);
    if (launcher == nullptr) break;
    at = word_after_options(words, at + 1, *launcher);
  }
  return programs;
}

std::string outline_of(const JobSpec& job) {
  const std::string script = job.command.empty() ? job.script : sh_words(job.command);
  const ShellCommands commands = scan_commands(script);
  std::string outline = commands.empty() ? script : "";
  for (const ShellCommand& command : commands) {
    for (const std::size_t at : program_words(command)) {
      const std::string& name = command.words[at].text;
      outline += name + "\n";
      if (is_interpreter(name) && at + 1 < command.words.size()) outline += command.words[at + 1].text + "\n";
    }
  }
  std::erase_if(outline, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return outline;
}

}  // namespace cjs
