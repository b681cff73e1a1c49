// When a link logs in. The commands here are test doubles for ssh; test/e2e/test_awkward_logins.py has the real one.
#include <csignal>

#include "link/known_hosts.hpp"
#include "link/openssh.hpp"
#include "sandbox.hpp"

namespace cjs::test {
namespace {

using Catch::Contains;
using State = LinkStatus::State;
using Words = std::vector<std::string>;

std::size_t lines_in(const Sandbox& sandbox, const std::string& name) {
  return sandbox.has(name) ? std::ranges::count(read_file(sandbox.home + "/" + name), '\n') : 0;
}

bool connects(Link& link) {
  try {
    link.connect();
    return true;
  } catch (const LinkError&) {
    return false;
  }
}

}  // namespace

TEST_CASE("scripts get a login environment, whatever the shell and its chatter") {
  const std::string shell = GENERATE("/bin/bash", "/usr/bin/tcsh", "/bin/ksh", "/bin/dash");
  CAPTURE(shell);
  const Sandbox sandbox;
  sandbox.write(".profile", "printf 'no newline'; echo oops >&2; export SEEN=x$SEEN TMOUT=1000; cd /; set -v\n");
  sandbox.write(".login", "echo -n hello; setenv SEEN x; cd /\n");
  const auto link = connected({.command = {"env", "SHELL=" + shell, shell}});
  CHECK(link->quick("echo $SEEN$TMOUT $PWD").output == "x " + sandbox.home + "\n");
}

TEST_CASE("the agent starts and works whatever the profile has redefined") {
  const std::string shell = GENERATE("/bin/bash", "/bin/ksh", "/bin/dash", "/usr/bin/zsh");
  const std::string profile = GENERATE(
      "cd() { echo no; return 1; }; echo() { :; }; printf() { :; }; read() { return 1; }",
      "[ -z \"$BASH_VERSION\" ] || shopt -s expand_aliases; alias exec=false cd=false echo=false builtin=false",
      "[ -z \"$BASH_VERSION$ZSH_VERSION\" ] || eval 'exec() { return 0; }'", "set -eufC; IFS=:; umask 777",
      "PATH=/nowhere", "readonly TMOUT=100; trap 'echo bye' EXIT", "exec /usr/bin/tcsh", "exec /usr/bin/zsh -f");
  CAPTURE(shell, profile);
  const Sandbox sandbox;
  for (const char* file : {".profile", ".zprofile"}) sandbox.write(file, "export SEEN=yes\n" + profile + "\n");
  const auto link = connected({.command = {"env", "SHELL=" + shell, shell}});
  CHECK(link->run("echo $SEEN | cat", std::chrono::seconds(60)).output == "yes\n");
}

TEST_CASE("a local link passes on neither our environment, our descriptors nor our ignored signals") {
  const Sandbox sandbox;
  setenv("CJS_TEST_SECRET", "1", 1);
  const Fd inheritable(dup2(STDERR_FILENO, 77));
  const auto before = signal(SIGPIPE, SIG_IGN);
  const auto link = connected();
  signal(SIGPIPE, before);
  CHECK(link->quick("echo $CJS_TEST_SECRET; ls /proc/$$/fd | grep 77; sh -c 'kill -PIPE $$; echo alive'").output ==
        "\n");
}

TEST_CASE("a broken link says so, and comes back") {
  const Sandbox sandbox;
  const auto link = make_link({});
  CHECK(link->status().state == State::idle);
  CHECK_THROWS_AS(link->quick(":"), LinkError);
  link->connect();
  CHECK_THROWS_AS(link->quick("kill -KILL $$"), LinkError);
  CHECK(link->status().state == State::down);
  CHECK(eventually([&] { return connects(*link); }));
  CHECK(link->status().logins == 2);
  link->close();
  CHECK_THROWS_AS(link->connect_now(nullptr), LinkError);
}

TEST_CASE("a login that fails is backed off from, and its last words are kept") {
  const Sandbox sandbox;
  const auto link = make_link({.command = {"sh", "-c", "echo >>$HOME/tries; echo No route to host >&2"}});
  const std::int64_t start = steady_milliseconds();
  for (int i = 0; i < 50; ++i) CHECK_THROWS_WITH(link->connect(), Contains("No route to host"));
  const std::size_t tries = lines_in(sandbox, "tries");
  CHECK(static_cast<std::int64_t>(tries) <= 1 + (steady_milliseconds() - start) / 500);
  CHECK_THROWS(link->connect_now(nullptr));
  CHECK(lines_in(sandbox, "tries") == tries + 1);
  CHECK_THROWS_WITH(connected({.command = {"no-such-program"}}), Contains("no-such-program"));
}

TEST_CASE("a question is answered only by the user, and is not provoked again") {
  const Sandbox sandbox;
  const Login login{.command = {sandbox.write("bin/gate", R"(#!/bin/sh
echo >>$HOME/tries
code=$("$SSH_ASKPASS" 'Code: ')
echo "$code" >>$HOME/answers
[ "$code" = 123 ] && exec sh
echo 'Permission denied (keyboard-interactive).' >&2
)")}};
  CHECK_THROWS_WITH(connected(login), Contains("asks \"Code:\"") && Contains("cjs login"));

  const auto restarted = make_link(login);
  CHECK(restarted->status().state == State::needs_login);
  CHECK_THROWS(restarted->connect());
  CHECK_THROWS(restarted->connect_now(nullptr));
  CHECK(lines_in(sandbox, "tries") == 1);
  CHECK(lines_in(sandbox, "answers") == 0);

  CHECK_THROWS_WITH(restarted->connect_now([](auto&, bool) { return "wrong"; }), Contains("Permission denied"));
  CHECK(restarted->status().state == State::needs_login);
  restarted->connect_now([](const std::string& prompt, bool echo) { return prompt == "Code: " && !echo ? "123" : ""; });
  CHECK(restarted->quick("echo in").output == "in\n");
  CHECK(make_link(login)->status().state == State::idle);
}

TEST_CASE("closing ends a login that hangs") {
  const Sandbox sandbox;
  const auto link = make_link({.command = {"sh", "-c", "echo $$ >$HOME/pid; exec cat 3>&1 >/dev/null"}});
  auto login = std::async([&] { link->connect(); });
  REQUIRE(eventually([&] { return lines_in(sandbox, "pid") == 1; }));
  link->close();
  CHECK_THROWS_AS(login.get(), LinkError);
  CHECK(!is_running(read_file(sandbox.home + "/pid")));
}

TEST_CASE("known_hosts is read as people save it") {
  const std::string base64 = "AAAAC3NzaC1lZDI1NTE5AAAAI" + std::string(43, 'A');
  const std::string key = " ssh-ed25519 " + base64;
  for (const std::string& text :
       {"far" + key, "far" + key + "\r\n", "\tfar\tssh-ed25519\t" + base64, "a,FAR,b" + key + " comment",
        "f?r,!near" + key, "far ssh-ed25519 AAAA\nfar 1024 35 7\n\n" + std::string(20'000, 'x') + "\nfar" + key}) {
    CAPTURE(text.substr(0, 100));
    const auto keys = known_keys_in(text, "Far");
    REQUIRE(keys.size() == 1);
    CHECK(keys[0].base64 == base64);
  }
  for (const char* start : {"#far", "farther", "*,!far", "@cert-authority far", "[far]:2222", ",", "!", "|1|"}) {
    CHECK(known_keys_in(start + key, "far").empty());
  }
  CHECK(known_keys_in("@revoked *" + key, "far").at(0).revoked);

  const Sandbox sandbox;
  const std::string file = sandbox.write("hosts", "near" + key);
  add_known_key({"ssh-ed25519", base64, false, file}, "[far]:2222");
  CHECK(read_file(file) == "near" + key + "\n[far]:2222" + key + "\n");
}

TEST_CASE("addresses") {
  const auto parts = [](const std::string& text) {
    const SshAddress address = parse_ssh_address(text);
    return Words{address.user, address.host, address.port};
  };
  CHECK(parts("alias") == Words{"", "alias", ""});
  CHECK(parts("me@realm@host:2222") == Words{"me@realm", "host", "2222"});
  CHECK(parts("me@[::1]:22") == Words{"me", "::1", "22"});
  CHECK(parts("fe80::1") == Words{"", "fe80::1", ""});
}

TEST_CASE("a script for a terminal survives any login shell") {
  const std::string shell = GENERATE("/bin/bash", "/usr/bin/tcsh");
  const Sandbox sandbox;
  sandbox.write(".profile", "export SEEN=profile\n");
  const std::string odd = "a'b\"c\\ $x `y` !! %s\nz";
  const Words command = terminal_command({.command = {shell}}, "printf %s $SEEN" + sh_quote(odd));
  CHECK(connected()->quick("unset SEEN; SHELL=" + shell + " " + sh_words(command)).output == "profile" + odd);

  Words ssh = terminal_command({.command = {"ssh", "-T", "vector"}}, ":");
  ssh.pop_back();
  CHECK(ssh == Words{"ssh", "-t", "vector"});
}

}  // namespace cjs::test
