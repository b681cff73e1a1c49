#include "stage/targets.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <deque>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// qsub waits for this. A file that is not noted is kept.
constexpr std::size_t kMaxTargetEntries = 10'000;
constexpr std::size_t kComparedTargetBytes = 1 << 20;

std::string target_word(const std::string& identity) { return digest_of(identity).substr(0, 16); }

// Without the device, whose number may change at a reboot. Where times are in whole seconds, the content must tell.
std::string target_word(const std::string& path, const struct stat& status) {
  std::string content;
  if (status.st_ctim.tv_nsec == 0 && S_ISREG(status.st_mode)) {
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (file) content = read_some(file.get(), kComparedTargetBytes, path);
  }
  return target_word(fmt::format("here {} {} {}.{} {}.{} {}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                 status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec, content));
}

std::string target_word(const StagedFile& asked) { return target_word("asked " + asked.cluster + ":" + asked.path); }

// What exists of the paths that an array's subjobs make of `path`.
std::vector<std::string> of_all_subjobs(const std::string& path) {
  constexpr std::string_view kIndex = "^array_index^";
  if (!contains(path, kIndex)) return {path};
  std::vector<std::string> paths = paths_matching(replace_all(literal_glob(path), kIndex, "[0-9]*"));
  paths.resize(std::min(paths.size(), kMaxTargetEntries));
  return paths;
}

}  // namespace

Targets::Targets(const std::string& text) {
  for (std::string& word : split_words(text)) words_.insert(std::move(word));
}

Targets Targets::here(const JobSpec& job) {
  Targets targets;
  for (const std::string& path : replaceable_outputs(job)) targets.add_file(path);
  for (const StagedFile& file : job.stage_out) {
    if (!file.cluster.empty()) continue;
    const std::string inside = path_from(file.path, name_of(path_from(job.workdir, file.job_path)));
    for (const std::string& named : {file.path, inside}) {
      for (const std::string& path : of_all_subjobs(named)) {
        targets.add_file(path);
        if (!named.ends_with('/')) targets.add_tree(path);
      }
    }
  }
  return targets;
}

// A path that the user named is followed through links.
void Targets::add_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) words_.insert(target_word(path, status));
}

void Targets::add_tree(const std::string& top) {
  for (std::deque<std::string> directories{top}; !directories.empty(); directories.pop_front()) {
    std::error_code unreadable;
    for (std::filesystem::directory_iterator entry(directories.front(), unreadable), end; !unreadable && entry != end;
         entry.increment(unreadable)) {
      if (++entries_ > kMaxTargetEntries) return;
      struct stat status {};
      if (lstat(entry->path().c_str(), &status) != 0) continue;
      if (S_ISDIR(status.st_mode)) {
        directories.push_back(entry->path());
      } else {
        words_.insert(target_word(entry->path(), status));
      }
    }
  }
}

bool Targets::has(const std::string& path, const struct stat& status) const {
  return !words_.empty() && words_.contains(target_word(path, status));
}

bool Targets::has(const RemoteFile& file) const { return words_.contains(target_word("there " + file.stamp)); }
bool Targets::has_looked_at(const StagedFile& asked) const { return words_.contains(target_word(asked)); }

void Targets::add(const StagedFile& asked, const std::vector<RemoteFile>& found) {
  words_.insert(target_word(asked));
  for (const RemoteFile& file : found) words_.insert(target_word("there " + file.stamp));
}

std::string Targets::text() const {
  std::string text;
  for (const std::string& word : words_) text += " " + word;
  return text;
}

}  // namespace cjs
