// The site's word on jobs, from what real schedulers answered to the adapters' commands.
#include <fmt/format.h>

#include <array>

#include "support.hpp"

using namespace cjs;
using namespace cjs::test;
using Catch::Contains;

namespace {

struct Recording {
  Recording(ClusterKind kind, const std::string& name) : adapter(adapter_of(kind)), file("adapters/" + name) {}

  Reply reply(const std::string& command) const { return replies_in(file, command + "\n")[0]; }
  auto list(const std::string& command = "list") const { return adapter->parse_list(reply(command)); }
  auto ask(const std::string& ids) const { return adapter->parse_ask(reply("ask " + ids), split_words(ids)); }
  SubmitResult submit(const std::string& how) const { return adapter->parse_submit(reply("submit " + how)); }
  bool cancel(const std::string& ids) const { return adapter->parse_cancel(reply("cancel " + ids)); }
  EndCause cause(const std::string& what) const { return adapter->cause_in(reply("output " + what).output); }

  std::unique_ptr<Adapter> adapter;
  std::string file;
};

// A line for each: "ID STATE [WORDS]", then any cause and exit status.
Words told(const std::optional<std::vector<ListedJob>>& jobs) {
  constexpr std::array kStates{"waiting", "held", "running", "suspended", "ended"};
  constexpr std::array kCauses{"", " walltime", " memory", " deleted", " preempted", " node_failure"};
  if (!jobs) return {"no answer"};
  Words lines;
  for (const ListedJob& job : *jobs) {
    lines.push_back(fmt::format("{} {} [{}]{}{}", job.id, kStates.at(static_cast<std::size_t>(job.state)), job.words,
                                kCauses.at(static_cast<std::size_t>(job.cause)),
                                job.exit_status ? fmt::format(" {}", *job.exit_status) : ""));
  }
  return lines;
}

ListedJob first(const std::optional<std::vector<ListedJob>>& jobs) {
  return jobs.value_or(std::vector<ListedJob>{}).at(0);
}

}  // namespace

TEST_CASE("OpenPBS's word on its jobs") {
  const Recording pbs(ClusterKind::pbspro, "openpbs");
  const Words live{"8.pbs3 running [R]",
                   "9.pbs3 suspended [S]",
                   "10.pbs3 held [H]",
                   "11.pbs3 held [Q: Not Running: Queue not started.]",
                   "12.pbs3 held [Q: Can Never Run: Insufficient amount of resource: ncpus]",
                   "13.pbs3 waiting [Q: Not Running: Insufficient amount of resource: ncpus]"};
  CHECK_THAT(told(pbs.list()), Contains(live));
  CHECK((first(pbs.list()).may_be_ours && first(pbs.list()).name.empty()));

  // 15 has moved to another server.
  Words all = live;
  all.insert(all.end(), {"14.pbs3 ended [F: failed]", "15.pbs3 held [H]"});
  CHECK(told(pbs.ask("8.pbs3 9.pbs3 10.pbs3 11.pbs3 12.pbs3 13.pbs3 14.pbs3 15.pbs3 9999.pbs3")) == all);
  CHECK(pbs.cancel("15.pbs3 9999.pbs3 14.pbs3"));
  const auto ended = pbs.ask("6.pbs3 7.pbs3 8.pbs3 10.pbs3 15.pbs3");
  CHECK(told(ended) == Words{"6.pbs3 ended [F: exceeded resource walltime] walltime -29",
                             "7.pbs3 ended [F: exceeded resource mem] memory -27",
                             "8.pbs3 ended [F: terminated by root@pbs3] deleted 271", "10.pbs3 ended [F] deleted",
                             "15.pbs3 ended [M: Job finished at \"pbs2\"]"});
  CHECK((first(ended).name == "cjs-1a2b3c4d-1-1" && first(ended).peak_memory_bytes == 5713920));
  CHECK(told(pbs.ask("17.pbs3")) == Words{"17.pbs3 ended [F: terminated by Scheduler@pbs3] preempted 271"});
  CHECK(told(pbs.ask("6.pbs2 8.pbs2")) == Words{"8.pbs2 held [H]"});
  CHECK(pbs.cause("walltime") == EndCause::walltime);
  CHECK(pbs.cause("memory") == EndCause::memory);
  CHECK(pbs.submit("that a hook rejects").kind == Kind::complaint);
  CHECK(pbs.submit("against an access list").kind == Kind::mistake);
  CHECK(pbs.submit("that a hook rejects").headline == "Too many nodes requested");
  CHECK(pbs.submit("that a hook rejects").exit_status == 32);  // these two as in the recording
  CHECK(pbs.submit("against an access list").exit_status == 159);
  CHECK(pbs.submit("beyond max_queued").kind == Kind::limit);
}

TEST_CASE("silence about a job is not the scheduler's word that it is gone") {
  const auto pbs = adapter_of(ClusterKind::pbspro);
  const std::string down = replies_in("openpbs/server-down", "qstat -f 778")[0].output;
  CHECK(!pbs->parse_ask({0, down}, {"778.pbs1"}));
  CHECK(!pbs->parse_ask({0, "Down for maintenance"}, {"778.pbs1"}));
  CHECK(told(pbs->parse_ask({0, "qstat: Unknown Job Id 1.pbs1\n" + down}, {"1.pbs1", "778.pbs1"})) ==
        Words{"778.pbs1 running []"});
  CHECK(told(pbs->parse_ask({0, "Job Id: 1.a\n    job_state = M\n    substate = 94\n"}, {"1.a"})) ==
        Words{"1.a running [M]"});
  CHECK(!pbs->parse_cancel({153, "Couldn't connect to cluster: pbs2\nqdel: Unknown Job Id 1.pbs1"}));
  CHECK(!pbs->parse_cancel({153, "qdel: Unauthorized Request  2.pbs1\nqdel: Unknown Job Id 1.pbs1"}));
  CHECK(pbs->parse_cancel({153, "Welcome\nqdel: Unknown Job Id 1.pbs1"}));
}

TEST_CASE("a wrapper that knows only qstat -u gives a listing") {
  const std::string table = replies_in("openpbs/qstat-list-u", "qstat -u pbsuser\n")[0].output;
  const std::string wrapper =
      "sh -c " + sh_quote(R"([ "$1" = -u ] && printf %s "$0" || echo usage)") + " " + sh_quote(table);
  const auto pbs = make_adapter({.kind = ClusterKind::pbspro, .commands = {{"qstat", wrapper}}});
  const auto jobs = pbs->parse_list(run_shell(pbs->list_command()));
  CHECK_THAT(told(jobs), Contains(Words{"767.pbs1 running [R]", "769.pbs1 waiting [Q]", "770.pbs1 held [H]"}));
  CHECK((first(jobs).name == "running" && !first(jobs).may_be_ours));
}

TEST_CASE("Slurm's word on its jobs") {
  const Recording slurm(ClusterKind::slurm, "slurm");
  Words live{"3 running [RUNNING]",
             "4 suspended [SUSPENDED]",
             "5 held [PENDING (JobHeldUser)]",
             "6 held [PENDING (PartitionDown)]",
             "7 held [PENDING (PartitionTimeLimit)]",
             "9 waiting [PENDING (Resources)]"};
  CHECK_THAT(told(slurm.list()), Contains(live));
  live.insert(live.end() - 1, "8 ended [FAILED (NonZeroExitCode)]");
  CHECK(told(slurm.ask("3 4 5 6 7 8 9 9999")) == live);
  CHECK(told(slurm.ask("9999")).empty());
  CHECK(told(slurm.ask("1 2 3 14")) == Words{"1 ended [TIMEOUT (TimeLimit)] walltime", "2 running [RUNNING]",
                                             "3 ended [CANCELLED] deleted", "14 ended [PREEMPTED] preempted"});
  CHECK(slurm.cause("walltime") == EndCause::walltime);
  CHECK(slurm.cause("memory") == EndCause::memory);
  CHECK(slurm.cause("cancelled") == EndCause::deleted);
  CHECK(slurm.cause("preempted") == EndCause::preempted);
  CHECK(slurm.submit("to an unknown partition").kind == Kind::mistake);
  CHECK(slurm.submit("to an unknown partition").exit_status == 170);
  CHECK(slurm.submit("that is too large").exit_status == 188);
  CHECK(slurm.submit("that is too large").kind == Kind::mistake);
  CHECK(slurm.submit("to an inactive partition").kind == Kind::limit);
  CHECK(slurm.submit("while the state directory is unwritable").kind == Kind::trouble);

  CHECK(slurm.submit("with a complaint").text == "16");
  CHECK(first(slurm.list("list with a complaint")).id == "16");
  CHECK(told(slurm.ask("16 9999")) == Words{"16 held [PENDING (JobHeldUser)]"});
  CHECK(slurm.cancel("16"));

  CHECK(slurm.submit("while down").kind == Kind::unknown);
  CHECK(!slurm.list("list while down"));
  CHECK(!slurm.ask("1 2"));
  CHECK(!slurm.cancel("1"));
}

TEST_CASE("a job on another Slurm cluster is followed there") {
  const Recording slurm(ClusterKind::slurm, "slurm-clusters");
  CHECK(slurm.submit("to another cluster").text == "1;south");
  CHECK(told(slurm.list("list for both")) ==
        Words{"1;north held [PENDING (JobHeldUser)]", "1;south running [RUNNING]"});
  CHECK(slurm.adapter->parse_find(slurm.reply("list for -M south"), "cjs-1a2b3c4d-2-1") == Words{"1;south"});
  CHECK(told(slurm.ask("1 1;south 2;south 2 77;south")) ==
        Words{"1 held [PENDING (JobHeldUser)]", "1;south running [RUNNING]", "2;south ended [COMPLETED]"});
  const auto forgotten = slurm.ask("1;south 2;south 1");
  CHECK(told(forgotten).at(0) == "1;south ended [CANCELLED by 1000] deleted");
  CHECK(first(forgotten).peak_memory_bytes > 0);
  CHECK(told(slurm.ask("67108866 67108867 67108868")) ==
        Words{"67108866 running [RUNNING]", "67108868 waiting [PENDING (Resources)]"});

  const auto echoing = make_adapter({.kind = ClusterKind::slurm,
                                     .directives = {"#SBATCH -M south"},
                                     .commands = {{"scancel", "echo"}, {"squeue", "sh -c 'echo $SLURM_CLUSTERS'"}}});
  CHECK(run_shell(echoing->cancel_command({"1;south", "2", "3;south"})).output == "2\n--clusters=south 1 3\n");
  CHECK(run_shell(echoing->signal_command("1;south", "USR1")).output == "--clusters=south --full --signal=USR1 1\n");
  CHECK(split_words(run_shell(echoing->find_command(kToken)).output).back() == "south");
}

TEST_CASE("NQSV's word on its requests") {
  const auto nqsv = adapter_of(ClusterKind::nqsv);
  const Reply reply{
      0,
      "Request ID: 949560.nqsv\n    Request Name = izt1852e3\n    Current State           = Post-running\n"
      "Batch Request: 949557.nqsv does not exist on nqsv.\n"};
  CHECK(told(nqsv->parse_ask(reply, {"949557.nqsv", "949560.nqsv"})) == Words{"949560.nqsv running [Post-running]"});
  CHECK(!nqsv->parse_ask({0, "NQSconnect: [API ESYSCAL] Can't create socket. (errno: 1)"}, {"949557.nqsv"}));
  CHECK(nqsv->cause_in("%NQSV(INFO): Batch job received signal SIGKILL. (Exceeded per-req elapse time limit)\n") ==
        EndCause::walltime);
}

TEST_CASE("sites' estimates of starts are read by the site's own clock") {
  const auto starts = [](ClusterKind kind, const std::string& listing) {
    std::vector<Seconds> seconds;
    const auto jobs = adapter_of(kind)->parse_list({0, listing});
    for (const ListedJob& job : jobs.value()) seconds.push_back(job.state == SiteState::waiting ? job.starts_in : -2);
    return seconds;
  };
  CHECK(starts(ClusterKind::slurm,
               "cjs-now 1000\njob START_TIME|JOBID|STATE|REASON|NAME\njob 1600|1|PENDING|Resources|a\n"
               "job N/A|2|PENDING|Priority|b\njob 900|3|PENDING|None|c\n") == std::vector<Seconds>{600, -1, 0});

  std::string table = "cjs-now 4 20:30\n   Req'd  Req'd   Start\n--- - - - - - - - - - -\n";
  for (const char* estimate : {"21:00", "Fr 02", "Th 09", "  Mar", "   --", "    ?"})
    table += fmt::format("7.pbs me workq name -- 1 1 -- 01:00 Q {}\n", estimate);
  CHECK(starts(ClusterKind::pbspro, table) == std::vector<Seconds>{1800, 6L * 3600, 157L * 3600, -1, -1, -1});
}
