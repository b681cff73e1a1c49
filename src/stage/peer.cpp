#include "stage/peer.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/pieces.hpp"
#include "stage/scripts.hpp"

namespace cjs {

std::string peer_address(const ClusterConfig& caller, const ClusterConfig& callee) {
  if (caller.login.is_local()) return "";  // our own link goes the same way, and needs no second login
  const auto peer = caller.peers.find(callee.name);
  return peer == caller.peers.end() ? callee.login.ssh : peer->second;
}

std::string peer_command(const ClusterConfig& caller, const ClusterConfig& callee, const std::string& script_path) {
  std::vector<std::string> words{"ssh", "-T", "-a", "-x"};
  for (const char* option : {"BatchMode=yes", "ClearAllForwardings=yes", "ControlMaster=no", "ConnectTimeout=10",
                             "ServerAliveInterval=15", "ServerAliveCountMax=3"}) {
    words.insert(words.end(), {"-o", option});
  }
  std::string host = peer_address(caller, callee);
  const auto colon = host.rfind(':');
  if (colon != std::string::npos && colon > 0 && (host.find(':') == colon || host[colon - 1] == ']')) {
    words.insert(words.end(), {"-p", host.substr(colon + 1)});
    host.erase(colon);
  }
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  words.insert(words.end(), {"--", host, "sh " + sh_quote(script_path)});
  return sh_words(words);
}

std::string leave_script(const Endpoint& endpoint, const std::string& name, const std::string& script) {
  std::string path = endpoint.spool + "/moving/" + name + ".sh";
  const std::string text = "umask 077\n" + script + "\n";
  output_of(
      endpoint.link->quick(stage_script(fmt::format("stage_save_payload {} {}", sh_quote(path), text.size())), text),
      "cannot write to the spool on " + endpoint.config->name);
  return path;
}

PeerProbe::PeerProbe(const Endpoint& caller, const Endpoint& callee) : callee_(callee), word_(random_hex(16)) {
  if (peer_address(*caller.config, *callee.config).empty()) return;
  const std::string name = random_hex(16);
  lease_.add({"moving/" + name + "*"});
  script_ = leave_script(callee, name, "echo " + word_);
  reply_ = start_script(caller, peer_command(*caller.config, *callee.config, script_) + " 2>/dev/null",
                        std::chrono::seconds(30));
}

PeerProbe::~PeerProbe() {
  try {
    if (!script_.empty()) callee_.link->quick("rm -f " + sh_quote(script_));
  } catch (const Error& error) {
    log_line(script_ + " is left for pruning: " + error.what());
  }
}

bool PeerProbe::has_ended(std::chrono::milliseconds patience) {
  return !reply_.valid() || reply_.wait_for(patience) != std::future_status::timeout;
}

const std::string& PeerProbe::answer() {
  try {
    if (reply_.valid()) answer_ = reply_.get().output;
  } catch (const LinkError&) {
    answer_.clear();  // a login that hangs is unusable; a link that is down shows at the next step
  }
  return answer_;
}

bool PeerProbe::can_write() { return contains(answer(), word_); }
bool PeerProbe::can_read() { return answer() == word_ + "\n"; }

}  // namespace cjs
