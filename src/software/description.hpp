// What a job's software is. It is read once, at submission, and kept with the job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// Among a copy's files: `enter`, which the launch reads, the commands in bin/, and a link in envs/ to each environment.
inline const std::string kSoftwarePath = "/.cjs-part-software";
// The same, as a word of the job's script.
inline const std::string kSoftwareWord = "\"$CJS_DIRECTORY\"/files" + kSoftwarePath;
// The link to the job's Nth environment, from there.
inline std::string environment_link(std::size_t number) { return "/envs/." + std::to_string(number); }

// One that pip or uv has installed.
struct PythonPackage {
  std::string name;
  std::string version;
  std::string info;               // the name of its .dist-info directory
  std::vector<std::string> tags;  // as "cp311-cp311-manylinux_2_28_x86_64"
  std::string content;            // a digest of its files; empty if it keeps no list of them
  bool is_from_index = true;      // so that name and version are enough to fetch it
  bool is_editable = false;
};

struct CondaPackage {
  std::string name;
  std::string version;
  std::string url;     // without credentials
  std::string digest;  // as digest_of() its archive; may be empty
  int glibc = 0;       // the N of the glibc 2.N that it needs
  std::string kept;    // where conda left its archive here
};

struct Environment {
  std::string prefix;  // here
  bool is_conda = false;
  std::string python;                        // "3.11", or "3.13t"; empty in a conda environment without it
  std::string machine;                       // as `uname -m`
  std::vector<CondaPackage> conda_packages;  // each after those that it depends on
  std::vector<PythonPackage> python_packages;
  StringMap loose_files;             // small ones of no package, such as a .pth file, by path from the prefix
  std::vector<std::string> sources;  // the user's own code, which it imports from where it lies
  std::int64_t files = 0;
  bool has_uv = false;  // for `uv run`
  std::string problem;  // why it cannot be built elsewhere

  std::string site_packages() const { return "lib/python" + python + "/site-packages"; }
};

// How a job comes by one environment.
struct EnvironmentUse {
  std::string label;  // for the user
  Environment environment;
  std::vector<std::string> conda_names;  // in envs/, beside its number
  StringMap places;                      // paths in the copy that lead into it, and where to: "" or "/bin/python"
  std::vector<std::string> known_as;     // the script's paths or conda names for it, which a cluster may have too
  std::string project;                   // if it was made for the job: the directory whose settings name its indexes
  std::string recipe;                    // and a digest of how
  bool is_active = false;                // from the job's start
  bool is_installed_in = false;          // the script runs pip in it, to no effect here
  std::string problem;                   // why only a cluster's own will do
};

struct ScriptEdit {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;
};

struct Software {
  static constexpr int kFormat = 1;
  int format = kFormat;
  std::string submission;  // random: what failed for one job is tried again for the next
  std::vector<EnvironmentUse> uses;
  std::vector<std::string> conda_roots;  // the installations that the script names
  std::vector<ScriptEdit> edits;         // in the script's order
  StringMap tool_variables;              // for uv and micromamba here
};

// For JobSpec::software, where no software is an empty text.
std::string software_text(const Software& software);
Software parse_software(const std::string& text);

// The same for any two that would be built alike.
std::string key_of(Environment environment);

// What a package's file in conda-meta says.
struct CondaRecord {
  CondaPackage package;
  std::vector<std::string> depends;  // names
  std::vector<std::string> files;
};
// These throw Error on other text.
CondaRecord parse_conda_record(std::string_view json);
// Of `micromamba create --dry-run --json`.
std::vector<CondaRecord> parse_conda_plan(std::string_view json);
// Of conda-meta/state.
StringMap parse_conda_variables(std::string_view json);
bool says_editable(std::string_view direct_url_json);

std::string without_credentials(const std::string& url);

}  // namespace cjs
