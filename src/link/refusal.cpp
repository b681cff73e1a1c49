#include "link/refusal.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/child.hpp"
#include "link/openssh.hpp"
#include "link/ssh_agent.hpp"
#include "link/ssh_settings.hpp"

namespace cjs {
namespace {

constexpr std::string_view kRefusalFormat = "cjs refused login 1";

std::string digest_of(const std::string& text) { return fmt::format("{:016x}", std::hash<std::string>{}(text)); }

std::string refusal_path(const Login& login) {
  return state_directory() + "/refused-" +
         digest_of(sh_words({login.ssh, login.identity_file, login.known_hosts, sh_words(login.command)}));
}

bool runs_openssh(Login login) { return !login.command.empty() && find_ssh(login.command) == login.command.begin(); }

// "Master running (pid=N)", if there is one.
std::string control_master(const LoginAttempt& attempt) {
  if (!runs_openssh(attempt.login)) return {};
  std::vector<std::string> command = attempt.login.command;
  command.insert(command.begin() + 1, {"-O", "check"});
  const Printout said = Child(command, attempt).finish(std::chrono::seconds(5));
  return said.status == 0 ? said.err : "";
}

std::vector<std::string> credential_files(const LoginAttempt& attempt) {
  if (attempt.login.ssh.empty() && !runs_openssh(attempt.login)) return {};
  const SshSettings settings = ssh_settings(attempt);
  std::vector<std::string> files = settings.certificate_files;
  files.push_back(ssh_directory() + "/config");
  if (!settings.revoked_host_keys.empty()) files.push_back(settings.revoked_host_keys);
  if (!settings.control_path.empty() && !attempt.login.ssh.empty()) files.push_back(settings.control_path);
  files.insert(files.end(), settings.known_hosts.begin(), settings.known_hosts.end());
  for (const std::string& key : settings.identity_files) files.insert(files.end(), {key, key + "-cert.pub"});
  return files;
}

std::string credentials_stamp(const LoginAttempt& attempt, const std::vector<std::string>& files) {
  std::string facts = ssh_agent_keys(attempt.agent_socket) + control_master(attempt);
  for (const std::string& file : files) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0 || !(S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode))) continue;
    facts += fmt::format(" {}.{}", status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return digest_of(facts);
}

}  // namespace

Refusal add_refusal(const Refusal& earlier, const LoginAttempt& attempt, const std::string& reason) {
  constexpr std::size_t kRememberedStamps = 32;
  Refusal refusal{reason, earlier.stamps, earlier.files};
  if (refusal.stamps.size() >= kRememberedStamps) refusal.stamps.erase(refusal.stamps.begin());
  try {
    refusal.files = credential_files(attempt);
    refusal.stamps.push_back(credentials_stamp(attempt, refusal.files));
  } catch (const Error&) {
    refusal.stamps.clear();  // only `cjs login` will do
  }
  return refusal;
}

bool is_worth_trying(const Refusal& refusal, const LoginAttempt& attempt) {
  try {
    return !refusal.stamps.empty() &&
           std::ranges::count(refusal.stamps, credentials_stamp(attempt, refusal.files)) == 0;
  } catch (const Error&) {
    return false;
  }
}

Refusal load_refusal(const Login& login) {
  if (login.is_local()) return {};
  try {
    const std::vector<std::string> lines = split(read_file(refusal_path(login)), '\n');
    if (lines.size() >= 3 && lines[0] == kRefusalFormat)
      return {lines[1], split_words(lines[2]), {lines.begin() + 3, lines.end()}};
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
      write_file(refusal_path(login), fmt::format("{}\n{}\n{}\n{}", kRefusalFormat, one_line(refusal.reason),
                                                  join(refusal.stamps, " "), join(refusal.files, "\n")));
    }
  } catch (const Error& error) {
    log_line(std::string("cannot note a refused login: ") + error.what());
  }
}

}  // namespace cjs
