#include "pipeline/engine/bystanders.hpp"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::int64_t kLargestScript = 1 << 20;

bool is_note_or_log(const std::string& name) {
  static const std::vector<std::string> kPatterns =
      split_words("*.log *.out *.err *.[oe][0-9]* *.md readme* *.svg *.bak *.orig *~ .*.sw? #*#");
  return std::ranges::any_of(
      kPatterns, [&](const std::string& each) { return fnmatch(each.c_str(), lower(name).c_str(), 0) == 0; });
}

std::string text_of(const LocalFile& file) {
  if (S_ISLNK(file.mode)) return file.target;
  if (!S_ISREG(file.mode) || file.size > kLargestScript || access(file.path.c_str(), R_OK) != 0) return "";
  std::string text = read_file(file.path);
  return text.find('\0') == std::string::npos ? text : "";
}

bool is_pipeline_file(const Spec& spec, const LocalFile& file) {
  const bool is_yaml = file.path.ends_with(".yaml") || file.path.ends_with(".yml");
  const std::string text = is_yaml ? "\n" + text_of(file) : "";
  return name_of(file.path) == name_of(spec.file) || (contains(text, "\nsegments:") && contains(text, "\noutput:"));
}

bool is_bystander(const Spec& spec, const std::vector<std::string>& outputs, const LocalFile& file) {
  if (is_within(spec.directory, file.path)) return false;
  if (S_ISDIR(file.mode)) {
    return name_of(file.path) == ".git" || file.path == spec.input_directory ||
           std::ranges::count(outputs, file.path) > 0;
  }
  if (parent_of(file.path) != spec.directory || (file.mode & S_IXUSR) != 0) return false;
  return is_pipeline_file(spec, file) || is_note_or_log(name_of(file.path));
}

}  // namespace

std::vector<std::string> remove_bystanders(const Spec& spec, const std::vector<std::string>& outputs,
                                           std::vector<LocalFile>& files) {
  std::set<std::string> unnamed;
  for (const LocalFile& file : files) {
    if (is_bystander(spec, outputs, file)) unnamed.insert(file.path);
  }
  const auto is_left_out = [&](const LocalFile& file) {
    std::string path = file.path;
    while (path.size() > 1 && !unnamed.contains(path)) path = parent_of(path);
    return path.size() > 1;
  };
  const auto search = [&](const std::string& text, bool is_command) {
    std::erase_if(unnamed, [&](const std::string& path) {
      const std::string name = name_of(path);
      if (name == ".git") return is_command && contains_word(text, "git");
      const auto dot = name.rfind('.');
      return contains_word(text, name) || (dot != std::string::npos && contains(text, "*" + name.substr(dot)));
    });
  };
  for (const Segment& segment : spec.segments) search(segment.command, true);
  // A list of what to ignore names much that nothing reads.
  for (const LocalFile& file : files) {
    if (unnamed.empty() || is_left_out(file) || file.path.ends_with("ignore")) continue;
    search(text_of(file), false);
  }

  std::vector<std::string> names;
  for (const std::string& path : unnamed) {
    const auto is_in_it = [&](const LocalFile& file) { return !S_ISDIR(file.mode) && is_within(file.path, path); };
    if (name_of(path) != name_of(spec.file) && std::ranges::any_of(files, is_in_it)) names.push_back(name_of(path));
  }
  std::erase_if(files, is_left_out);
  return names;
}

}  // namespace cjs::pipeline
