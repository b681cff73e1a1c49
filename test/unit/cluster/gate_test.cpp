// The shipped wrapper and gate scripts, in real shells.
#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <filesystem>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cluster/copy_files.hpp"
#include "cluster/gate_protocol.hpp"
#include "shell.hpp"

using namespace cjs;
using race::Action;
using race::Verdict;

namespace {

class Spool {
 public:
  Spool(std::string shell, const JobSpec& job) : shell_(std::move(shell)) {
    JobSpec spec = job;
    spec.workdir = root_;
    spec.script = "#!/bin/sh\necho run >>\"$PBS_O_WORKDIR/runs\"\n" + spec.script;
    const ClusterConfig cluster{.name = "c", .kind = ClusterKind::slurm, .gate_timeout = 0};
    std::filesystem::create_directories(directory_ + "/bin");
    std::filesystem::create_directories(directory_ + "/gate");
    std::filesystem::create_directories(root_ + "/.news");
    for (const PackedFile& file : copy_files({spec,
                                              {1},
                                              "s",
                                              cluster,
                                              *make_adapter(cluster),
                                              {},
                                              {"me", root_, "/bin/sh"},
                                              directory_,
                                              "inputs_present() { [ ! -e lack ] || return 4; }; build_files() { [ ! -e "
                                              "full ]; }; witness() { echo seen; }"})) {
      write_file(directory_ + "/" + file.name, file.content, file.mode);
      for (const std::string& name : file.other_names)
        std::filesystem::create_hard_link(directory_ + "/" + file.name, directory_ + "/" + name);
    }
    std::filesystem::create_symlink("2", directory_ + "/gate/ticket.0");
  }
  ~Spool() { std::filesystem::remove_all(root_); }

  std::string start_command(int id) const {
    return fmt::format("SLURM_JOB_ID={} PBS_NODEFILE=/dev/null setsid -w {} {}", id, shell_,
                       sh_quote(directory_ + "/wrapper"));
  }
  void start(int id) const { shell_output(start_command(id)); }
  void run_there(const std::string& script) const { shell_output("cd " + sh_quote(directory_) + " && " + script); }
  engine::GateReport order(std::optional<Action> action, int ticket = 0) const {
    return parse_gate_reply(shell_output(shell_ + " -c " + sh_quote(gate_orders({{action, directory_, ticket}}))))
        .at(0);
  }
  // What a routine look prints if it can find no program.
  std::string look_without_programs(int known_run) const {
    const std::string script = gate_orders({{.directory = directory_, .known_run = known_run}}, root_);
    return shell_output(shell_ + " -c " + sh_quote("PATH=/none\n" + script));
  }
  std::vector<engine::GateReport> discard(const std::vector<std::string>& names) const {
    std::vector<engine::GateOrder> orders;
    orders.reserve(names.size());
    for (const std::string& name : names) orders.push_back({Action::retire, root_ + "/" + name, 0, true});
    return parse_gate_reply(shell_output(shell_ + " -c " + sh_quote(gate_orders(orders))));
  }
  std::vector<std::string> names_in(const std::string& folder) const {
    return split_words(shell_output("ls " + sh_quote(root_ + "/" + folder)));
  }
  race::GateState look() const { return order({}).gate.value(); }
  std::size_t runs() const { return split_words(shell_output("cat 2>/dev/null " + sh_quote(root_ + "/runs"))).size(); }

 private:
  std::string shell_;
  std::string root_ = std::filesystem::temp_directory_path() / ("cjs gate's " + random_hex(8));
  std::string directory_ = root_ + "/cjs-0-1-1";
};

}  // namespace

TEST_CASE("the gate holds in every shell") {
  const std::string shell = GENERATE("dash", "bash", "ksh", "busybox sh");
  CAPTURE(shell);

  SECTION("a copy that gets no verdict claims, gives up and never runs") {
    const Spool spool(shell, {});
    spool.start(5);
    CHECK(spool.order(Action::grant).gate->verdict == Verdict::lose);
    CHECK(spool.look().claimed_by == "5");
    CHECK(spool.runs() == 0);
  }
  SECTION("a holder that was submitted several times runs once") {
    const Spool spool(shell, {.script = "exit 3"});
    spool.order(Action::entrust);
    shell_output(spool.start_command(5) + " & " + spool.start_command(6) + " & " + spool.start_command(7) + "; wait");
    const race::GateState gate = spool.order(Action::revoke).gate.value();
    spool.start(std::stoi(gate.taken_by));
    CHECK(spool.runs() == 1);
    CHECK(gate.verdict == Verdict::go);
    CHECK(gate.exit.value().status == 3);
  }
  SECTION("a copy that waits, or just runs, is looked at without a program") {
    const Spool spool(shell, {});
    CHECK(spool.look_without_programs(0) == "copy cjs-0-1-1\nticket ticket.0\nseen\n");
    spool.run_there("mv gate/ticket.0 gate/run.2=5,n1; touch gate/pulse");
    const engine::GateReport begun = parse_gate_reply(spool.look_without_programs(0)).at(0);
    CHECK(begun.pulse == 0);
    spool.run_there("ln -s interrupted,143 gate/exit.1");
    CHECK(begun.gate.value().node == spool.look().node);
    CHECK(begun.gate->runs == 2);
    CHECK(spool.look_without_programs(2).empty());
    CHECK_THAT(spool.look_without_programs(1), Catch::StartsWith("copy "));
    for (const std::string record : {"exit.2", "exit.2=finished,0", "ask.x"}) {
      spool.run_there("ln -s x gate/" + record);
      CHECK_THAT(spool.look_without_programs(2), Catch::StartsWith("copy "));
      spool.run_there("rm gate/" + record);
    }
    spool.run_there("rm gate/run.*");
    CHECK_THAT(spool.look_without_programs(2), Catch::StartsWith("copy "));
  }
  SECTION("collected copies are removed together, also if one has gone already") {
    const Spool spool(shell, {});
    spool.run_there("mkdir ../cjs-0-3-1 ../cjs-0-4-1 ../.offers; touch ../.offers/p.1.1.cjs-0-3-1");
    const auto reports = spool.discard({"cjs-0-1-1", "cjs-0-2-1", "cjs-0-3-1"});
    REQUIRE(reports.size() == 3);
    CHECK(reports[1].name == "cjs-0-2-1");
    CHECK(std::ranges::all_of(reports, &engine::GateReport::retired));
    CHECK(spool.names_in(".") == std::vector<std::string>{"cjs-0-4-1"});
    CHECK(spool.names_in(".offers").empty());
  }
  SECTION("a revoked holder does not run") {
    const Spool spool(shell, {});
    spool.order(Action::entrust);
    CHECK(spool.order(Action::revoke).gate->verdict == Verdict::lose);
    spool.start(5);
    CHECK(spool.runs() == 0);
  }
  SECTION("no order for an earlier ticket can let a demoted copy in") {
    const Spool spool(shell, {});
    spool.order(Action::entrust);
    CHECK(spool.order(Action::demote).gate->ticket == 1);
    CHECK_FALSE(spool.order(Action::entrust).gate->entrusted);
    CHECK(spool.order(Action::grant).gate->verdict == Verdict::none);
    spool.order(Action::grant, 1);
    spool.start(5);
    CHECK(spool.runs() == 1);
  }
  SECTION("a run that purges all our records and files still records its end") {
    const Spool spool(shell, {.script = "cd \"$CJS_DIRECTORY\" && find . ! -type d ! -name 'std*' -delete; exit 3"});
    spool.order(Action::grant);
    spool.start(5);
    const race::Exit exit = spool.order(Action::revoke).gate.value().exit.value();
    CHECK(exit.status == 3);
    CHECK(exit.witness == "seen");
  }
  SECTION("a copy that ran is not retired as a loser") {
    const Spool spool(shell, {});
    spool.order(Action::grant);
    spool.start(5);
    spool.run_there("rm gate/*");
    CHECK(spool.order(Action::retire).kept);
    CHECK(spool.look().has_job_files);
  }
  SECTION("a grant that was sealed cannot be taken") {
    const Spool spool(shell, {});
    spool.order(Action::grant);
    CHECK(spool.order(Action::seal).gate->loss == race::Loss::sealed);
    spool.start(5);
    CHECK(spool.runs() == 0);
  }
  SECTION("only a rerunnable job is let in again, and only under the same id") {
    for (const bool rerunnable : {true, false}) {
      const Spool spool(shell, {.script = "kill -s TERM 0", .rerunnable = rerunnable});
      spool.order(Action::grant);
      for (const int id : {5, 6, 5}) spool.start(id);
      CHECK(spool.runs() == (rerunnable ? 2 : 1));
      CHECK(spool.look().exit.value().status == 143);
    }
  }
  SECTION("after a purge nothing runs, and no lose is read back") {
    const Spool spool(shell, {});
    spool.order(Action::entrust);
    spool.run_there("rm gate/holder.0");
    spool.start(5);
    CHECK(spool.runs() == 0);
    CHECK_FALSE(spool.order(Action::seal).gate->present);
  }
  SECTION("missing inputs or a full disk are told apart from a run") {
    const Spool lacking(shell, {});
    lacking.run_there("touch lack");
    lacking.start(5);
    CHECK(lacking.look().loss == race::Loss::inputs);
    const Spool full(shell, {});
    full.run_there("touch full");
    full.order(Action::grant);
    full.start(5);
    full.run_there("rm full");
    full.start(5);
    CHECK(full.look().loss == race::Loss::room);
    CHECK(full.runs() == 0);
  }
  SECTION("a retired copy is not brought back") {
    const Spool spool(shell, {});
    spool.order(Action::grant);
    CHECK(spool.order(Action::retire).retired);
    spool.start(5);
    CHECK(spool.runs() == 0);
    CHECK_FALSE(spool.order(Action::grant).gate->present);
  }
}

TEST_CASE("a look that is cut short tells nothing") {
  const std::string reply =
      "copy cjs-0-1-1\ntotal 0\nlrwxrwxrwx 1 0 0 3 Jan  1 00:00 exit.1 -> finished,3,70,0m0.0s,0m0.0s,1m2.5s,0m1.9s\n"
      "lrwxrwxrwx 1 0 0 3 Jan  1 00:00 made -> yes\nlrwxrwxrwx 1 0 0 3 Jan  1 00:00 start.1 -> n1\n"
      "lrwxrwxrwx 1 0 0 3 Jan  1 00:00 taken -> 4.x\nseen";
  const race::GateState gate = parse_gate_reply(reply).at(0).gate.value();
  CHECK(gate.cpu_seconds_used == 63);
  CHECK(gate.seconds_used == 70);
  CHECK(gate.node == "n1");
  for (std::size_t size = 0; size < reply.size(); ++size) {
    for (const engine::GateReport& report : parse_gate_reply(reply.substr(0, size))) CHECK_FALSE(report.gate);
  }
}

TEST_CASE("a token names one copy of one store") {
  std::mt19937 random(2);  // NOLINT
  for (int round = 0; round < 200; ++round) {
    const auto number = [&] { return static_cast<int>(random() % 100000); };
    const Token token{{number(), round % 2 == 0 ? JobId::kPlain : number()}, number()};
    CHECK(parse_token("ab", token_text("ab", token)) == token);
    CHECK(parse_token("ab", new_copy_name("ab", token, "0123456789ab")) == token);
    CHECK_FALSE(parse_token("cd", token_text("ab", token)));
  }
  CHECK_FALSE(parse_token("ab", "cjs-ab-1-../x"));
}
