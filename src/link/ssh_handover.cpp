#include "link/ssh_handover.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "link/openssh.hpp"
#include "link/ssh_agent.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

// The lists are of what is safe to keep, so a keyword that OpenSSH gains later is handed over too.
constexpr std::string_view kFollowedKeywords =
    "canonicaldomains canonicalizefallbacklocal canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames "
    "certificatefile ciphers globalknownhostsfile host hostkeyalgorithms hostkeyalias hostname identitiesonly "
    "identityagent identityfile kexalgorithms macs port proxycommand proxyjump pubkeyacceptedalgorithms "
    "stricthostkeychecking user userknownhostsfile";
// These matter only with a ticket, a master or a host's certificate, which are looked for.
constexpr std::string_view kConditionalKeywords =
    "casignaturealgorithms controlpath gssapiauthentication gssapidelegatecredentials gssapikexalgorithms "
    "gssapikeyexchange gssapitrustdns";
constexpr std::string_view kSessionKeywords =
    "addkeystoagent batchmode clearallforwardings compression connectionattempts connecttimeout controlmaster "
    "controlpersist dynamicforward enableescapecommandline escapechar exitonforwardfailure fingerprinthash "
    "forkafterauthentication forwardagent forwardx11 forwardx11timeout forwardx11trusted gatewayports hashknownhosts "
    "ipqos localcommand localforward loglevel permitlocalcommand remotecommand remoteforward requesttty sendenv "
    "serveralivecountmax serveraliveinterval sessiontype stdinnull tcpkeepalive updatehostkeys visualhostkey "
    "xauthlocation";

std::string value_of(const SshSettings& settings, const std::string& keyword) {
  const auto found = settings.keywords.find(keyword);
  return found == settings.keywords.end() ? "" : join(found->second, " ");
}

bool is_there(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string unfollowed_keyword(const SshSettings& settings, const LoginAttempt& attempt) {
  SshKeywords defaults = default_ssh_keywords(attempt);
  for (const auto& [keyword, values] : settings.keywords) {
    const auto lists_it = [word = lower(keyword)](std::string_view list) {
      return std::ranges::count(split_words(list), word) > 0;
    };
    if (values == defaults[keyword]) continue;
    if (!lists_it(kFollowedKeywords) && !lists_it(kConditionalKeywords) && !lists_it(kSessionKeywords)) return keyword;
  }
  if (value_of(settings, "stricthostkeychecking") == "true") return "stricthostkeychecking";
  // ssh_settings() knows only the common %-tokens, and no variables.
  for (const auto* paths : {&settings.identity_files, &settings.certificate_files}) {
    for (const std::string& path : *paths) {
      if (path.find_first_of("%$") != std::string::npos) return path;
    }
  }
  return settings.agent_socket.find_first_of("%$") != std::string::npos ? "identityagent" : "";
}

// libssh can only offer all of an agent's keys, in the agent's order and without the certificates that are in files.
std::string key_beyond_libssh(const SshSettings& settings, const Login& login) {
  const std::size_t in_agent = count_ssh_agent_keys(settings.agent_socket);
  if (in_agent > 0 && std::ranges::any_of(settings.certificate_files, is_there)) return "certificatefile";
  for (const std::string& path : settings.identity_files) {
    const KeyFile key = examine_key_file(path);
    if (key == KeyFile::usable && path == expand_home(login.identity_file)) break;
    const bool certified = in_agent > 0 && is_there(path + "-cert.pub");
    const bool must_choose = in_agent > 1 || (in_agent > 0 && settings.identities_only);
    if (key == KeyFile::foreign || (key != KeyFile::usable && certified) || (key == KeyFile::locked && must_choose)) {
      return path;
    }
  }
  return {};
}

bool has_kerberos_ticket(const SshSettings& settings, const LoginAttempt& attempt) {
  return (value_of(settings, "gssapiauthentication") == "yes" || value_of(settings, "gssapikeyexchange") == "yes") &&
         Child({"klist", "-s"}, attempt).finish(std::chrono::seconds(5)).status == 0;
}

}  // namespace

std::string why_only_openssh(const SshSettings& settings, const LoginAttempt& attempt) {
  if (std::string keyword = unfollowed_keyword(settings, attempt); !keyword.empty()) return keyword;
  if (is_there(settings.control_path)) return "the open ControlMaster";
  if (may_have_host_certificate(settings)) return "@cert-authority";
  if (has_kerberos_ticket(settings, attempt)) return "the Kerberos ticket";
  return key_beyond_libssh(settings, attempt.login);
}

std::vector<std::string> openssh_link_command(const SshSettings& settings, const Login& login) {
  std::vector<std::string> options{"-T", "-x"};
  const StringMap overrides{{"batchmode", "no"},       {"clearallforwardings", "yes"},
                            {"controlmaster", "no"},   {"forkafterauthentication", "no"},
                            {"loglevel", "ERROR"},     {"permitlocalcommand", "no"},
                            {"remotecommand", "none"}, {"sessiontype", "default"},
                            {"stdinnull", "no"}};
  for (const auto& [keyword, value] : overrides) {
    if (settings.keywords.contains(keyword)) options.push_back("-o" + keyword + "=" + value);  // an old ssh lacks some
  }
  if (settings.accept_new_host_key) options.emplace_back("-oStrictHostKeyChecking=accept-new");  // never a changed one

  // ssh finds "~" in the password database. Where $HOME is another directory, it is given the files that are there.
  if (!ssh_config_arguments().empty()) {
    options.push_back("-oUserKnownHostsFile=\"" + join(settings.known_hosts, "\" \"") + "\"");
    for (const std::string& path : settings.identity_files) {
      if (examine_key_file(path) != KeyFile::missing) options.push_back("-oIdentityFile=\"" + path + "\"");
    }
    for (const std::string& path : settings.certificate_files) options.push_back("-oCertificateFile=\"" + path + "\"");
  }
  std::vector<std::string> command = ssh_command(login);
  command.insert(command.begin() + 1, options.begin(), options.end());
  return command;
}

}  // namespace cjs
