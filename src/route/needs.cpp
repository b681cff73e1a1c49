// What a script plainly needs, and how a cluster is asked for it. A need that is missed costs a failed job, and one
// that is imagined only narrows the race, but neither is worth guessing at: branches and variables are left alone.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/shell_library.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "embedded/needs.hpp"
#include "route/rename.hpp"
#include "route/route.hpp"
#include "route/shell_scan.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxNeeds = 40;
constexpr std::string_view kProbeMarker = "cjs-has ";
// From the ELF specification. An old C library's <elf.h> lacks some.
constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::size_t kElfByteOrderAt = 5;
enum ElfMachine { kPpc64 = 21, kAmd64 = 62, kAarch64 = 183, kRiscV = 243, kNecVectorEngine = 251 };

// As `uname -m` says it; empty for anything but a program for a processor that clusters have.
std::string processor_of(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return "";
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<unsigned char, 20> header{};
  if (!file || read(file.get(), header.data(), header.size()) != 20) return "";
  if (!std::equal(kElfMagic.begin(), kElfMagic.end(), header.begin())) return "";
  const bool little = header[kElfByteOrderAt] == 1;
  switch (little ? header[18] + 256 * header[19] : header[19] + 256 * header[18]) {
    case kAmd64:
      return "x86_64";
    case kAarch64:
      return "aarch64";
    case kPpc64:
      return little ? "ppc64le" : "ppc64";
    case kRiscV:
      return "riscv64";
    case kNecVectorEngine:
      return "ve";
    default:
      return "";
  }
}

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

class NeedFinder {
 public:
  explicit NeedFinder(const JobSpec& job) : job_(job) {
    for (const StagedFile& file : job.stage_in) {
      if (file.job_path.starts_with('/')) made_.insert(top_of(file.job_path, 2));
    }
  }
  std::vector<Need> take() { return std::move(needs_); }

  void look_at(const ShellCommand& command) {
    static const std::set<std::string> only_mention{
        "echo", "printf", "test",  "[",      "[[",   "sed",         "awk",       "grep",   "rm",    "ls",
        "ssh",  "scp",    "rsync", "module", "qsub", "singularity", "apptainer", "docker", "podman"};
    const std::string& program = command.words[0].text;
    note_effects(command);
    if (!command.certain) return;
    for (const std::size_t i : module_words(command).loaded) {
      if (command.words[i].literal && !own_modules_) add(Need::Kind::module, command.words[i].text);
    }
    for (const ShellWord& word : command.redirected) look_at_path(word, false);
    if (only_mention.contains(program)) return;
    const bool enters = program == "cd" || program == "pushd" || program == "source" || program == ".";
    for (std::size_t i = 0; i < command.words.size(); ++i) {
      const ShellWord& word = command.words[i];
      look_at_path(word, i == 0 || (i == 1 && enters));
      if (word.literal && word.text.starts_with("./") && !builds_ && programs_.insert(word.text).second) {
        add(Need::Kind::processor, processor_of(job_.workdir + "/" + word.text));
      }
    }
  }

 private:
  // What the script provides for itself, from here on.
  void note_effects(const ShellCommand& command) {
    static const std::set<std::string> builders{"make",     "cmake", "ninja", "cc",     "c++",    "gcc",    "g++",
                                                "gfortran", "clang", "mpicc", "mpicxx", "mpif90", "mpic++", "nvcc",
                                                "icc",      "icx",   "ifort", "ifx",    "ftn",    "ncc",    "nfort"};
    const std::string& program = command.words[0].text;
    builds_ = builds_ || builders.contains(program);
    for (const ShellWord& word : command.words) {
      if (word.text.starts_with("MODULEPATH") || (program == "module" && word.text == "use")) own_modules_ = true;
      if (program == "mkdir" && word.text.starts_with('/')) made_.insert(top_of(word.text, 2));
    }
  }

  // A path that is entered or run must be there. Any other may be an output, but nobody can make /project/abc.
  void look_at_path(const ShellWord& word, bool must_exist) {
    const std::string& path = word.text;
    if (!path.starts_with('/') || is_below_any(path, {"/bin", "/sbin", "/usr/bin", "/etc", "/dev", "/proc", "/sys"})) {
      return;
    }
    const auto is_in_copy = [&](const auto& alias) { return is_within(path, alias.first); };
    if (std::ranges::any_of(job_.aliases, is_in_copy)) return;
    const bool is_made = made_.contains(top_of(path, 2));
    if (must_exist && !is_made) {
      add(Need::Kind::directory, word.literal ? path : directory_part(path));
    } else if (!is_below_any(path, {"/tmp", "/var/tmp"})) {
      add(Need::Kind::directory, top_of(directory_part(path), is_made ? 1 : 2));
    }
  }

  void add(Need::Kind kind, const std::string& name) {
    const Need need{kind, name};
    const bool sane = !name.empty() && name.size() < 1000 && one_line(name) == name;
    if (sane && needs_.size() < kMaxNeeds && std::ranges::find(needs_, need) == needs_.end()) needs_.push_back(need);
  }

  const JobSpec& job_;
  std::vector<Need> needs_;
  std::set<std::string> made_;
  std::set<std::string> programs_;
  bool builds_ = false;
  bool own_modules_ = false;
};

// A command, perhaps of remote/needs.sh, that succeeds if the cluster has it.
std::string need_test(const ClusterConfig& cluster, const Need& need) {
  if (need.kind == Need::Kind::directory) return "test -e " + sh_quote(with_site_paths(cluster, need.name));
  if (need.kind == Need::Kind::processor) return "has_processor " + sh_quote(need.name);
  return "has_modules " + sh_words(site_modules(cluster, need.name));
}

}  // namespace

std::vector<Need> needs_of(const JobSpec& job) {
  NeedFinder finder(job);
  for (const ShellCommand& command : scan_commands(job.command.empty() ? job.script : sh_words(job.command))) {
    finder.look_at(command);
  }
  return finder.take();
}

std::string probe_command(const ClusterConfig& cluster, const std::vector<Need>& needs) {
  const ShellLibrary library{embedded::needs};
  std::string tests;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    tests +=
        fmt::format("report_if {} {}\n", sh_quote(fmt::format("{}{}", kProbeMarker, i)), need_test(cluster, needs[i]));
  }
  if (std::ranges::find(needs, Need::Kind::module, &Need::kind) == needs.end()) return library.script(tests);
  // Of the set-up lines, only those about modules belong on a login node.
  std::string script;
  for (const std::string& line : cluster.setup) {
    const bool about_modules = contains(lower(line), "module") || contains(lower(line), "lmod");
    if (about_modules) script += "command eval " + sh_quote(line) + " >/dev/null 2>&1\n";
  }
  return library.script("in_login_shell ") + sh_quote(script + library.script(tests));
}

std::map<Need, bool> parse_probe(const Reply& reply, const std::vector<Need>& needs) {
  std::map<Need, bool> has;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    has[needs[i]] = contains(reply.output, fmt::format("\n{}{}\n", kProbeMarker, i));
  }
  return has;
}

}  // namespace cjs
