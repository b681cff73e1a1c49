#include <random>

#include "support.hpp"

using namespace cjs;
using namespace cjs::test;

namespace {

std::vector<Reply> recorded(ClusterKind kind, const std::string& name, const std::string& start) {
  return replies_in((kind == ClusterKind::torque ? "torque/" : "openpbs/") + name, start);
}

// "ID" for a waiting job and "ID!" for any other, or "no answer".
std::string listed(const Adapter& adapter, const Reply& reply) {
  const auto jobs = adapter.parse_list(reply);
  if (!jobs) return "no answer";
  Words words;
  for (const ListedJob& job : *jobs) words.push_back(job.id + (job.state <= SiteState::held ? "" : "!"));
  return join(words, " ");
}

Reply recorded_survey(ClusterKind kind) {
  return {0, "cjs-section queues\n" + recorded(kind, "qstat-queues", "qstat -Qf\n")[0].output + "cjs-section server\n" +
                 recorded(kind, "qstat-server", "qstat -Bf\n")[0].output + "cjs-section nodes\n" +
                 recorded(kind, "pbsnodes", "pbsnodes -a\n")[0].output};
}

const std::string kNqsvListing =
    R"(RequestID       ReqName  UserName Queue     Pri STT S   Memory      CPU   Elapse R H M Jobs
--------------- -------- -------- -------- ---- --- - -------- -------- -------- - - - ----
12345.bsv0xx    yyy_job  user1    cq          0 POR -    1.00G     0.10        4 Y Y Y    1
109447.ace-ssio U7UnCstr user1    clbigmem    0 RUN -    6.27G 177152.16   177193 Y Y Y    1
130945.ace-ssio PRA_28   user1    clbigmem    0 STG -   36.57G 1393093.29    94243 Y Y Y    1
)";

const std::string kSlurmSurvey = R"(cjs-section queues
PartitionName=workq AllowGroups=ALL Default=YES MaxNodes=UNLIMITED MaxTime=UNLIMITED State=UP TotalCPUs=16 TotalNodes=2
PartitionName=long Default=NO MaxNodes=1 MaxTime=2-01:00:00 State=DRAIN TotalCPUs=16 TotalNodes=2
cjs-section jobs
      3 workq,long PD
      1 workq R
cjs-section nodes
n1 mixed 2/6/0/8 16384 1024 gpu:a100:4(S:0-1),gpu:t4:2,nvme:1 gpu:(null):2(IDX:0,2)
n1 mixed 2/6/0/8 16384 1024 gpu:a100:4(S:0-1),gpu:t4:2,nvme:1 gpu:(null):2(IDX:0,2)
n2 idle* 0/0/8/8 16384 0 (null) (null)
)";

}  // namespace

TEST_CASE("the recorded replies of qsub") {
  const ClusterKind kind = GENERATE(ClusterKind::pbspro, ClusterKind::torque);
  const auto adapter = adapter_of(kind);
  const auto judged = [&](const std::string& name, const std::string& start) {
    return adapter->parse_submit(recorded(kind, name, start)[0]);
  };
  CHECK(judged("qsub-queue", "qsub -q small").text == (kind == ClusterKind::torque ? "38.torque1" : "415.pbs1"));
  CHECK(judged("qsub-queue", "qsub -q nosuch").kind == Kind::mistake);
  CHECK(judged("qsub-unknown-resource", "qsub -l nosuch").kind == Kind::mistake);
  CHECK(split(judged("qsub-unknown-resource", "qsub -l walltime=10, ").text, '\n').size() == 1);
  CHECK(judged("qsub-queue-limits", "qsub -q lim -l walltime").kind == Kind::mistake);
  CHECK(judged("server-down", "echo true | qsub\n").kind == Kind::unknown);
  for (const Reply& reply : recorded(kind, "qsub-queue-limits", "qsub -q lim job.sh")) {
    CHECK(adapter->parse_submit(reply).kind == (reply.status == 0 ? Kind::accepted : Kind::limit));
  }
  if (kind == ClusterKind::torque) CHECK(judged("qsub-too-large", "qsub -l nodes=999").kind == Kind::mistake);
}

TEST_CASE("a submission is accepted only with an id, and refused only with a reason") {
  const auto [kind, reply, id] = GENERATE(table<ClusterKind, std::string, std::string>({
      {ClusterKind::pbspro, "758.pbs-1.example.org", "758.pbs-1.example.org"},
      {ClusterKind::torque, "391", "391"},
      {ClusterKind::slurm, "42;cluster", "42;cluster"},
      {ClusterKind::slurm, "Submitted batch job 42", "42"},
      {ClusterKind::nqsv, "Request 949560.nqsv submitted to queue: gen_S.", "949560.nqsv"},
      {ClusterKind::nqs, "Request 20106.gridhpc submitted to queue: short", "20106.gridhpc"},
      {ClusterKind::host, "77." + kToken, "77." + kToken},
  }));
  const auto adapter = adapter_of(kind);
  const SubmitResult result = adapter->parse_submit({0, "You have 1.5 hours left\n" + reply + "\r\n"});
  CHECK((result.kind == Kind::accepted && result.text == id));
  CHECK(adapter->parse_submit({1, reply}).kind == Kind::unknown);
  CHECK(adapter->parse_submit({0, "Welcome"}).kind == Kind::unknown);
  CHECK(adapter->parse_submit({1, ""}).kind == Kind::unknown);
  CHECK(adapter->parse_submit({137, "Killed"}).kind == Kind::unknown);
  CHECK(adapter->parse_submit({32, "qsub: project x has no allocation"}).kind == Kind::complaint);
  CHECK_THAT(adapter->parse_submit({127, "sh: 1: qsub: not found"}).text, Catch::Contains("`path`"));
}

TEST_CASE("a complaint is recognised only as the scheduler's own message") {
  using enum ClusterKind;
  const std::string failed = "sbatch: error: Batch job submission failed: ";
  const std::string policy =
      "\n" + failed + "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
  const auto [kind, text, expected] = GENERATE_COPY(table<ClusterKind, std::string, Kind>({
      {slurm, "sbatch: error: QOSMaxSubmitJobPerUserLimit" + policy, Kind::limit},
      {slurm, "sbatch: error: QOSMaxWallDurationPerJobLimit" + policy, Kind::mistake},
      {slurm, "sbatch: error: AssocGrpCPUMinutesLimit" + policy, Kind::complaint},
      {slurm, failed + "Socket timed out on send/recv operation", Kind::unknown},
      {slurm, "sbatch: error: Connect to the portal, and give a timeout\n" + failed + "Unspecified error",
       Kind::complaint},
      {pbspro, "qsub: request rejected as filter hook 'h' got an alarm call. Please inform Admin", Kind::trouble},
      {pbspro, "qsub: PBS server internal error", Kind::trouble},
      {pbspro, "qsub: would exceed user u's limit on resource ncpus in complex", Kind::limit},
      {pbspro, "qsub: this job would exceed your budget; try again with a shorter timeout", Kind::complaint},
      {pbspro, "qsub: cannot connect project x to your account", Kind::complaint},
      {pbspro, "cat: write error: No space left on device", Kind::trouble},
      {torque,
       "qsub: submit error (Pbs Server is currently too busy to service this request. Please retry this request.)",
       Kind::trouble},
      {nqsv, "NQSconnect: [API EACCTAUTH] Unknown user-id. (uid: 7)", Kind::mistake},
      {nqsv, "NQSconnect: [API ESYSCAL] Can't create socket. (errno: 1)", Kind::unknown},
      {nqsv, "NQSconnect: [BSV EOTHER] too many", Kind::complaint},
  }));
  CAPTURE(text);
  CHECK(adapter_of(kind)->parse_submit({1, "Welcome\n" + text}).kind == expected);
}

TEST_CASE("the recorded listings, lookups and deletions") {
  const ClusterKind kind = GENERATE(ClusterKind::pbspro, ClusterKind::torque);
  const bool torque = kind == ClusterKind::torque;
  const auto adapter = adapter_of(kind);
  CHECK(listed(*adapter, recorded(kind, "qstat-list-u", "qstat -u pbsuser\n")[0]) ==
        (torque ? "399.torque1! 400[].torque1! 401.torque1 402.torque1 403.torque1 404.torque1"
                : "767.pbs1! 768[].pbs1! 769.pbs1 770.pbs1 771.pbs1 772.pbs1"));
  CHECK(listed(*adapter, recorded(kind, "qstat-no-jobs", "qstat -u pbsuser")[0]).empty());
  Reply down = recorded(kind, "server-down", "qstat\n")[0];
  CHECK(listed(*adapter, down) == "no answer");
  CHECK(!adapter->parse_survey(down));
  down.status = 0;
  CHECK(listed(*adapter, down) == "no answer");

  CHECK(adapter->parse_find(recorded(kind, "lookup-by-token", "qselect -N tok-5f3a9c1e7b2d4e60-held").back(), "") ==
        (torque ? Words{"391.torque1", "394.torque1"} : Words{"758.pbs1", "761.pbs1"}));
  CHECK(!adapter->parse_find(recorded(kind, "server-down", "qselect")[0], ""));

  for (const Reply& reply : recorded(kind, "qdel-many", "qdel")) CHECK(adapter->parse_cancel(reply));
  CHECK(!adapter->parse_cancel(recorded(kind, "server-down", "qdel")[0]));
}

TEST_CASE("an id that a listing cuts is still the same job") {
  const auto jobs =
      adapter_of(ClusterKind::pbspro)->parse_list(recorded(ClusterKind::pbspro, "qstat-long-ids", "qstat -a\n")[0]);
  CHECK(same_remote_job(jobs.value_or(std::vector<ListedJob>(1)).at(0).id,
                        "422.a-rather-long-server-name.cluster.example"));
  CHECK(same_remote_job("109441.ace-ssio", "109441.ace-ssiox"));
  CHECK(same_remote_job("42", "42.pbs1"));
  CHECK(!same_remote_job("42.pbs1", "421.pbs1"));
  CHECK(!same_remote_job("42.pbs1", "42.pbs2"));
  CHECK(same_remote_job("42", "42;north"));
  CHECK(same_remote_job("42.pbs1@pbs2", "42.pbs1@pbs3"));
  CHECK(!same_remote_job("42;north", "42;north2"));
  CHECK(!same_remote_job("", ""));
  CHECK(!same_remote_job("77." + kToken, "77." + kToken + "1"));
}

TEST_CASE("the listings of Slurm, NQSV and NQS") {
  const auto slurm = adapter_of(ClusterKind::slurm);
  const Reply queue{
      0, "job|7|PENDING|None|" + kToken + "\njob|8|COMPLETING|None|my error\njob|9|RUNNING|None|" + kToken + "1\n"};
  CHECK(listed(*slurm, queue) == "7 8! 9!");
  CHECK(slurm->parse_find(queue, kToken) == Words{"7"});
  CHECK(listed(*slurm, {0, "slurm_load_jobs error: Unable to contact slurm controller"}) == "no answer");
  CHECK(slurm->parse_cancel({1, "scancel: error: Kill job error on job id 999: Invalid job id specified\n"}));
  CHECK(
      !slurm->parse_cancel({0, "scancel: error: Kill job error on job id 9: Socket timed out on send/recv operation"}));

  const auto nqsv = adapter_of(ClusterKind::nqsv);
  CHECK(listed(*nqsv, {0, kNqsvListing}) == "12345.bsv0xx! 109447.ace-ssio! 130945.ace-ssio");
  CHECK(listed(*nqsv, {0, ""}).empty());
  CHECK(listed(*nqsv, {0, "qstat: invalid option -- 'x'"}) == "no answer");
  CHECK(nqsv->parse_find({0,
                          "Request ID: 1.nqsv\n    Request Name = x\nBatch Request: 2.nqsv does not exist on nqsv.\n"
                          "Request ID: 3.nqsv\n    Request Name = " +
                              kToken},
                         kToken) == Words{"3.nqsv"});

  const auto nqs = adapter_of(ClusterKind::nqs);
  CHECK(listed(*nqs, {0, "    1:.nqs_submit.185     20107.gridhpc            user1  61  RUNNING     18594\n"}) ==
        "20107.gridhpc!");
  CHECK(listed(*nqs, {0, "myjob 20108 user1 short"}) == "20108!");
}

TEST_CASE("the recorded queues and nodes") {
  const ClusterKind kind = GENERATE(ClusterKind::pbspro, ClusterKind::torque);
  const bool torque = kind == ClusterKind::torque;
  const Survey survey = adapter_of(kind)->parse_survey(recorded_survey(kind)).value_or(Survey{});
  REQUIRE(survey.queues.size() == 3);
  const QueueInfo& usual = survey.queues[torque ? 1 : 0];
  const QueueInfo& small = survey.queues[torque ? 0 : 1];
  CHECK((usual.is_default && usual.open && usual.running == 2));
  CHECK((small.name == "small" && !small.is_default && !small.open && small.waiting == 1));
  REQUIRE(survey.nodes.size() == 1);
  const NodeInfo& node = survey.nodes[0];
  CHECK((node.state == "free" && node.cpus == 32 && node.cpus_used == 3));
  CHECK(node.memory_bytes == (torque ? 24681184LL * 1024 : 16 * kGiB));
}

TEST_CASE("a survey tells which queues give whole nodes") {
  const auto sizes = [](ClusterKind kind, const std::string& output) {
    std::vector<DefaultChunk> chunks;
    for (const QueueInfo& queue : adapter_of(kind)->parse_survey({0, output}).value_or(Survey{}).queues)
      chunks.push_back(queue.default_chunk);
    return chunks;
  };
  const auto pbs = [&](const std::string& sharing) {
    return sizes(
        ClusterKind::pbspro,
        "cjs-section queues\nQueue: a\nQueue: b\n    default_chunk.ncpus = 4\nQueue: c\n"
        "    default_chunk.ncpus = 8\nQueue: d\n    resources_default.place = scatter:excl\n"
        "cjs-section server\nServer: s\n    default_chunk.ncpus = 1\ncjs-section nodes\nn1\n     state = free\n"
        "     resources_available.ncpus = 8\n     resources_available.ngpus = 2\n     sharing = " +
            sharing);
  };
  const DefaultChunk node{8, 2, 0, true};
  CHECK(pbs("default_shared") == std::vector<DefaultChunk>{{1}, {4}, node, node});
  CHECK(pbs("force_exclhost") == std::vector<DefaultChunk>(4, node));
  CHECK(sizes(ClusterKind::slurm,
              "cjs-section queues\nPartitionName=a OverSubscribe=NO TotalCPUs=8 TotalNodes=1\n"
              "PartitionName=b OverSubscribe=EXCLUSIVE TotalCPUs=8 TotalNodes=1\n"
              "cjs-section nodes\nn1 idle 0/8/0/8 1024 0 gpu:2 gpu:0\n") ==
        std::vector<DefaultChunk>{{}, {8, 2, kGiB, true}});
}

// The labels and values are those that a user of Pegasus reports. No source shows the layout around them.
TEST_CASE("the limits of NQSV's queues") {
  const auto survey = adapter_of(ClusterKind::nqsv)
                          ->parse_survey({0,
                                          "gen_S 1 148 ENA ACT\ngen_M 1 148 ENA ACT\ncjs-section limits\n"
                                          "Execution Queue: gen_S@nqsv\n  Submit User Number Limit = 20\n"
                                          "    CPU Number = Min: 48 Max: 48 Std: 48\n"
                                          "    (Per-Req) Elapse Time Limit = Max: 86400S Warn: 86400S\n"
                                          "Interactive Queue: debug@nqsv\n  Submit User Number Limit = 1\n"});
  REQUIRE(survey.value_or(Survey{}).queues.size() == 2);
  const auto queues = survey.value_or(Survey{}).queues;
  CHECK(queues[0].max_walltime == 86400);
  CHECK(queues[0].max_queued == 20);
  CHECK(queues[0].default_chunk == DefaultChunk{48, 0, 0, true});
  CHECK(queues[1].max_queued == 0);
}

TEST_CASE("the queues and nodes of Slurm and NQSV") {
  const Survey slurm = adapter_of(ClusterKind::slurm)->parse_survey({0, kSlurmSurvey}).value_or(Survey{});
  REQUIRE((slurm.queues.size() == 2 && slurm.nodes.size() == 2));
  CHECK((slurm.queues[0].is_default && slurm.queues[0].max_walltime == 0 && slurm.queues[0].max_nodes == 2));
  CHECK((!slurm.queues[1].open && slurm.queues[1].max_walltime == 49 * 3600 && slurm.queues[1].waiting == 3));
  CHECK((slurm.nodes[0].gpus == 6 && slurm.nodes[0].gpus_used == 2 && slurm.nodes[0].memory_used_bytes == kGiB));
  CHECK(slurm.nodes[1].state == "down");

  const Survey nqsv = adapter_of(ClusterKind::nqsv)
                          ->parse_survey({0, R"([EXECUTION QUEUE] Batch Server Host: nqsv
QueueName       SCH JSVs ENA STS  PRI  TOT ARR WAI QUE PRR RUN POR EXT HLD HOL SUS MIG STG
gen_S             1  148 ENA ACT   30  163   0   0  95   0  68   0   0   0   0   0   0   0
 <TOTAL>                               163   0   0  95   0  68   0   0   0   0   0   0   0
[INTERACTIVE QUEUE] Batch Server Host: nqsv
debug             1  148 ENA ACT   30
)"})
                          .value_or(Survey{});
  REQUIRE(nqsv.queues.size() == 1);
  CHECK((nqsv.queues[0].open && nqsv.queues[0].waiting == 95 && nqsv.queues[0].running == 68));
}

TEST_CASE("no damaged reply makes a parser throw, and no failed one is an answer") {
  std::mt19937 random(2);
  const Words samples{kSlurmSurvey, kNqsvListing, recorded_survey(ClusterKind::torque).output,
                      recorded(ClusterKind::pbspro, "qstat-list-u", "qstat")[0].output, "host a 2 0 9kb\n7.cjs-1\nend"};
  for (int round = 0; round < 60; ++round) {
    std::string text = samples[round % samples.size()];
    for (int edit = 0; edit < 12; ++edit) {
      text.replace(random() % (text.size() + 1), random() % 9, random() % 3, " \n\t=.:,/(-*9\xff"[random() % 14]);
    }
    const Reply reply{round % 2, text};
    for (const ClusterKind kind : kAllKinds) {
      const auto adapter = adapter_of(kind);
      const bool answered = adapter->parse_list(reply) || adapter->parse_find(reply, kToken) ||
                            adapter->parse_ask(reply, {"767.pbs1", "7"}) || adapter->parse_survey(reply) ||
                            adapter->parse_submit(reply).kind == Kind::accepted;
      REQUIRE(!(answered && reply.status != 0));
    }
  }
}
