// One cluster logging in to another, with the access that the user already has there: no key is copied, no agent is
// forwarded, and nothing is asked or added to known_hosts.
#pragma once

#include <future>
#include <string>

#include "stage/spool.hpp"
#include "stage/stage.hpp"

namespace cjs {

// `peers` if it has an entry, else the address that this machine uses. Empty: it cannot log in there.
std::string peer_address(const ClusterConfig& caller, const ClusterConfig& callee);
// The words of a command on `caller` that runs the sh script at `script_path` on `callee`.
std::string peer_command(const ClusterConfig& caller, const ClusterConfig& callee, const std::string& script_path);
// Writes a script into the spool and returns its path. Running a file keeps users' file names away from the login
// shell, which may be csh.
std::string leave_script(const Endpoint& endpoint, const std::string& name, const std::string& script);

// Whether the login works and leads to the machine that our own link leads to.
class PeerProbe {
 public:
  PeerProbe(const Endpoint& caller, const Endpoint& callee);
  PeerProbe(const PeerProbe&) = delete;
  PeerProbe& operator=(const PeerProbe&) = delete;
  ~PeerProbe();

  bool has_ended(std::chrono::milliseconds patience);
  bool can_write();
  bool can_read();  // start-up files that print would spoil the data

 private:
  const std::string& answer();

  const Endpoint& callee_;
  PruneGuard lease_{callee_};
  std::string word_;
  std::string script_;
  std::future<Reply> reply_;
  std::string answer_;
};

}  // namespace cjs
