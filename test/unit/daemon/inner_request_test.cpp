#include "daemon/inner_request.hpp"

#include <catch2/catch.hpp>
#include <filesystem>
#include <random>

#include "base/text.hpp"

using namespace cjs;

TEST_CASE("a request is read field by field, whatever the fields hold") {
  const InnerRequest request = parse_inner_request("2:/d1:24:qsub4:1:\n,1:15:A=b=c#!/bin/sh\n");
  CHECK(request.invocation.directory == "/d");
  CHECK(request.invocation.arguments == std::vector<std::string>{"1:\n,"});
  CHECK(request.invocation.environment == StringMap{{"A", "b=c"}});
  CHECK(request.script == "#!/bin/sh\n");
}

TEST_CASE("a damaged request is refused or read as one of our commands") {
  std::mt19937 random(3);  // NOLINT
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = "2:/d1:24:qdel1:51:13:A=bscript";
    for (int change = 0; change < 2; ++change) bytes[random() % bytes.size()] = "0129:-x"[random() % 7];
    try {
      const InnerRequest request = parse_inner_request(bytes);
      CHECK(request.invocation.program == "qdel");
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::Contains("damaged"));
    }
  }
  CHECK_THROWS(parse_inner_request("2:/d1:16:qalter1:0"));
}

TEST_CASE("the cluster's names for the job and its files become ours") {
  const InnerRequest typed{
      {"qsub", {"-N", "77", "-W", "depend=afterok:77.site:3,afterany:77", "-o", "/s/files/w/log"}, "/s/files/w"}};
  const Invocation ours = in_our_names(typed, {"/s/files", "77.site", "4.mars"}).invocation;
  CHECK(ours.directory == "/w");
  CHECK(ours.arguments ==
        std::vector<std::string>{"-N", "77", "-W", "depend=afterok:4.mars:3,afterany:4.mars", "-o", "/w/log"});
}

TEST_CASE("a job's request reaches only its own directory") {
  const std::string root =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / ("cjs-" + random_hex(8));
  std::filesystem::create_directories(root);
  std::filesystem::create_symlink("/", root + "/link");
  const JobSpec parent{.workdir = root, .stdout_path = "/logs/out"};
  CHECK_NOTHROW(require_confined({.workdir = root + "/new", .stdout_path = "/logs/out", .stderr_path = "/dev/null"},
                                 root, &parent));
  CHECK_THROWS(require_confined({.workdir = root + "/link/etc"}, root, &parent));
  CHECK_THROWS(require_confined({.workdir = root, .stdout_path = root + "/../x"}, root, &parent));
  CHECK_THROWS(require_confined({.workdir = root, .stage_in = {{"x", "", "/etc/passwd"}}}, root, &parent));
  CHECK_THROWS(require_confined({.workdir = root, .stage_out = {{"x", "hamel", root}}}, root, &parent));
  std::filesystem::remove_all(root);
}

TEST_CASE("from a home directory, a job's request names no new place") {
  const JobSpec parent{.workdir = "/home/me", .stdout_path = "/home/me/log"};
  CHECK_NOTHROW(require_same_places(parent, parent));
  CHECK_THROWS(require_same_places({.workdir = "/home/me/.ssh"}, parent));
  CHECK_THROWS(require_same_places({.workdir = "/home/me", .stderr_path = "/home/me/.bashrc"}, parent));
  CHECK_THROWS(require_same_places({.workdir = "/home/me", .stage_in = {{"k", "", "/home/me/.ssh/id_rsa"}}}, parent));
}

TEST_CASE("the site's number for the job becomes ours only if the script was shown it") {
  const InnerNames names{"/s/files", "", "4.mars", "77", "4"};
  const auto ours = [&](const std::string& program, const std::vector<std::string>& words, const std::string& shown) {
    return join(in_our_names({{program, words, "/", {{"SLURM_JOB_ID", shown}}}}, names).invocation.arguments, " ");
  };
  CHECK(ours("squeue", {"-j77", "--jobs=177,77", "77"}, "77") == "-j4 --jobs=177,4 4");
  CHECK(ours("sbatch", {"-t", "77", "--dependency=afterok:77?after:3+5"}, "77") ==
        "-t 77 --dependency=afterok:4?after:3+5");
  CHECK(ours("scancel", {"77"}, "4") == "77");
}
