#include "software/workshop.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "embedded/software_tools.hpp"
#include "process/process.hpp"
#include "software/description.hpp"
#include "stage/disk.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"
#include "stage/supply.hpp"

namespace cjs {

Scratch::Scratch() : path_(workshop_entry("scratch-" + random_hex(12))) { std::filesystem::create_directories(path_); }

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string workshop_entry(const std::string& name) {
  std::string path = workshop_in(std::filesystem::canonical(state_directory())) + "/" + name;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return path;
}

NamedLocks::Hold turn_to_make(const std::string& name) {
  static NamedLocks& locks = *new NamedLocks;
  return {locks, {name}, [] {}};
}

std::string keep_in_workshop(const std::string& name, const std::string& file) {
  const std::string entry = workshop_entry(name);
  std::string path = entry + "/" + name_of(file);
  std::filesystem::create_directories(entry);
  flush_to_disk({file});
  if (!std::filesystem::exists(path)) std::filesystem::rename(file, path);
  return path;
}

// The script is a file, since variables may hold passwords and others can see a command line.
std::string Tools::run(const std::vector<std::string>& call, const std::string& what, const Scratch& scratch) const {
  constexpr std::chrono::hours kLongest{2};
  std::string script = fmt::format("workshop={} scratch={}\ncd {} || cd /\n", sh_quote(parent_of(scratch.path())),
                                   sh_quote(scratch.path()), sh_quote(directory));
  for (const auto& [name, value] : variables) script += "export " + sh_quote(name + "=" + value) + "\n";
  const std::string stem = scratch.path() + "/tool.";
  write_file(stem + "sh", script.append(embedded::software_tools) + sh_words(call) + "\n");
  const auto output = [&](const char* name) {
    Fd file(open((stem + name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file) throw_errno(stem + name);
    return file;
  };
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  Process tool({"/bin/sh", stem + "sh"}, nothing.get(), output("out").get(), output("err").get());
  if (!tool.ends_within(kLongest)) {
    tool.signal_group(SIGKILL);
    tool.ends_within(std::chrono::seconds(10));
  }
  if (tool.exit_status() != 0) throw StageRefused(what + ": " + complaint_in(read_file(stem + "err")));
  return std::string(trim(read_file(stem + "out")));
}

std::string complaint_in(const std::string& output) {
  constexpr std::size_t kMaxBytes = 500;
  const std::string small = lower(output);
  std::size_t start =
      std::min({small.rfind("error:"), small.find("error    libmamba"), small.find("critical "), small.find("×")});
  if (start == std::string::npos) start = output.size() - std::min(output.size(), kMaxBytes);
  std::vector<std::string> words = split_words(output.substr(start));
  std::erase_if(words, [](const std::string& word) {
    const bool is_drawing = static_cast<unsigned char>(word[0]) >= 0x80;
    return is_drawing || word == "error:" || word == "error" || word == "critical" || word == "libmamba";
  });
  for (std::string& word : words) word = without_credentials(word);
  return words.empty() ? "it failed without a word" : one_line(join(words, " ").substr(0, kMaxBytes));
}

}  // namespace cjs
