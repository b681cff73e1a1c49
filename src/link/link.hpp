// One standing login, and the agent that runs commands over it.
//
// The agent (remote/agent.sh) only ever answers: requests go down one byte stream, replies come back in order, each
// ended by a marker with a random word and the exit status. So one channel is enough, nothing on the login node
// sleeps or polls, and the agent ends, with all it started, as soon as the stream closes.
//
// Scripts are POSIX sh, run with umask 077, LC_ALL=C, CJS_AGENT=1 and the login environment. They may use:
//   take N            copies exactly the next N bytes of the payload to standard output
//   with_payload C... runs a command with the rest of the payload as its standard input
//   gather P...       as cat, for many small files
//   file_facts P...   a record per path, links not followed: "HEXMODE SIZE MTIME.NANOS STAMP PATH//\n". STAMP is one
//                     word that changes with the inode or its ctime. No path holds "//", so any name can be parsed.
//                     A path that does not exist has no record. Paths start with "/" or "./".
//   tree_facts DIR    the same for all that is below DIR; fails if any of it cannot be read
// Standard input is empty. If the link breaks during a payload, the script is killed before `take` returns. What a
// script leaves running must have its output redirected, and outlives the link only in a session of its own (setsid).
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/adapter.hpp"
#include "cjs/error.hpp"
#include "config/config.hpp"

namespace cjs {

// The link is down or broke, or a command timed out. A request may have been carried out all the same.
class LinkError : public Error {
 public:
  using Error::Error;
};

struct LinkStatus {
  enum class State { idle, connecting, up, down, needs_login };
  State state = State::idle;
  std::string reason;       // when not up: the cause, and how to mend it
  std::int64_t logins = 0;  // successful ones so far; a change means that anything may have happened meanwhile
  std::int64_t bytes_sent = 0;
  std::int64_t bytes_received = 0;
};

// Asks the user at the terminal: a password or code (not echoed), or whether to trust a host key.
using Prompter = std::function<std::string(const std::string& prompt, bool echo)>;

// Thread-safe. Calls block; while the link is down they throw LinkError at once.
class Link {
 public:
  virtual ~Link() = default;

  // Logs in if there is no link and the back-off allows. Throws LinkError unless the link is then up.
  // Never repeats a login that was refused, even in a later process, until keys or SSH's files have changed.
  virtual void connect() = 0;
  // Ends the back-off; with a prompter, tries even a login that was refused. Then as connect().
  virtual void connect_now(const Prompter& prompter) = 0;
  virtual void use_ssh_agent(const std::string& socket_path) = 0;
  virtual LinkStatus status() const = 0;
  // For good: calls in progress and later ones throw.
  virtual void close() = 0;

  // For what ends in milliseconds: the agent does nothing else meanwhile. Goes ahead of pieces not yet sent.
  // It runs in a subshell, and its standard error is part of the output.
  virtual Reply quick(const std::string& script, const std::string& payload = "") = 0;
  // As quick(), but it never blocks or throws. `done` is called once, with the reply or with why there is none, on any
  // thread, perhaps the caller's. Other links wait for it, so it must be quick, and must not throw.
  virtual void quick_then(const std::string& script,
                          std::function<void(std::optional<Reply>, const std::string& failure)> done) = 0;
  // As quick_then(), but without the subshell, so that only the script's own commands start processes. The agent's
  // shell must be left as it was: no cd, exit, exec, set or trap, no syntax error, and no variable but those named
  // cjs_*.
  virtual void peek_then(const std::string& script,
                         std::function<void(std::optional<Reply>, const std::string& failure)> done) = 0;
  // For what may be slow or hang: it runs beside other requests, and is killed at the time limit.
  virtual Reply run(const std::string& script, std::chrono::seconds limit) = 0;

  // As quick(), for one piece of a transfer, either way. Blocks while a few pieces are under way, so that a loop
  // of calls keeps the line full and yet holds up quick() only briefly.
  virtual std::future<Reply> piece(const std::string& script, std::string payload = "") = 0;
  // As piece(), to write `bytes` at `offset`, a multiple of 64 KiB, in a file that is made if need be. A broken link
  // may leave some of them written. It does not append, so a writer that outlived a frozen link can only write the same
  // bytes to the same place again.
  virtual std::future<Reply> store_piece(const std::string& path, std::int64_t offset, std::string bytes) = 0;
  // How large a piece should be now: a multiple of 64 KiB.
  virtual std::size_t piece_bytes() const = 0;
};

// Not yet connected. A local login gets a fresh login environment, nothing of this process's but HOME.
std::shared_ptr<Link> make_link(const Login& login);

// The command line that runs `script` there with the user's terminal attached.
std::vector<std::string> terminal_command(const Login& login, const std::string& script);

// POSIX sh that defines file_facts and tree_facts, for where there is no agent.
std::string_view file_facts_script();

// A cluster that has been reached.
struct Endpoint {
  std::shared_ptr<const ClusterConfig> config;
  std::shared_ptr<Link> link;
  std::string spool;  // absolute, existing, and this store's alone; entries with the same spool share it
  std::string home;
};

}  // namespace cjs
