#include "stripe/server.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace cjs::stripe {
namespace {

// The braces make sh read the whole script before it says hello, and nothing more is sent until it has. So whatever
// goes wrong, it never takes data for commands. The first newline ends any greeting from the login shell.
std::string whole_script(const std::string& body) {
  return "{\nsay() { echo \"" + Server::marker + "$*\"; }" + R"sh(
die() { echo "$*" >&2; exit 1; }
step() { say "$1"; read -r word || exit 1; }
with_lock_free() {
  tries=30
  until "$@" "$name.lock" 2>/dev/null; do
    [ -w . ] || die 'no permission to write there'
    [ $((tries -= 1)) -gt 0 ] || die "another run is storing $name; if none is, remove $name.lock"
    sleep 1
  done
}
trap '' PIPE
LC_ALL=C; export LC_ALL
echo; say hello
IFS= read -r directory && read -r name || exit 1
cd "$directory" 2>/dev/null || die 'no such directory, or no permission to enter it'
say entered
)sh" + body +
         "\nexit 0\n}\n";
}

std::vector<std::string> shell_command(const Address& address) {
  if (address.host.empty()) return {"/bin/sh"};
  std::vector<std::string> words = {"/bin/sh", "-c", R"(eval "exec ${CJS_STRIPE_SSH:-ssh} \"\$@\"")", "sh"};
  words.insert(words.end(), {"-T", "-a", "-x", "-oBatchMode=yes", "-oConnectTimeout=30", "-oServerAliveInterval=30"});
  if (!address.port.empty()) words.push_back("-p" + address.port);
  words.insert(words.end(), {address.host, "sh"});
  return words;
}

bool is_control(unsigned char c) { return c < ' ' || c == 127; }

Address parse_ssh_address(const std::string& text) {
  const auto refuse = [&] { return Failure("bad server \"" + text + "\": expected ssh://[user@]host[:port]/path"); };
  const std::size_t slash = text.find('/', 6);
  if (slash == std::string::npos) throw refuse();
  Address address{text.substr(6, slash - 6), "", text.substr(slash)};
  std::string& host = address.host;
  const std::size_t colon = host.rfind(':');
  if (colon != std::string::npos && host.back() != ']') {
    address.port = host.substr(colon + 1);
    host.erase(colon);
    const std::uint64_t port = parse_count(address.port).value_or(0);
    if (port < 1 || port > 65535) throw refuse();
  }
  host.erase(std::remove_if(host.begin(), host.end(), [](char c) { return c == '[' || c == ']'; }), host.end());
  if (host.empty() || host.front() == '-' || host.back() == '@') throw refuse();
  if (begins(address.directory + "/", "/~/")) address.directory = "./" + address.directory.substr(2);
  return address;
}

}  // namespace

Address parse_address(const std::string& text) {
  if (text.empty() || text.size() > 4096 || std::any_of(text.begin(), text.end(), is_control)) {
    throw Failure("a server's address must be one line of 1 to 4096 bytes");
  }
  if (begins(text, "ssh://")) return parse_ssh_address(text);
  if (text.find("://") != std::string::npos) {
    throw Failure("bad server \"" + text + "\": expected a directory or ssh://host/path");
  }
  const char* home = std::getenv("HOME");
  if (home != nullptr && begins(text + "/", "~/")) return {"", "", home + text.substr(1)};
  return {"", "", text.front() == '/' ? text : "./" + text};
}

void check_result_name(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || name.size() > 200 || name[0] == '-' || name[0] == '.' ||
      !std::all_of(name.begin(), name.end(), allowed)) {
    throw Failure("bad name \"" + name + "\": use up to 200 letters, digits, '_', and after the first '-' and '.'");
  }
}

pid_t spawn(std::vector<std::string> words, std::initializer_list<std::FILE*> streams) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int number = 0;
  for (std::FILE* stream : streams) posix_spawn_file_actions_adddup2(&actions, fileno(stream), number++);
  sigset_t defaults;
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there is no status to wait for
  pid_t process = -1;
  const int error = posix_spawnp(&process, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) fail_errno("cannot start " + words[0]);
  return process;
}

std::string server_label(std::size_t index, const std::string& address) {
  return "server " + std::to_string(index) + " (" + address + ")";
}

Server::Server(std::size_t index, const std::string& text, const std::string& script)
    : label(server_label(index, text)), address(parse_address(text)) {
  // A server that goes away or fills up must be an error with a message, not the end of this process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  {
    Pipe to;
    Pipe from;
    process_ = spawn(shell_command(address), {to.reader.get(), from.writer.get(), errors_.get()});
    input_ = std::move(to.writer);
    output_ = std::move(from.reader);
  }
  // If the shell is gone already, enter() says why.
  std::fputs(whole_script(script).c_str(), input_.get());
  std::fflush(input_.get());
}

Server::~Server() { end(); }

void Server::enter(const std::string& name) {
  answer();
  tell(address.directory + "\n" + name);
  answer();
}

void Server::tell(const std::string& line) { send((line + "\n").data(), line.size() + 1); }

void Server::send(const void* data, std::size_t bytes) {
  if (std::fwrite(data, 1, bytes, input_.get()) != bytes || std::fflush(input_.get()) != 0) fail();
}

std::string Server::answer() {
  while (const auto line = read_line(output())) {
    if (begins(*line, marker)) return line->substr(marker.size());
  }
  fail();
}

void Server::step() {
  tell("go");
  answer();
}

void Server::finish() {
  if (end() != 0) fail();
}

// The script takes the end of its input as the order to undo what it has not committed.
int Server::end() {
  input_.reset();
  output_.reset();
  if (process_ > 0) waitpid(process_, &status_, 0);
  process_ = -1;
  return status_;
}

void Server::fail() {
  end();
  std::rewind(errors_.get());
  std::string cause = "the connection was lost";
  while (auto line = read_line(errors_.get())) {
    line->erase(std::remove_if(line->begin(), line->end(), is_control), line->end());
    if (!line->empty()) cause = *line;
  }
  throw Failure(label + ": " + cause);
}

}  // namespace cjs::stripe
