#include "config/config.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "config/yaml.hpp"

using namespace cjs;

namespace {

Config config_from(const std::string& text) { return read_config({Yaml::parse(text, "/c/c.yaml")}); }

std::string mistake_in(const std::string& text) {
  try {
    config_from(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

const std::string kSample = R"(server: mars
max_input_bytes: 1.5 GiB
history: 1d12h
clusters:
  hamel: &hamel
    kind: pbspro              # a comment
    ssh: me@hamel.example.org:22
    identity_file: ~/.ssh/id
    known_hosts: keys/known
    spool: /scratch/$USER/cjs/
    queues: [workq, long]
    max_walltime: 48:00:00
    modules: {gcc/12: GCC/12.3, craype: }
    setup: |
      module purge
      ulimit -s unlimited

  fat:
    <<: *hamel
    queues: {long: bigmem}
    poll: 5m
  here:
    kind: host
    slots: 4
)";

}  // namespace

TEST_CASE("no configuration gives this machine as a host") {
  const Config config = config_from("# nothing yet\n");
  REQUIRE(config.clusters.size() == 1);
  CHECK(config.clusters[0].kind == ClusterKind::host);
  CHECK(config.clusters[0].login.is_local());
  CHECK(config.clusters[0].poll == 2);
  CHECK_THROWS_WITH(load_config("/no/such.yaml"), Catch::Contains("/no/such.yaml"));
}

TEST_CASE("values arrive in their fields, in the file's order") {
  const Config config = config_from(kSample);
  CHECK(config.server == "mars");
  CHECK(config.max_input_bytes == 1610612736);
  CHECK(config.history == 36 * 3600);
  const ClusterConfig& hamel = config.clusters.at(0);
  CHECK(hamel.login.identity_file == home_directory() + "/.ssh/id");
  CHECK(hamel.login.known_hosts == "/c/keys/known");
  CHECK(hamel.spool == "/scratch/$USER/cjs");
  CHECK(hamel.queues == StringMap{{"workq", "workq"}, {"long", "long"}});
  CHECK(hamel.max_walltime == 48 * 3600);
  CHECK(hamel.modules == StringMap{{"gcc/12", "GCC/12.3"}, {"craype", ""}});
  CHECK(hamel.setup == std::vector<std::string>{"module purge", "ulimit -s unlimited"});
  CHECK(hamel.poll == 60);
  const ClusterConfig& fat = config.clusters.at(1);
  CHECK(fat.login == hamel.login);
  CHECK(fat.queues == StringMap{{"long", "bigmem"}});
  CHECK(fat.poll == 300);
  CHECK(config.clusters.at(2).slots == 4);
}

TEST_CASE("a scheduler is paced after a burst, unless its entry says otherwise") {
  const auto pace = [](const std::string& keys) {
    const ClusterConfig cluster = config_from("clusters:\n  a: {" + keys + "}").clusters.at(0);
    return std::vector{cluster.submits_per_minute, cluster.submit_burst};
  };
  CHECK(pace("kind: slurm") == std::vector<std::int64_t>{120, 50});
  CHECK(pace("kind: slurm, submit_burst: 5") == std::vector<std::int64_t>{120, 5});
  CHECK(pace("kind: slurm, submits_per_minute: 10") == std::vector<std::int64_t>{10, 1});
  CHECK(pace("kind: host, submits_per_minute: 10, submit_burst: 5") == std::vector<std::int64_t>{10, 5});
  CHECK(pace("kind: host").at(0) == 0);
}

TEST_CASE("an entry can limit packing, or turn it off") {
  const auto entry = [](const std::string& keys) {
    return config_from("clusters:\n  a: {kind: slurm, " + keys + "}").clusters.at(0);
  };
  CHECK((entry("").pack_up_to == 600 && entry("").max_allocations == 16));
  CHECK(entry("pack_up_to: 2m").pack_up_to == 120);
  for (const std::string off : {"0", "0s", "off", "Off", "false"}) CHECK(entry("pack_up_to: " + off).pack_up_to == 0);
  CHECK(entry("max_allocations: 3").max_allocations == 3);
}

TEST_CASE("CRLF, a BOM and the letter case of keys change nothing") {
  const std::string saved = "\xEF\xBB\xBF" + replace_all(replace_all(kSample, "\n", "\r\n"), "kind: pbs", "Kind: PBS");
  CHECK(config_from(saved).clusters == config_from(kSample).clusters);
}

TEST_CASE("a wrong kind or size is told what to write") {
  const auto entry = [](const std::string& keys) { return mistake_in("clusters:\n  a: {" + keys + "}"); };
  CHECK_THAT(entry("kind: pbs"), Catch::Contains("pbspro for PBS Professional and OpenPBS, or torque"));
  CHECK_THAT(entry("kind: sge"), Catch::Contains("cannot speak to sge"));
  CHECK_THAT(entry("kind: nqsv, whole_nodes: true"), Catch::Contains("give the size, such as 48"));
  CHECK_THAT(entry("kind: nqsv, whole_nodes: {gpus: 4}"), Catch::Contains("'cpus' is missing"));
  CHECK_THAT(entry("kind: nqsv, whole_nodes: {cpus: 4, memory: 192}"), Catch::Contains("with its unit"));
  CHECK_THAT(entry("kind: nqsv, whole_nodes: 4, default_chunk: 2"), Catch::Contains("both give this size"));
  CHECK_THAT(entry("kind: slurm, scheduler_variables: [A]"), Catch::Contains("only for a qsub that has -v"));
}

TEST_CASE("an option that would do harm beside our own is refused, however it is written") {
  const auto entry = [](const std::string& kind, const std::string& line) {
    return mistake_in("clusters:\n  a:\n    kind: " + kind + "\n    " + line);
  };
  CHECK_THAT(entry("pbspro", "directives:\n    - '#PBS -l x=1'\n    - '#PBS -R oe'"),
             Catch::StartsWith("/c/c.yaml:6: directives: -R cannot be used here") && Catch::Contains("/dev/null"));
  CHECK_THAT(entry("pbspro", "commands: {qsub: /opt/bin/qsub -VRe}"),
             Catch::StartsWith("/c/c.yaml:4: qsub: -R cannot"));
  for (const std::string option : {"-Roe", "-q x -J 1-2", "-z", "-I", "-W umask=22,block=true", "-Wblock=true"}) {
    CHECK_THAT(entry("pbspro", "directives: '#PBS " + option + "'"), Catch::Contains("cannot be used here"));
  }
  for (const std::string option : {"--array=1-2", "-a1", "--wait", "-HW", "--wrap true", "hetjob"}) {
    CHECK_THAT(entry("slurm", "directives: '#SBATCH " + option + "'"), Catch::Contains("cannot be used here"));
  }
  CHECK_THAT(entry("nqsv", "directives: '#PBS -t 1-2'"), Catch::Contains("one job"));
  CHECK(entry("pbspro", "directives: ['#PBS -ARnD -N -R -W block=false # no -R', '##PBS -R oe']") == "accepted");
  CHECK(entry("torque", "commands: {qsub: ssh -t front qsub}") == "accepted");
  CHECK(entry("slurm", "directives: '#SBATCH --wait-all-nodes=1 -Jtest'") == "accepted");
}

TEST_CASE("a mistake names the file, the line and the cause") {
  const std::string host = "clusters:\n  a:\n    kind: host\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {host + "    max_qeued: 3", ":4: max_qeued: no such key here; the nearest is 'max_queued'"},
      {host + "    kind: nqs", ":4: kind: given twice, first on line 3"},
      {host + "    KIND: nqs", ":4: KIND: given twice"},
      {host + "  a: {kind: nqs}", ":4: a: given twice"},
      {host + "  A: {kind: nqs}", ":4: A: each cluster, host and pool needs a name"},
      {host + "  b: {kind: slrum}", "the nearest is 'slurm'"},
      {host + "  b:\n    ssh: b", ":4: b: 'kind' is missing"},
      {host + "  ../b: {kind: host}", ":4: ../b: '../b' must be up to 63"},
      {host + "    ssh:\n    slots: 1", ":4: ssh: needs a value"},
      {host + "    ssh: -oProxyCommand=x", ":4: ssh:"},
      {host + "    ssh: a\n    command: [sh]", ":5: command: takes the place"},
      {host + "    poll: 1:30", ":4: poll: '1:30' is not a time"},
      {host + "    pack_up_to: on", ":4: pack_up_to: 'on' is not a time"},
      {host + "    max_allocations: 0", ":4: max_allocations: '0' is not a whole number from 1"},
      {host + "    submit_burst: 0", ":4: submit_burst: '0' is not a whole number from 1"},
      {host + "    max_look_interval: 0", ":4: max_look_interval: must be at least 1s"},
      {host + "    poll: 0s", ":4: poll: must be at least 1s"},
      {host + "    slots: -1", ":4: slots: '-1' is not a whole number"},
      {host + "    spool: cjs", ":4: spool: 'cjs' must start with"},
      {host + "    queues: a, b", ":4: queues: write a list"},
      {host + "    directives:\n      - #PBS -l x=1\n", "directives: needs a value; put text that starts with #"},
      {host + "    windows: [mon,wed 18:00-08:00]", ":4: windows: 'mon' needs hours"},
      {host + "    time_zone: Seoul", ":4: time_zone:"},
      {host + "  b: {kind: slurm, slots: 2}", ":4: slots: only for 'kind: host'"},
      {host + "    enabled: no", ":1: clusters: none of them is enabled"},
      {host + "\tslots: 2", ":4: YAML is indented with spaces"},
      {host + "---\nserver: x", "goes on after its end"},
      {host + "    queues: [a", "not valid YAML"},
      {"# old Mac\rserver: x\r", ":1: lines must end in LF"},
      {"server: a b", ":1: server:"},
      {"max_input_bytes: 20 gallons", "is not a size"},
      {"storage: &a [*a]", "cannot contain itself"},
  };
  for (const auto& [text, expected] : cases) {
    CHECK_THAT(mistake_in(text), Catch::StartsWith("/c/c.yaml:") && Catch::Contains(expected));
  }
}

TEST_CASE("aliases cannot multiply without limit") {
  std::string text = "a0: &a0 " + std::string(100'000, 'x') + "\n";
  for (int level = 1; level < 20; ++level) {
    const std::string below = "*a" + std::to_string(level - 1);
    text += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [" + below + ", " + below + "]\n";
  }
  CHECK_THAT(mistake_in(text), Catch::Contains("more than 500000 values"));
}

TEST_CASE("the user's file amends the site's, key by key") {
  const Config config = read_config({
      Yaml::parse("server: site\nmax_copies: 2\nclusters:\n a: {kind: slurm, ssh: a, poll: 2m}\n b: {kind: nqs}",
                  "etc"),
      Yaml::parse("max_copies: 3\nclusters:\n c: {kind: host}\n b: {enabled: no}\n a: {command: [sh]}", "user"),
  });
  CHECK(config.server == "site");
  CHECK(config.max_copies == 3);
  REQUIRE(config.clusters.size() == 2);
  CHECK(config.clusters[0].poll == 120);
  CHECK(config.clusters[0].login == Login{.command = {"sh"}});
  CHECK(config.clusters[1].name == "c");
}

TEST_CASE("a pool becomes one cluster per host") {
  const Config config = config_from(R"(clusters:
  lab: {kind: host, slots: 2, windows: 18:00-08:00, hosts: ["me@pc[09-10].example.org:22", 10.0.0.7]}
  late: {pool: lab, ssh: late.example.org, slots: 8}
  den:
    kind: host
    hosts:
      x: me@x.example.org
      y: {command: [sh], slots: 1}
      z:
)");
  std::vector<std::string> seen;
  for (const ClusterConfig& pc : config.clusters) {
    seen.push_back(
        join({pc.name, pc.pool, pc.login.ssh, std::to_string(pc.slots), std::to_string(pc.windows.size())}, " "));
  }
  CHECK(seen == std::vector<std::string>{"pc09 lab me@pc09.example.org:22 2 1", "pc10 lab me@pc10.example.org:22 2 1",
                                         "10.0.0.7 lab 10.0.0.7 2 1", "late lab late.example.org 8 1",
                                         "x den me@x.example.org 0 0", "y den  1 0", "z den z 0 0"});
  CHECK_THAT(mistake_in("clusters:\n p: {kind: host, hosts: 'a[1-99999]'}"), Catch::Contains("at most 5000"));
  CHECK_THAT(mistake_in("clusters:\n p: {kind: host, hosts: [p]}"), Catch::Contains("a name of its own"));
}

TEST_CASE("only ~ and variables expand in a remote path") {
  CHECK(remote_path_word("~/.cjs") == R"("$HOME"/.cjs)");
  CHECK(remote_path_word("${WORK}x/$A_1") == R"("${WORK:?}"x/"${A_1:?}")");
  CHECK(remote_path_word("/a b/$(id)/${x;y}/~") == R"('/a b/''$(id)/''${x;y}/~')");
}

TEST_CASE("a damaged file is read or refused with its place, and nothing else") {
  std::mt19937 random(1);
  const std::string letters = " \n\t:-[]{},#&*!|>'\"?%a0";
  for (int round = 0; round < 300; ++round) {
    std::string text = kSample;
    for (int edit = 0; edit < 2; ++edit) text[random() % text.size()] = letters[random() % letters.size()];
    const std::string outcome = mistake_in(text);
    CHECK((outcome == "accepted" || outcome.starts_with("/c/c.yaml:")));
  }
}

TEST_CASE("the shipped example is valid") {
  CHECK(load_config(CJS_TEST_DIR "/../etc/clusters.yaml").find("pc24")->pool == "lab");
}
