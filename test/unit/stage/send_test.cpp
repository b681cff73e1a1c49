#include <future>

#include "rig.hpp"

namespace cjs::test {

using Catch::Contains;

TEST_CASE_METHOD(Rig, "a job sees names, modes, times, links and empty directories as they are at home") {
  const std::string shell = GENERATE("sh", "busybox sh", "ksh");
  if (site.link->quick(shell + " -c :").status != 0) return;
  for (const std::string& name : std::vector<std::string>{"a b", "-n", "new\nline", "\xff\xfe", "it's $(x)",
                                                          "back\\slash", std::string(200, 'x') + "/y"}) {
    put(work + "/" + name, name);
  }
  for (unsigned i = 0; shell == "ksh" && i < 20; ++i)
    put(work + "/many/" + std::to_string(i), std::string(250'000, 'x'));
  put(work + "/sub/big's\n", noise(300'000));
  shell_says("cd " + work +
             " && mkdir -m 750 empty && chmod 751 'a b' sub/big* && touch -t 200102030405 ./-n sub/big*" +
             " && ln -s 'a b' link && ln -s /no/where dangling");
  CollectRequest request = start(shell);
  const std::string facts =
      "{ find . -mindepth 1 -exec stat -c '%n %f' {} + ; readlink link; readlink dangling;"
      "find . -type f -exec stat -c '%n %Y' {} + -exec cksum {} + ; } | sort";
  CHECK(run(request, facts) == shell_says("cd " + work + ";" + facts));
  end(request, shell);
  const std::int64_t before = received();
  CHECK(collect(request).notes.empty());
  CHECK(received() - before < 2000);
}

TEST_CASE_METHOD(Rig, "no job's writes reach another's inputs") {
  put(work + "/big", noise(300'000));
  put(work + "/small", "small");
  std::filesystem::create_symlink(work + "/small", work + "/absolute");
  run(start(), "echo spoilt >big; echo spoilt >absolute");
  CHECK(at_home("small") == "small");
  CHECK(run(start(), "cat big small") == noise(300'000) + "small");
}

TEST_CASE_METHOD(Rig, "content crosses once, also for jobs at the same time and after results have arrived") {
  put(work + "/big", noise(1'000'000));
  for (unsigned i = 0; i < 300; ++i) put(work + "/in" + std::to_string(i), noise(3000, i));
  const std::int64_t before = sent();
  std::vector<std::future<SentInputs>> sends(6);
  for (auto& send : sends) send = std::async([&] { return stager.send(config, site, job, {}); });
  for (auto& send : sends) send.get();
  const std::int64_t first = sent();
  CHECK(first - before < 2'300'000);
  put(work + "/in150.o1", "a result");
  stager.send(config, site, job, {});
  CHECK(sent() - first < (first - before) / 100);

  SECTION("but again once the site has purged it") {
    shell_says("rm -r " + sh_quote(site.spool) + "/cache");
    CHECK(run(start(), "cat in7") == noise(3000, 7));
  }
}

TEST_CASE_METHOD(Rig, "a cut upload resumes, and a damaged part is sent again") {
  use_new_link();
  put(work + "/big", noise(4'500'000));
  CHECK_THROWS_WITH(stager.send(config, site, job, cut_at(500'000)), "cut");
  const bool damaged = GENERATE(false, true);
  if (damaged) shell_says("for f in " + sh_quote(site.spool) + "/cache/part/*; do echo junk 1<>\"$f\"; done");
  site.link->piece(":").get();
  const std::int64_t before = sent();
  CHECK(run(start(), "cat big") == noise(4'500'000));
  CHECK((sent() - before < 4'100'000) == !damaged);
}

TEST_CASE_METHOD(Rig, ".cjsignore leaves out, and .cjsroot widens") {
  put(home + "/project/.cjsroot", "");
  put(home + "/project/.cjsignore", "\xef\xbb\xbf*.log\r\n\r\nbuild/ \r\n");
  put(work + "/.cjsignore", "!keep.log");
  for (const char* name : {"../common", "../build/x", "a.log", "keep.log", ".cjs-part-1", ".ssh/id"})
    put(work + "/" + name, "");
  CHECK(run(start(), "cd ..; find . -type f ! -name '.cjs[ir]*' | sort") == "./common\n./run/keep.log\n");
}

TEST_CASE_METHOD(Rig, "from the home directory go only files that the script names, and no keys") {
  job.workdir = home;
  for (const char* name : {"data.txt", "my data", "diary", ".ssh/id", ".netrc", "sim/solver", "sim/other", "out/old"}) {
    put(home + "/" + name, "x");
  }
  put(home + "/key.pem", "-----BEGIN OPENSSH PRIVATE KEY-----\n");
  std::filesystem::create_symlink(".netrc", home + "/innocent");
  job.script =
      "# diary\ncat \"$PBS_O_WORKDIR\"/data.txt 'my data' .ssh/id .netrc key.pem innocent >out/new\ncd sim; ./solver";
  const CollectRequest request = start();
  CHECK(run(request, "find . | sort") == ".\n./data.txt\n./my data\n./out\n./sim\n./sim/solver\n");
  run(request, "echo new >out/new; echo evil >.profile; echo mine >diary");
  collect(request);
  CHECK(read_file(home + "/out/new") == "new\n");
  CHECK(read_file(home + "/diary") == "x");
  CHECK_FALSE(std::filesystem::exists(home + "/.profile"));
  for (const char* script : {"echo first >unnamed", "echo second >unnamed"}) whole_job(script);
  CHECK(read_file(home + "/unnamed") == "second\n");
}

TEST_CASE_METHOD(Rig, "a directory past the limits is refused with its size and the ways out") {
  put(work + "/data/big", noise(5000));
  put(work + "/small", "");
  CHECK(stager.measure(config, *site.config, job).bytes == 5000);
  config.max_input_bytes = 4000;
  CHECK_THROWS_WITH(stager.measure(config, *site.config, job), Contains("5.0 kB in data") && Contains(".cjsignore"));
  config.max_input_files = 2;
  CHECK_THROWS_AS(stager.send(config, site, job, {}), StageRefused);
}

TEST_CASE_METHOD(Rig, "a stream of like jobs is sent its inputs again once the cache has been emptied") {
  put(work + "/input", "1\n");
  for (int jobs = 0; jobs < 12; ++jobs) stager.send(config, site, job, {});
  stager.make_room(site);
  CHECK(names_in(site.spool + "/cache") == "part");
  CHECK(run(start(), "cat input") == "1\n");
}

}  // namespace cjs::test
