// Collecting when the login node, or our own records, tell less than the truth.
#include <fcntl.h>

#include "rig.hpp"
#include "stage/replace.hpp"

namespace cjs::test {

TEST_CASE_METHOD(Rig, "nothing lands until the login node shows all that the compute node saw") {
  put(work + "/input", "old");
  shell_says("touch -t 200102030405 " + work + "/input");
  CollectRequest request = start();
  request.stdout_path = work + "/o";
  run(request, "echo whole >result; printf new >input; mkdir empty; echo out >\"$D/stdout\"");
  end(request);
  const auto [lag, catch_up] = GENERATE(table<std::string, std::string>({
      {"mv result \"$D\"", "mv \"$D/result\" ."},
      {"mv result \"$D\"; echo whole >other", "mv \"$D/result\" .; rm other"},
      {"printf wh >result", "echo whole >result"},
      {"touch -t 200102030405 input", "touch input"},
      {"rmdir empty", "mkdir empty"},
      {": >\"$D/stdout\"", "echo out >\"$D/stdout\""},
  }));
  CAPTURE(lag);
  run(request, lag);
  CHECK_THROWS_AS(collect(request), StageIncomplete);
  CHECK(names_in(work) == "input");
  SECTION("it catches up") {
    run(request, catch_up);
    CHECK(collect(request).is_whole);
    CHECK(at_home("result") + at_home("input") + at_home("o") == "whole\nnewout\n");
  }
  SECTION("or the last try takes what there is") {
    request.last_try = true;
    const Collected collected = collect(request);
    CHECK_FALSE(collected.is_whole);
    CHECK_THAT(collected.notes.at(0), Catch::Contains(request.directory));
    CHECK(at_home("input") == "new");
  }
}

TEST_CASE_METHOD(Rig, "a result that shrinks while it is fetched is not taken for whole") {
  CollectRequest request = start();
  run(request, "head -c 300000 /dev/zero >big; echo fetched first >small");
  end(request);
  const std::string big = path_in_job(*site.config, request.directory, work) + "/big";
  CHECK_THROWS_AS(collect(request, [&](auto, auto) { std::filesystem::resize_file(big, 10); }), StageIncomplete);
  CHECK_FALSE(std::filesystem::exists(work + "/big"));
}

TEST_CASE_METHOD(Rig,
                 "the witness covers stage-out files outside the copy, and is not asked again once they have gone") {
  job.stage_out = {{top + "/scratch/x", "", top + "/kept"}};
  CollectRequest request = start();
  put(top + "/scratch/x", "result");
  end(request);
  std::filesystem::rename(top + "/scratch", top + "/late");
  CHECK_THROWS_AS(collect(request), StageIncomplete);
  std::filesystem::rename(top + "/late", top + "/scratch");
  for (int repeat = 0; repeat < 2; ++repeat) CHECK(collect(request).missing.empty());
  CHECK(names_in(top + "/scratch") + read_file(top + "/kept") == "result");
}

TEST_CASE_METHOD(Rig, "nodes need not agree on inodes or tools, and a process left behind holds nothing up") {
  put(work + "/input", "old");
  put(work + "/moved \xff\nname", "old");
  shell_says("touch -t 200102030405 " + work + "/*");
  const std::string shell = GENERATE("sh", "busybox sh", "ksh");
  if (site.link->quick(shell + " -c :").status != 0) return;
  CollectRequest request = start(shell);
  run(request,
      "mv moved* 'a long name, of more than 24 letters\xff'; for i in $(seq 30); do echo $i >f$i; done; : >log");
  const std::string before = run(request, "cd \"$D\"; find . -exec stat -c '%n %s %y' {} +");
  end(request, shell);
  CHECK(run(request, "cd \"$D\"; find . -exec stat -c '%n %s %y' {} +") == before);
  CHECK(trim(on_node(request, "cjs_facts=perl; witness").output) == request.witness);
  run(request, GENERATE(":", "cd \"$D\"; cp -a files other; rm -r files; mv other files", "rm \"$D\"/stage.*",
                        "sleep 0.02; touch g1 g2; echo more >>log; mkdir g3; touch g3/g4; echo more >>f1"));
  CHECK(collect(request).is_whole);
  CHECK(at_home("f30") == "30\n");
}

TEST_CASE_METHOD(Rig, "results come home without our records, and unchanged inputs make no difference here") {
  for (const char* name : {"same", "mine", "edited", "shadowed"}) put(work + "/" + name, "old");
  put(top + "/in", "staged");
  std::filesystem::create_symlink(work + "/same", work + "/link");
  job.stage_in = {{"extra", "", top + "/in"}, {"shadowed", "", top + "/in"}};
  CollectRequest request = start();
  put(work + "/mine", "mine");
  const std::string identities = "cd " + work + "; stat -c '%i %z %N' same link";
  const std::string before = shell_says(identities);
  run(request, "echo result >new; echo job >edited; cd \"$D\"; " +
                   std::string(GENERATE("rm -r stage.*", ": >stage.listing", "truncate -s 70 stage.listing",
                                        "echo junk >stage.listing", "rm stage.built")));
  if (GENERATE(false, true)) end(request);
  CHECK(collect(request).is_whole);
  CHECK(names_in(work) == "edited link mine new same shadowed");
  CHECK(at_home("new") + at_home("edited") + at_home("mine") + at_home("shadowed") == "result\njob\nmineold");
  CHECK(shell_says(identities) == before);
}

TEST_CASE_METHOD(Rig, "a copy in the format of the first release comes home, unless its build was cut short") {
  put(work + "/input", "whole");
  CollectRequest request = start();
  run(request, "printf wh >input; cd \"$D\"; sed -i '$d' stage.listing; : >stage.begun");
  const bool is_built = GENERATE(false, true);
  if (!is_built) run(request, "rm \"$D/stage.built\"");
  CHECK(collect(request).is_whole);
  CHECK(at_home("input") == (is_built ? "wh" : "whole"));
}

TEST_CASE_METHOD(Rig, "a result deeper than PATH_MAX is left at once, and the rest comes home") {
  CollectRequest request = start();
  request.stdout_path = work + "/o";
  const std::size_t length = GENERATE(4080, 4600);
  const std::string there = path_in_job(*site.config, request.directory, work);
  const std::size_t levels = (length - there.size()) / 10;
  run(request, "echo fine >fine; echo out >\"$D/stdout\"; perl -e 'for (1.." + std::to_string(levels) +
                   ") { mkdir 123456789; chdir 123456789 } open F, q(>deep); print F 1'");
  end(request);
  const Collected collected = collect(request);
  CHECK_FALSE(collected.is_whole);
  CHECK_THAT(collected.notes.at(0), Catch::Contains("too long") && Catch::Contains(request.directory));
  CHECK(at_home("fine") + at_home("o") == "fine\nout\n");
}

TEST_CASE_METHOD(Rig, "a file is replaced only while it is the one that was looked at") {
  put(work + "/new", "new");
  put(work + "/name", "old");
  struct stat old {};
  REQUIRE(lstat((work + "/name").c_str(), &old) == 0);
  const Fd directory(open(work.c_str(), O_PATH | O_CLOEXEC));
  CHECK_FALSE(rename_to_free_name(work + "/new", directory.get(), "name"));
  const bool is_written = GENERATE(false, true);
  if (is_written) put(work + "/name", "mine");
  CHECK(rename_over(work + "/new", directory.get(), "name", old) == !is_written);
  CHECK(at_home("name") == (is_written ? "mine" : "new"));
  CHECK(names_in(work) == (is_written ? "name new" : "name"));
}

}  // namespace cjs::test
