// `ssh MASTER cjs host enrol NAME | sh`, typed at a PC. What is printed here runs there as it arrives: first the lines
// that let our key in, and once we have tried it, one that keeps it or takes it out again. So one login is enough, and
// the PC needs nothing of cjs.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <thread>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/cluster.hpp"
#include "embedded/enrol.hpp"
#include "process/process.hpp"

namespace cjs {
namespace {

std::string address_of(const Enrolment& pc) {
  const std::vector<std::string> caller = split_words(environment_value("SSH_CONNECTION"));
  if (caller.empty() || isatty(STDOUT_FILENO) != 0) {
    throw Error(
        "type this at the PC, as `ssh MASTER cjs host enrol NAME ... | sh`; from here, use `cjs host register`");
  }
  std::string host = pc.address.empty() ? caller[0] : pc.address;
  if (!pc.port.empty()) host = (contains(host, ":") ? "[" + host + "]" : host) + ":" + pc.port;
  return pc.user.empty() ? host : pc.user + "@" + host;
}

// Pipelines run at night, when no agent has a locked key ready.
std::string own_key() {
  const std::string directory = home_directory() + "/.ssh";
  std::string path = directory + "/cjs_pcs";
  if (std::filesystem::create_directory(directory))
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all);
  const Fd turn(open(directory.c_str(), O_RDONLY | O_CLOEXEC));
  flock(turn.get(), LOCK_EX);
  if (std::filesystem::exists(path)) return path;
  const std::string said = errors_from({"/usr/bin/env", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path});
  if (!std::filesystem::exists(path)) throw Error("cannot make the key " + path + ": " + one_line(trim(said)));
  return path;
}

std::string key_line(const std::string& identity_file) {
  const std::vector<std::string> words = split_words(read_file(identity_file + ".pub", 100'000));
  if (words.size() < 2) throw Error(identity_file + ".pub: not a public key");
  return fmt::format("no-agent-forwarding,no-port-forwarding,no-X11-forwarding {} {} cjs:{}@{}", words[0], words[1],
                     user_name(), short_host_name());
}

// Nothing tells us when the PC has taken the key.
void add_when_ready(const NewEntry& entry) {
  constexpr int kTries = 3;
  for (int count = 1;; ++count) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500 * count));
    try {
      return add_entry(entry);
    } catch (const Error&) {
      if (count == kTries) throw;
    }
  }
}

}  // namespace

std::string answer_for_pc(const std::string& prompt) {
  if (!contains(prompt, "Trust it")) throw Error("the PC does not take the key: check --user, and that `| sh` follows");
  fmt::print(stderr, "{} It is trusted from now on.\n", prompt.substr(0, prompt.find('\n')));
  return "yes";
}

void enrol(Enrolment pc) {
  const Fd script(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  const auto tell_pc = [&](const std::string& commands) { write_all(script.get(), commands + "\n", "the PC"); };
  NewEntry& entry = pc.entry;
  entry.is_enrolling = true;
  entry.keys["ssh"] = address_of(pc);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  tell_pc(std::string(embedded::enrol));
  for (const std::vector<std::string>& words : pc.windows) entry.windows.push_back(join(words, " "));
  check_entry(entry);
  std::string& key = entry.keys["identity_file"];
  if (key.empty()) key = own_key();
  tell_pc("let_in " + sh_quote(key_line(key)));
  add_when_ready(entry);
  tell_pc("keep_key");
}

}  // namespace cjs
