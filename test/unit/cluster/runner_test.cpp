// The shipped runner, packed wrapper and bundle, in real shells and with no scheduler.
#include <fmt/format.h>
#include <sched.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <future>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cluster/copy_files.hpp"
#include "cluster/gate_protocol.hpp"
#include "shell.hpp"

using namespace cjs;
using race::Action;
using race::Verdict;
using Cause = race::Exit::Cause;

namespace {

class Copies {
 public:
  Copies() { std::filesystem::create_directories(root_ + "/.news"); }
  ~Copies() { std::filesystem::remove_all(root_); }

  // Returns its name.
  std::string offer(const std::string& script, Seconds walltime = 60, const std::vector<std::int64_t>& members = {}) {
    JobSpec spec{.script = "#!/bin/sh\ncd \"$PBS_O_WORKDIR\"\n" + script};
    spec.workdir = root_;
    spec.resources.walltime = walltime;
    std::string name = fmt::format("cjs-0-{}-1", ++last_number_);
    CopyPlan plan = plan_for(spec, name);
    plan.id = {last_number_, members.empty() ? JobId::kPlain : members[0]};
    plan.inputs_script = "build_files() { :; }; witness() { echo seen; }";
    plan.is_packed = true;
    plan.members = members;
    write(plan.directory, copy_files(plan));
    CHECK(order({.action = Action::submit, .directory = name, .offer = {"abc", last_number_, walltime}}).obeyed);
    return name;
  }

  // As Slurm's job 7, with 1 CPU and 40 MiB for each slot, until it leaves. `limit` is what squeue says of it.
  race::GateState run(std::int64_t slots, Seconds walltime, const std::string& limit = "") {
    JobSpec spec;
    spec.resources = {.chunks = {{.cpus = slots, .memory_bytes = slots * (40 << 20)}}};
    spec.resources.walltime = walltime;
    const std::string name = fmt::format("cjs-0-r{}-1", ++last_number_);
    const CopyPlan plan = plan_for(spec, name);
    write(plan.directory, runner_files(plan, {"abc", slots, walltime}));
    shell_output(fmt::format("LIMIT='{}' SLURM_JOB_ID=7 SLURM_TASKS_PER_NODE=1 setsid -w sh {}/wrapper", limit,
                             sh_quote(plan.directory)));
    return look(name);
  }

  // For the runner that is run after so many more offers.
  std::string outlook_order(race::Outlook outlook, std::int64_t offers_first) const {
    return outlook_orders({{fmt::format("{}/cjs-0-r{}-1", root_, last_number_ + offers_first + 1), outlook}});
  }

  engine::GateReport order(engine::GateOrder order) const {
    order.directory = root_ + "/" + order.directory;
    return parse_gate_reply(shell_output(gate_orders({order}))).at(0);
  }
  race::GateState look(const std::string& name) const { return order({.directory = name}).gate.value(); }
  std::string shell(const std::string& script) const { return shell_output("cd " + sh_quote(root_) + " && " + script); }
  std::string text(const std::string& path) const { return shell("cat " + sh_quote(path)); }

 private:
  CopyPlan plan_for(const JobSpec& spec, const std::string& name) const {
    return {spec,
            {},
            "s",
            cluster_,
            *adapter_,
            {.resources = spec.resources},
            {"me", root_, "/bin/sh"},
            root_ + "/" + name};
  }

  static void write(const std::filesystem::path& directory, const std::vector<PackedFile>& files) {
    for (const PackedFile& file : files) {
      std::filesystem::create_directories((directory / file.name).parent_path());
      write_file(directory / file.name, file.content, file.mode);
      for (const std::string& name : file.other_names)
        std::filesystem::create_hard_link(directory / file.name, directory / name);
    }
    std::filesystem::create_directory(directory / "gate");
    std::filesystem::create_symlink("2", directory / "gate/holder.0");
  }

  std::string root_ = std::filesystem::temp_directory_path() / ("cjs runner's " + random_hex(8));
  ClusterConfig cluster_{.name = "c", .kind = ClusterKind::slurm, .commands = {{"squeue", "sh -c 'echo $LIMIT'"}}};
  std::unique_ptr<Adapter> adapter_ = make_adapter(cluster_);
  std::int64_t last_number_ = 0;
};

engine::GateReport bundle_report(const std::string& gate, const std::string& tickets) {
  std::string reply = "copy cjs-0-1-1-1\njob files\n";
  for (const std::string& line : split(gate, ';')) reply += "lrwxrwxrwx 1 0 0 3 Jan  1 00:00 " + line + "\n";
  return parse_gate_reply(reply + "seen\nmembers " + tickets + "\n").at(0);
}

}  // namespace

TEST_CASE("a runner's slots have CPUs and memory of their own, and take each job that fits once") {
  Copies copies;
  const std::string meet =
      "grep Cpus_allowed_list /proc/self/status >>cpus; until [ $(wc -l <cpus) = 2 ]; do sleep 0.05; done";
  copies.offer(meet);
  copies.offer(meet);
  const std::string hog = copies.offer("awk 'BEGIN { for (s = \"x\"; i++ < 27;) s = s s; system(\"sleep 600\") }'");
  const std::string too_long = copies.offer("echo long >>runs", 601);
  const std::string revoked = copies.offer("echo revoked >>runs");
  const std::string bundle =
      copies.offer("echo $PBS_ARRAY_INDEX >>runs; [ $PBS_ARRAY_INDEX -lt 4 ]", 60, {1, 2, 3, 4, 5, 6, 7});
  copies.order({Action::revoke, revoked});
  CHECK(copies.order({.action = Action::revoke, .directory = bundle, .members = {2}}).members.at(2).verdict ==
        Verdict::lose);
  CHECK(copies.run(2, 600).exit.value().status == 0);

  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const auto cpus = split(copies.text("cpus"), '\n');
  CHECK((cpus.at(0) != cpus.at(1)) == (CPU_COUNT(&allowed) > 1));
  CHECK(copies.look(hog).exit.value().is_by_signal());
  CHECK(copies.look(hog).peak_memory_bytes > 40 << 20);
  CHECK_THAT(copies.text(hog + "/stderr"), Catch::Contains("memory"));
  CHECK(copies.look(too_long).verdict == Verdict::none);

  // It stops after three failures in a row.
  CHECK(copies.text("runs") == "1\n3\n4\n5\n6\n");
  const auto members = copies.order({.directory = bundle}).members;
  CHECK(members.at(3).exit.value().status == 0);
  CHECK(members.at(5).exit.value().status == 1);
  CHECK(members.at(5).taken_by == "7");
  CHECK(members.at(6).exit.value().witness == "seen");
  CHECK(members.at(7).verdict == Verdict::lose);
  CHECK(copies.order({Action::retire, bundle}).kept);
}

TEST_CASE("a runner that named no walltime tells the site's, and then runs one job in each slot") {
  const auto [said, limit] = GENERATE(std::pair("1-00:00:05", 86405), std::pair("error", -1));
  Copies copies;
  copies.offer("echo first >>runs", 0);
  copies.offer("echo second >>runs", 0);
  CHECK(copies.run(1, 0, said).time_limit == limit);
  CHECK(copies.text("runs") == "first\n");
}

TEST_CASE("a runner waits for late work if it is told that there is more") {
  const auto outlook = GENERATE(race::Outlook::more, race::Outlook::none);
  Copies copies;
  // The second offer is hidden until the first job has been over for longer than a runner waits unless it is told to.
  copies.offer(copies.outlook_order(outlook, 2) + "mv .offers/*-2-1 .; : >hidden");
  const std::string late = copies.offer(copies.outlook_order(race::Outlook::none, 1));
  const auto showing = std::async(
      std::launch::async, [&] { copies.shell("until [ -e hidden ]; do sleep 0.1; done; sleep 3; mv abc.* .offers"); });
  copies.run(1, 600);
  CHECK(copies.look(late).runs == (outlook == race::Outlook::more ? 1 : 0));
}

TEST_CASE("a member loses only by its own ticket, or by a listing that is as new as the bundle's end") {
  const std::string ended = "run.1=7,n1 -> 2;exit.1 -> finished,5,1,0m0s,n2,wab";
  const auto whole = bundle_report(ended, "1=1,1 2=1,2,1,walltime,143,9,0m3s 3").members;
  CHECK(whole.at(1).exit == race::Exit{Cause::walltime, 143, 9});
  CHECK(whole.at(1).cpu_seconds_used == 3);
  CHECK(whole.at(2).exit == race::Exit{Cause::finished, 5, 1, "ab"});
  CHECK(whole.at(3).verdict == Verdict::lose);

  const auto lagging = bundle_report(ended, "1=1,1 2 3").members;
  CHECK_FALSE(lagging.at(1).exit);
  CHECK(lagging.size() == 1);

  const auto torn = bundle_report("run.1=7,n1 -> 2", "1 2 3 2=1,2,1,finished,0,0,0m0s").members;
  CHECK(torn.at(1).exit.has_value());
  CHECK(torn.at(2).runs == 1);
  CHECK(torn.at(3).verdict == Verdict::none);
  CHECK(torn.at(3).taken_by == "7");

  const auto requeued = bundle_report("run.1=7,n1 -> 2;exit.1 -> interrupted,143,4,0m0s,n1,wab", "1=1,1 2").members;
  CHECK(requeued.at(1).exit.value().cause == Cause::interrupted);
  CHECK(requeued.at(2).verdict == Verdict::none);

  CHECK_FALSE(bundle_report("taken=7 -> 2", "1=1,1 2").gate);
}
