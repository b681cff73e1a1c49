#include "link/refusal.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/child.hpp"
#include "link/openssh.hpp"
#include "link/ssh_agent.hpp"

namespace cjs {
namespace {

constexpr std::string_view kRefusalFormat = "cjs refused login 1";

std::string digest_of(const std::string& text) { return fmt::format("{:016x}", std::hash<std::string>{}(text)); }

std::string refusal_path(const Login& login) {
  return state_directory() + "/refused-" +
         digest_of(sh_words({login.ssh, login.identity_file, login.known_hosts, sh_words(login.command)}));
}

// "Master running (pid=N)", if the command is ssh and has one.
std::string control_master(const LoginAttempt& attempt) {
  std::vector<std::string> command = attempt.login.command;
  const auto ssh = find_ssh(command);
  if (ssh == command.end() || ssh != command.begin()) return {};
  command.insert(ssh + 1, {"-O", "check"});
  try {
    Child check(command, attempt);
    check.wait(0, std::chrono::seconds(2));
    check.throw_ended();
  } catch (const Error& said) {
    return contains(said.what(), "Master running") ? said.what() : "";
  }
}

}  // namespace

std::string credentials_stamp(const LoginAttempt& attempt) {
  std::string facts = ssh_agent_keys(attempt.agent_socket) + control_master(attempt);
  std::vector<std::string> files{expand_home(attempt.login.identity_file), expand_home(attempt.login.known_hosts)};
  files.push_back(files.front() + "-cert.pub");
  for (const char* name : {"config", "known_hosts", "id_ed25519", "id_ecdsa", "id_rsa"}) {
    files.push_back(ssh_directory() + "/" + name);
  }
  for (const std::string& file : files) {
    struct stat status {};
    stat(file.c_str(), &status);
    facts += fmt::format(" {}.{}", status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return digest_of(facts);
}

Refusal load_refusal(const Login& login) {
  if (login.is_local()) return {};
  try {
    const std::vector<std::string> lines = split(read_file(refusal_path(login)), '\n');
    if (lines.size() >= 3 && lines[0] == kRefusalFormat) return {lines[1], split_words(lines[2])};
  } catch (const Error&) {  // there is none
  }
  return {};
}

void store_refusal(const Login& login, const Refusal& refusal) {
  if (login.is_local()) return;
  try {
    if (refusal.reason.empty()) {
      unlink(refusal_path(login).c_str());
    } else {
      write_file(refusal_path(login),
                 fmt::format("{}\n{}\n{}\n", kRefusalFormat, one_line(refusal.reason), join(refusal.stamps, " ")));
    }
  } catch (const Error& error) {
    log_line(std::string("cannot note a refused login: ") + error.what());
  }
}

}  // namespace cjs
