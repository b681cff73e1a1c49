// The agent, through real links to shells on this machine.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "sandbox.hpp"

namespace cjs::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

// A link whose agent is run by `shell`: it stands where the greeting says /bin/sh.
Login agent_under(const std::string& shell) {
  return {.command = {"/bin/sh", "-c", "read -r l; l=$(printf '%s' \"$l\" | sed \"s|/bin/sh -c|$1 -c|g\"); eval \"$l\"",
                      "-sh", shell}};
}

Reply peek(Link& link, const std::string& script) {
  const auto answer = std::make_shared<std::promise<Reply>>();
  link.peek_then(script, [answer](const std::optional<Reply>& reply, const std::string& failure) {
    answer->set_value(reply.value_or(Reply{-1, failure}));
  });
  return answer->get_future().get();
}

// Of the children that the process has waited for. Each child has some.
std::string page_faults_of_children(const std::string& pid) {
  const std::string stat = read_file("/proc/" + pid + "/stat");
  return split_words(stat.substr(stat.rfind(')') + 1)).at(8);
}

}  // namespace

TEST_CASE("a peek starts no process") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh", "bash --posix");
  CAPTURE(shell);
  const Sandbox sandbox;
  const auto link = connected(agent_under(shell));
  const std::string agent = link->quick("printf %s $$").output;
  const std::string before = page_faults_of_children(agent);
  const Reply reply = peek(*link, "echo 'a  b' *\nread -r cjs_line || echo err >&2; [ -d nothing ]");
  CHECK_THAT(reply.output, Catch::StartsWith("a  b bin") && Catch::EndsWith("\nerr\n"));
  CHECK(reply.status == 1);
  CHECK(page_faults_of_children(agent) == before);
  CHECK(link->quick("echo next").output == "next\n");
  CHECK(page_faults_of_children(agent) != before);
}

TEST_CASE("a function crosses once") {
  const Sandbox sandbox;
  const auto link = connected(agent_under("dash"));
  const std::string function = "say() {\necho \"$1\" # " + std::string(4000, 'x') + "\n}\n";
  CHECK(link->quick(function + "say one").output == "one\n");
  const auto before = link->status().bytes_sent;
  CHECK(link->quick(function + "say two").output == "two\n");
  CHECK(peek(*link, function + "say three").output == "three\n");
  CHECK(link->status().bytes_sent - before < 1000);
}

TEST_CASE("a script arrives as it is, whatever of it the agent has kept or forgotten") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh", "bash --posix");
  CAPTURE(shell);
  const Sandbox sandbox;
  const auto link = connected(agent_under(shell));
  const std::vector<std::string> parts{
      "f() {\n", "g() (\n", "h() { :; }\n", "\n}\n", "\n)\n", "() ", "\n",
      "'",       "\"",      "$cjs_0",       "\\",    " ",     "`",   std::string(3000, 'x')};
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string text;
    for (auto count = random() % 30; count > 0; --count) text += parts[random() % parts.size()];
    REQUIRE(link->quick("printf %s " + sh_quote(text)).output == text);
  }
}

TEST_CASE("a payload of any size may be left unread") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh", "bash --posix");
  CAPTURE(shell);
  const Sandbox sandbox;
  const auto link = connected(agent_under(shell));
  for (const std::size_t size : {1, 65'537, 1 << 20, (1 << 20) + 1}) {
    const std::string bytes = noise(size);
    CHECK(link->quick("exit 3", bytes).status == 3);
    CHECK(link->quick("take 1", bytes).output == bytes.substr(0, 1));
    CHECK((link->quick("with_payload cat", bytes).output == bytes));
  }
  CHECK(link->status().logins == 1);
}

TEST_CASE("the agent works under every shell") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh", "bash --posix");
  CAPTURE(shell);
  const Sandbox sandbox;
  const auto link = connected(agent_under(shell));
  CHECK(link->quick("tr '\\0' ' ' </proc/$$/cmdline").output.starts_with(shell));

  const std::string odd = "a'b\"c\\n $HOME `x` !!\n\n\t*\r\xff ";
  CHECK(link->quick("printf %s " + sh_quote(odd)).output == odd);
  const Reply failed = link->quick("echo out; echo err >&2; exit 7");
  CHECK(failed.status == 7);
  CHECK(failed.output == "out\nerr\n");

  // Nothing that a script does reaches the next.
  CHECK(link->quick("if then (").status != 0);
  link->quick("cd /; umask 0; x=1; take() { :; }; trap 'echo bye' EXIT; exec >/dev/null; set -e; cat; take 5");
  CHECK(link->quick("echo \"$PWD $x $LC_ALL $CJS_AGENT\"; umask -S").output == sandbox.home + "  C 1\nu=rwx,g=,o=\n");

  const std::string bytes = noise(300'000);
  const Reply taken = link->quick("take 1 >a; take 0; take 199999 | cat >b; take 100000 >c; cat a b c", bytes);
  CHECK((taken.output == bytes));
  CHECK(link->quick("take 999", "abc").output == "abc");
  CHECK((link->quick("gather a b c").output == bytes));
  CHECK(link->quick("take 1 >/dev/null; with_payload cat", "abc").output == "bc");
  CHECK(link->quick("exit 3", "\ntouch unread\n" + bytes).status == 3);
  CHECK(link->quick("echo next").output == "next\n");
  CHECK(!sandbox.has("unread"));

  const Reply ran = link->run("cat a b c; echo err >&2; exit 9", 60s);
  CHECK(ran.status == 9);
  CHECK((ran.output == bytes + "err\n"));

  // At the end all goes, but for what has its own session.
  auto hanging = std::async([&] { link->run("sleep 300 & echo $! >pid.new; mv pid.new pid; wait", 300s); });
  const std::string job = link->run(
                                  "setsid sh -c 'echo $$ >job; exec sleep 60' >/dev/null 2>&1 &\n"
                                  "until [ -s job ] && [ -s pid ]; do sleep 0.01; done; cat job",
                                  60s)
                              .output;
  const std::string agent = link->quick("echo $$").output;
  const std::string directory = link->run("printf %s \"$cjs_directory\"", 60s).output;
  CHECK(std::filesystem::exists(directory));
  link->close();
  CHECK_THROWS_AS(hanging.get(), LinkError);
  CHECK(eventually([&] { return !is_running(agent) && !is_running(read_file(sandbox.home + "/pid")); }));
  CHECK(!std::filesystem::exists(directory));
  REQUIRE(is_running(job));
  kill(std::stoi(job), SIGKILL);
}

TEST_CASE("a job that leaves the session just as the agent kills its tasks is spared") {
  const Sandbox sandbox;
  sandbox.write(".profile", "PATH=$HOME/bin:$PATH\n");
  // The job is listed as one of the agent's processes, and has left before the list is acted on.
  sandbox.write("bin/awk",
                "#!/bin/sh\nlist=$(/usr/bin/awk \"$@\")\n"
                "[ ! -e waiting ] || { : >listed; until [ -s job ]; do sleep 0.01; done; }\necho \"$list\"\n");
  const auto link = connected({.command = {"sh"}});
  const std::string agent = link->quick("echo $$").output;
  const std::string start =
      "(: >waiting; until [ -e listed ]; do sleep 0.01; done\n"
      "exec setsid sh -c 'echo $$ >job; until [ -e release ]; do sleep 0.01; done; : >ended') >/dev/null 2>&1 &\n"
      "until [ -e waiting ]; do sleep 0.01; done\n";
  if (GENERATE(false, true)) {
    CHECK_THROWS_WITH(link->run(start + "sleep 300", 1s), Contains("did not end"));
  } else {
    link->run(start, 60s);
  }
  link->close();
  CHECK(eventually([&] { return !is_running(agent); }));
  sandbox.write("release", "");
  CHECK(eventually([&] { return sandbox.has("ended"); }));
}

TEST_CASE("take works without GNU dd, and without perl") {
  const Sandbox sandbox;
  sandbox.write(".profile", "PATH=$HOME/bin:$PATH\n");
  sandbox.write("bin/dd", "#!/bin/sh\ncase $* in *iflag*) exit 1;; esac\nexec /bin/dd \"$@\"\n");
  if (GENERATE(false, true)) sandbox.write("bin/perl", "#!/bin/sh\nexit 127\n");
  const auto link = connected({.command = {"sh"}});
  const std::string bytes = noise(3000);
  CHECK((link->quick("take 1000; echo; take 2000", bytes).output == bytes.substr(0, 1000) + "\n" + bytes.substr(1000)));
}

TEST_CASE("a stored piece lands in its place, and one that fails leaves the link in step") {
  const auto [shell, dd] =
      GENERATE(table<std::string, std::string>({{"dash", "exec /bin/dd"},
                                                {"ksh", "exec /bin/dd"},
                                                {"bash --posix", "exec /bin/dd"},
                                                {"busybox sh", "exec /bin/dd"},
                                                {"dash", "exec busybox dd"},
                                                {"dash", "case $* in *iflag*) exit 1;; esac; exec /bin/dd"}}));
  CAPTURE(shell, dd);
  const Sandbox sandbox;
  sandbox.write("bin/dd", "#!/bin/sh\n" + dd + " \"$@\"\n");
  Login login = agent_under(shell);
  login.command[2].insert(0, "PATH=$HOME/bin:$PATH; ");
  const auto link = connected(login);
  const std::string name = sandbox.home + "/a'b\n$x 1+1 records in";
  const std::string bytes = noise(200'000);

  CHECK(link->store_piece(name, 0, "").get().status == 0);
  CHECK(read_file(name).empty());
  CHECK(link->store_piece(name, 131'072, bytes.substr(131'072)).get().status == 0);
  CHECK(link->store_piece(name, 0, bytes.substr(0, 131'072)).get().status == 0);
  CHECK((read_file(name) == bytes));

  for (const std::string& payload : {std::string("x"), bytes, std::string(65'536, '\0')}) {
    auto full = link->store_piece("/dev/full", 0, payload);
    auto absent = link->store_piece(name + "/below", 0, payload);
    CHECK(link->quick("echo next").output == "next\n");
    CHECK_THAT(full.get().output, Contains("No space left"));
    CHECK(absent.get().status != 0);
  }
  CHECK(link->status().logins == 1);
}

TEST_CASE("a script never sees half a payload as whole") {
  const Sandbox sandbox;
  // Passes the handshake on, and then ends the stream within the first long payload.
  const auto link = connected({.command = {"sh", "-c", "dd bs=1 count=20000 2>/dev/null | setsid sh"}});
  const std::string agent = link->quick("echo $$").output;
  CHECK_THROWS_AS(link->quick("take 30000 >half && mv half whole", noise(30000)), LinkError);
  CHECK(eventually([&] { return !is_running(agent); }));
  CHECK(!sandbox.has("whole"));
}

TEST_CASE("a task that hangs holds up nothing, and is killed with its children") {
  const Sandbox sandbox;
  const auto link = connected();
  auto hanging = std::async([&] { link->run("timeout 300 sh -c 'echo $$ >pid; exec sleep 300'", 1s); });
  std::vector<std::future<Reply>> others;
  others.reserve(8);
  for (int i = 0; i < 8; ++i)
    others.push_back(std::async([&, i] { return link->run(fmt::format("echo {}", i), 60s); }));
  for (int i = 0; i < 8; ++i) CHECK(others[i].get().output == fmt::format("{}\n", i));
  CHECK_THROWS_WITH(hanging.get(), Contains("did not end within 1 s"));
  CHECK(eventually([&] { return !is_running(read_file(sandbox.home + "/pid")); }));
  CHECK(link->status().logins == 1);
}

TEST_CASE("a task's output is whole or an error") {
  const Sandbox sandbox;
  sandbox.write(".profile", "export TMPDIR=$HOME/tmp; mkdir $TMPDIR; ulimit -f 16; trap '' XFSZ\n");
  const auto link = connected({.command = {"sh"}});
  CHECK_THROWS_WITH(link->run("yes | head -c 100000; true", 60s), Contains("is full"));
  link->quick("rm -rf tmp/.cjs*");
  CHECK(link->run("echo after a clean-up", 60s).output == "after a clean-up\n");
  link->quick("rm -rf tmp");
  CHECK(link->run("echo elsewhere", 60s).output == "elsewhere\n");
}

TEST_CASE("pieces from several threads each get their own reply") {
  const Sandbox sandbox;
  const auto link = connected();
  const auto transfer = [&](unsigned seed) {
    const std::string bytes = noise(100'000, seed);
    std::vector<std::future<Reply>> replies(5);
    for (auto& reply : replies) reply = link->piece("take 100000", bytes);
    return std::ranges::all_of(replies, [&](auto& reply) { return reply.get().output == bytes; });
  };
  auto other = std::async(transfer, 2);
  CHECK(transfer(3));
  CHECK(other.get());
  CHECK(link->piece_bytes() % 65536 == 0);
  CHECK(link->status().bytes_received > 1'000'000);
}

TEST_CASE("file_facts and tree_facts give the same records with every tool") {
  const std::string tool = GENERATE("gnu", "busybox", "perl");
  CAPTURE(tool);
  const Sandbox sandbox;
  sandbox.write(".profile", "PATH=$HOME/bin:$PATH\n");
  if (tool != "gnu")
    sandbox.write("bin/stat", tool == "perl" ? "#!/bin/sh\nexit 1\n" : "#!/bin/sh\nexec busybox stat \"$@\"\n");
  std::filesystem::create_directories(sandbox.home + "/d");
  const std::string name = "d/-a b\n'\xff\n";
  const std::string path = sandbox.write(name, "12345");
  const std::array<timespec, 2> times{{{1'700'000'000, 250'000'000}, {1'700'000'000, 250'000'000}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  std::filesystem::create_symlink("nowhere", sandbox.home + "/link");

  const auto link = connected({.command = {"sh"}});
  CHECK(link->quick("printf %s $cjs_facts").output == tool);
  const Reply one = link->quick("file_facts ./missing " + sh_quote("./" + name));
  CHECK(one.status == 0);
  CHECK_THAT(one.output, Catch::StartsWith("81c0 5 1700000000.250000000 ") && Catch::EndsWith(" ./" + name + "//\n"));
  CHECK(link->quick("tree_facts ./d").output == one.output);
  CHECK_THAT(link->quick("file_facts ./link").output, Catch::StartsWith("a1ff 7 "));
  CHECK(link->quick("file_facts; file_facts ./missing").output.empty());
  CHECK(link->quick("tree_facts ./missing").status != 0);
  CHECK(link->quick("sh -euc " + sh_quote(std::string(file_facts_script()) + "\ntree_facts ./d")).output == one.output);

  std::this_thread::sleep_for(20ms);
  link->quick("chmod 700 d/*");
  CHECK(link->quick("tree_facts ./d").output != one.output);
}

}  // namespace cjs::test
