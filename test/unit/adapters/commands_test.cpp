#include <algorithm>
#include <random>

#include "support.hpp"

using namespace cjs;
using namespace cjs::test;
using Catch::Contains;

namespace {

SiteRequest asking(std::vector<Chunk> chunks, std::string place = "") {
  return {.resources = {.chunks = std::move(chunks), .place = std::move(place)}};
}

// The arguments that reach the scheduler, each followed by '|'.
std::string submitted(ClusterKind kind, const SiteRequest& request) {
  static const CopyDirectory directory;
  const auto adapter = make_adapter({.kind = kind, .commands = {{"qsub", "printf '%s|'"}, {"sbatch", "printf '%s|'"}}});
  REQUIRE((!adapter->cannot_express(request) && !adapter->unknown_resource(request)));
  const Reply reply = run_shell(adapter->submit_command(request, kToken, directory.path));
  REQUIRE_THAT(reply.output, Contains("|" + directory.path + "/batch|"));
  return reply.output;
}

std::string objection(ClusterKind kind, const SiteRequest& request) {
  const auto adapter = adapter_of(kind);
  return adapter->cannot_express(request).value_or(adapter->unknown_resource(request).value_or(""));
}

}  // namespace

TEST_CASE("one request in each scheduler's words") {
  SiteRequest request =
      asking({{.count = 2, .cpus = 8, .ranks = 4, .gpus = 1, .memory_bytes = 2 * kGiB}}, "scatter:excl");
  request.queue = "long";
  request.project = "p1";
  request.resources.walltime = 3661;
  request.rerunnable = false;
  CHECK_THAT(submitted(ClusterKind::pbspro, request),
             Contains("-f|-m|n|-k|oed|-N|" + kToken + "|-r|n|") &&
                 Contains("-P|p1|-l|select=2:ncpus=8:mpiprocs=4:ngpus=1:mem=2097152kb|-l|place=scatter:excl|-q|long|"
                          "-l|walltime=01:01:01|"));
  CHECK_THAT(
      submitted(ClusterKind::torque, request),
      Contains("-m|p|") && Contains("-A|p1|-l|nodes=2:ppn=8:gpus=1|-l|mem=4194304kb|-n|-q|long|") && !Contains("-P|"));
  CHECK_THAT(submitted(ClusterKind::slurm, request),
             Contains("--no-requeue|--ntasks=8|--cpus-per-task=2|--nodes=2|--ntasks-per-node=4|--mem=2048M|"
                      "--partition=long|--account=p1|--time=62|--exclusive|--gres=gpu:1|"));
  CHECK_THAT(submitted(ClusterKind::nqsv, request),
             Contains("-q|long|-A|p1|-b|2|--exclusive|-l|cpunum_job=8|-l|elapstim_req=01:01:01|-l|gpunum_job=1|"
                      "-l|memsz_job=2048mb|"));
  request.resources = {.chunks = {{.cpus = 2, .memory_bytes = kGiB}}, .walltime = 60};
  // The name is part of what is stored on a cluster: a new release must find an old one's requests.
  CHECK_THAT(submitted(ClusterKind::nqs, request),
             Contains("-r|cjs90889ef2484|-q|long|-A|p1|-nr|-c|2|-lM|1024mb|-lT|00:02:00|"));
}

TEST_CASE("the site's own output goes beside the copy, where the scheduler can name that place") {
  CHECK(site_output_path("/spool/cjs-1", true) == "/spool/.site/cjs-1.err");
  const std::string out = "/.site/" + kToken + ".out|";
  const std::string err = "/.site/" + kToken + ".err|";
  for (const ClusterKind kind : {ClusterKind::pbspro, ClusterKind::slurm, ClusterKind::nqsv, ClusterKind::nqs}) {
    CHECK_THAT(submitted(kind, {}), Contains(out) && Contains(err) && !Contains("/dev/null"));
  }
  // Torque would expand the $x in this spool's name.
  CHECK_THAT(submitted(ClusterKind::torque, {}), Contains("-o|localhost:/dev/null|"));
  CHECK_THAT(adapter_of(ClusterKind::torque)->submit_command({}, kToken, "/a b/c"),
             Contains("'localhost:/a b/.site/c.out'"));
  const auto slurm = adapter_of(ClusterKind::slurm);
  CHECK_THAT(slurm->submit_command({}, kToken, "/%j/c"), Contains("--output=/%%j/.site/c.out") && Contains("=append"));
  CHECK_THAT(slurm->submit_command({}, kToken, R"(/\%j/c)"), Contains(R"(--output=/\\%j/.site/c.out)"));
}

TEST_CASE("the prelude names the queue in which the job runs") {
  const auto queue = [](ClusterKind kind) {
    return run_shell("PBS_QUEUE=routed SLURM_JOB_PARTITION=moved\n" + adapter_of(kind)->job_prelude({}) +
                     "printf %s \"$cjs_queue\"")
        .output;
  };
  CHECK(queue(ClusterKind::pbspro) == "routed");
  CHECK(queue(ClusterKind::slurm) == "moved");
  CHECK(queue(ClusterKind::host).empty());
}

TEST_CASE("chunks that may go anywhere do not take a node each") {
  const SiteRequest request = asking({{.count = 64, .ranks = 1, .memory_bytes = kGiB}});
  CHECK_THAT(submitted(ClusterKind::slurm, request), Contains("--ntasks=64|--cpus-per-task=1|--mem-per-cpu=1024M|"));
  CHECK_THAT(submitted(ClusterKind::torque, request), Contains("-l|nodes=64:ppn=1|"));
  CHECK_THAT(submitted(ClusterKind::torque, {.resources = request.resources, .dialect = Dialect::torque}),
             Contains("-l|procs=64|"));
  CHECK_THAT(submitted(ClusterKind::nqsv, request), Contains("cpunum_job=64|") && !Contains("-b|"));
}

TEST_CASE("Torque is asked for nodes that are alike, if each chunk must have one") {
  const auto beside = [](std::int64_t cpus) { return asking({{.cpus = cpus}, {.count = 3}}, "scatter"); };
  CHECK_THAT(submitted(ClusterKind::torque, beside(2)), Contains("-l|nodes=4:ppn=2|"));
  CHECK_THAT(submitted(ClusterKind::torque, beside(8)), Contains("-l|nodes=1:ppn=8+3:ppn=1|"));
}

TEST_CASE("a size that the script leaves to the site, or gives as totals, stays so") {
  CHECK_THAT(submitted(ClusterKind::pbspro, {}), !Contains("-l|"));
  CHECK_THAT(submitted(ClusterKind::pbspro, {.resources = {.chunks = {{.cpus = 96}}, .totals = true}}),
             Contains("-l|ncpus=96|"));
}

TEST_CASE("a chunk that names no CPUs is sent without them") {
  SiteRequest request{.resources = {.chunks = {{.count = 2, .cpus = 48, .default_cpus = true}}, .sized = true}};
  CHECK_THAT(submitted(ClusterKind::pbspro, request), Contains("-l|select=2|"));
  CHECK_THAT(submitted(ClusterKind::torque, request), Contains("-l|nodes=2|"));
  CHECK_THAT(submitted(ClusterKind::nqsv, request), Contains("-b|2|") && !Contains("cpunum"));
  request.resources.chunks = {{.default_cpus = true}};
  CHECK_THAT(submitted(ClusterKind::pbspro, request), Contains("-l|select=1|"));
  request = {.resources = {.sized = true}, .dialect = Dialect::nqsv};
  CHECK_THAT(submitted(ClusterKind::pbspro, request), Contains("-l|select=1:ncpus=1|"));
  CHECK_THAT(submitted(ClusterKind::nqsv, request), Contains("cpunum_job=1|"));
}

TEST_CASE("totals over several nodes are left bare only for a site whose hook refuses select") {
  const CopyDirectory directory;
  const SiteRequest request{.resources = {.chunks = {{.count = 2, .cpus = 8}}, .place = "scatter", .totals = true}};
  CHECK_THAT(submitted(ClusterKind::pbspro, request), Contains("-l|select=2:ncpus=8|-l|place=scatter|"));
  const auto after_refusal = [&](const std::string& status) {
    const std::string qsub = "sh -c 'case $* in *select*) exit " + status + ";; esac; echo \"$@\"' qsub";
    const auto adapter = make_adapter({.kind = ClusterKind::pbspro, .commands = {{"qsub", qsub}}});
    return run_shell(adapter->submit_command(request, kToken, directory.path)).output;
  };
  CHECK_THAT(after_refusal("32"), Contains(" -l ncpus=16 "));
  CHECK(after_refusal("162") == "\n");  // the first may have been queued
}

TEST_CASE("what an entry adds is kept where the job's own option would replace it") {
  const auto adapter =
      make_adapter({.kind = ClusterKind::pbspro,
                    .directives = {"#PBS -lstorage=scratch/ab12+gdata/x # spool",
                                   "#PBS -l select=1:ncpus=2:model=rom,place=excl", "#PBS -v RTYPE=rt_C,LIST='a,b'"},
                    .commands = {{"qsub", "qsub -l filesystems=home"}}});
  const SiteRequest request{.resources = {.chunks = {{.count = 2, .cpus = 4}},
                                          .place = "scatter",
                                          .other = {{"storage", "gdata/x"}, {"filesystems", "eagle"}}},
                            .variables = {{"RTYPE", "rt_HF"}}};
  CHECK_THAT(adapter->submit_command(request, kToken, "/s/c"),
             Contains("storage=gdata/x+scratch/ab12") && Contains("filesystems=eagle:home") &&
                 Contains("select=2:ncpus=4:model=rom") && Contains("place=scatter:excl") &&
                 Contains(sh_words({"-v", "LIST='a,b',RTYPE=rt_HF"})));
}

TEST_CASE("a variable for the scheduler is one item of -v") {
  for (const ClusterKind kind : {ClusterKind::pbspro, ClusterKind::torque, ClusterKind::nqsv}) {
    CHECK_THAT(submitted(kind, {.variables = {{"NQSV_MPI_VER", "4.1.6/gcc"}}}),
               Contains("|-v|NQSV_MPI_VER=4.1.6/gcc|"));
    CHECK_THAT(objection(kind, {.variables = {{"RTYPE", "a,PATH=b"}}}), Contains("RTYPE") && !Contains("PATH"));
  }
}

TEST_CASE("the batch file names what the scheduler has no word for") {
  CHECK_THAT(adapter_of(ClusterKind::nqs)->batch_script({.account = "a", .project = "p", .priority = 5}, kToken, "/s"),
             Contains("\n# This scheduler is not told of: project p, priority 5\n"));
}

TEST_CASE("what a scheduler cannot be asked for is named") {
  const SiteRequest site_resource{.resources = {.other = {{"storage", "gdata/a1+scratch/a1"}}}};
  CHECK_THAT(submitted(ClusterKind::pbspro, site_resource), Contains("-l|storage=gdata/a1+scratch/a1|"));
  CHECK_THAT(objection(ClusterKind::slurm, site_resource), Contains("storage"));
  CHECK_THAT(objection(ClusterKind::nqsv, site_resource), Contains("storage"));
  CHECK_THAT(objection(ClusterKind::host, site_resource), Contains("storage"));
  CHECK_THAT(objection(ClusterKind::slurm, asking({{.cpus = 1}, {.cpus = 2}})), Contains("different sizes"));
  CHECK_THAT(submitted(ClusterKind::slurm, asking({{.cpus = 1}, {.cpus = 2}}, "pack")),
             Contains("--cpus-per-task=3|--nodes=1|"));
  CHECK_THAT(objection(ClusterKind::host, asking({{.count = 2}}, "scatter")), Contains("2 nodes"));
  CHECK_THAT(objection(ClusterKind::nqs, asking({{.gpus = 1}})), Contains("GPU"));

  SiteRequest vector_job{.dialect = Dialect::nqsv, .native_options = {"-T", "openmpi"}};
  CHECK(objection(ClusterKind::slurm, vector_job).empty());
  vector_job.native_options.emplace_back("--venode=2");
  CHECK_THAT(objection(ClusterKind::pbspro, vector_job), Contains("--venode=2"));
  CHECK_THAT(submitted(ClusterKind::nqsv, vector_job), Contains("-T|openmpi|--venode=2|"));
}

TEST_CASE("a separator in a value makes no new resource") {
  const SiteRequest list{.resources = {.other = {{"software", "a,walltime=9"}}}};
  CHECK_THAT(submitted(ClusterKind::pbspro, list), Contains("-l|software=\"a,walltime=9\"|"));
  for (const ClusterKind kind : {ClusterKind::pbspro, ClusterKind::torque, ClusterKind::slurm, ClusterKind::nqsv}) {
    CHECK(!objection(kind, asking({{.other = {{"host", "a:ncpus=99"}}}})).empty());
    CHECK(!objection(kind, {.group = "g,depend=afterok:1"}).empty());
    CHECK(!objection(kind, {.account = "a\n#PBS -l ncpus=99"}).empty());
  }
  CHECK(!objection(ClusterKind::torque, list).empty());
}

TEST_CASE("an account reaches the scheduler as one word, whatever it holds") {
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    std::string account;
    while (account.size() < 12) account += "'\"\\$`;&<>*#! -=(){}a\xc3"[random() % 21];
    const ClusterKind kind = kAllKinds[round % 5];
    CHECK_THAT(submitted(kind, {.account = account}),
               Contains((kind == ClusterKind::slurm ? "|--account=" : "|-A|") + account + "|"));
  }
}

TEST_CASE("the batch file has the site's directives, and ends quietly once its directory is gone") {
  const CopyDirectory directory;
  const auto adapter = make_adapter({.kind = ClusterKind::pbspro, .directives = {"#PBS -l jobfs=1gb"}});
  const std::string batch = adapter->batch_script({}, kToken, directory.path);
  CHECK(batch.starts_with("#!/bin/sh\n#PBS -l jobfs=1gb\n"));
  CHECK((run_shell(batch).status == 0 && run_shell(batch).output.empty()));
  write_file(directory.path + "/wrapper", "echo \"$1\"");
  CHECK(run_shell(batch).output == kToken + "\n");
  CHECK(adapter->parse_submit(run_shell(adapter->submit_command({}, kToken, directory.path + "-gone"))).kind ==
        Kind::trouble);
}

TEST_CASE("a Torque that does not know -m p is asked again with -m n") {
  const CopyDirectory directory;
  const std::string old = R"(sh -c '[ "$1" = n ] && echo 5.old || { echo "qsub: illegal -m value"; exit 2; }')";
  const auto adapter = make_adapter({.kind = ClusterKind::torque, .commands = {{"qsub", old}}});
  CHECK(adapter->parse_submit(run_shell(adapter->submit_command({}, kToken, directory.path))).text == "5.old");
}

TEST_CASE("the node file has a line per rank, under every shell") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh");
  const CopyDirectory directory;
  const auto node_file = [&](ClusterKind kind, const SiteRequest& request, const std::string& native) {
    write_file(directory.path + "/native", replace_all(native, " ", "\n") + "\n");
    const auto adapter = make_adapter({.kind = kind, .commands = {{"scontrol", "sh -c 'cat \"$PBS_NODEFILE\"'"}}});
    const std::string setup = "export PBS_JOBID=1:9.x SLURM_JOB_ID=9 SLURM_TASKS_PER_NODE='2,1(x2)' PBS_NODEFILE=" +
                              sh_quote(directory.path + "/native") + "\n";
    return run_shell(
               setup + adapter->job_prelude(request) + "echo $cjs_remote_id $cjs_node $cjs_starts_all $(cjs_nodefile)",
               shell)
        .output;
  };
  const SiteRequest two = asking({{.count = 2, .cpus = 3, .ranks = 2}}, "scatter");
  CHECK(node_file(ClusterKind::torque, two, "a a a b b b") == "1:9.x 0 a a b b\n");
  CHECK(node_file(ClusterKind::nqsv, two, "a b") == "9.x 1 1 a a b b\n");
  CHECK(node_file(ClusterKind::slurm, asking({{.count = 4, .cpus = 2, .ranks = 2}}), "a b c") ==
        "9 0 a a a a b b c c\n");
}

TEST_CASE("a host starts, lists, signals and cancels a job, and spares another that has its pid") {
  const std::string shell = GENERATE("dash", "busybox sh", "ksh");
  const CopyDirectory directory;
  const auto host = adapter_of(ClusterKind::host);
  const std::string token = "cjs-" + random_hex(8) + "-1-1-1";
  const auto eventually = [&](const std::string& condition) {
    return run_shell("cd " + sh_quote(directory.path) + "; for i in $(seq 3000); do " + condition +
                     " && exit; sleep 0.01; done; exit 1")
               .status == 0;
  };
  write_file(directory.path + "/batch", host->batch_script({}, token, directory.path));
  write_file(directory.path + "/wrapper",
             "cd \"${0%/*}\"\n" + host->job_prelude({}) +
                 "trap 'touch terminated; exit' TERM\n"
                 "sh -c 'echo \"$0\" >id; exec sleep 60' \"$cjs_remote_id\"; echo $? >status\n"
                 "while [ -e wrapper ]; do sleep 0.02; done");
  const SubmitResult started = host->parse_submit(run_shell(host->submit_command({}, token, directory.path), shell));
  REQUIRE(started.kind == Kind::accepted);
  REQUIRE(eventually("grep -sqx " + started.text + " id"));

  CHECK(host->parse_cancel(run_shell(host->cancel_command({started.text + "2"}), shell)));
  CHECK(run_shell(host->signal_command(started.text + "2", "KILL"), shell).status != 0);
  CHECK(host->parse_find(run_shell(host->find_command(token), shell), token) == Words{started.text});
  const auto state = [&] {
    const Words ids{started.text, started.text + "2"};
    const auto jobs = host->parse_ask(run_shell(host->ask_command(ids), shell), ids).value_or(std::vector<ListedJob>{});
    REQUIRE(jobs.size() == 1);
    return jobs[0].state;
  };
  CHECK(state() == SiteState::running);
  run_shell(host->signal_command(started.text, "suspend"), shell);
  CHECK(eventually("ps -o stat= -s " + split(started.text, '.')[0] + " | grep -q T"));
  CHECK(state() == SiteState::suspended);
  run_shell(host->signal_command(started.text, "resume"), shell);
  CHECK(run_shell(host->signal_command(started.text, "USR1"), shell).status == 0);
  CHECK(eventually("grep -sqx 138 status"));
  CHECK(host->parse_cancel(run_shell(host->cancel_command({started.text}), shell)));
  CHECK(eventually("[ -e terminated ]"));
  CHECK(host->parse_survey(run_shell(host->survey_command(), shell)).value_or(Survey{}).nodes.at(0).cpus > 0);
}
