#include "rig.hpp"

namespace cjs::test {

TEST_CASE_METHOD(Rig, "what a job creates or changes comes home, and what it removes goes") {
  for (const char* name : {"edited", "renamed", "removed", "sneaky", "tool"}) put(work + "/" + name, "old");
  const Collected collected = whole_job(R"(
    echo new >edited; mv renamed moved; rm removed; chmod 4755 tool
    cp -p sneaky was; printf NEW >sneaky; touch -r was sneaky; rm was
    mkdir -m 750 empty; mkdir -p shut/in; echo secret >shut/in/file; chmod 0 shut/in/file shut/in
    printf odd >'-a b
c\d'; mkfifo pipe; ln -s "$PWD/edited" link; head -c 700000 /dev/zero >big)");
  CHECK(collected.notes.empty());
  CHECK(names_in(work) == "-a b\nc\\d big edited empty link moved shut sneaky tool");
  CHECK(at_home("edited") + at_home("sneaky") + at_home("shut/in/file") + at_home("-a b\nc\\d") ==
        "new\nNEWsecret\nodd");
  CHECK(at_home("big") == std::string(700'000, '\0'));
  CHECK(mode_of(work + "/tool") == 0755);
  CHECK(mode_of(work + "/empty") == 0750);
  CHECK(std::filesystem::read_symlink(work + "/link") == work + "/edited");
}

TEST_CASE_METHOD(Rig, "a file changed at home survives beside the job's, however often it is collected") {
  put(work + "/both", "old");
  put(work + "/same", "old");
  const CollectRequest request = start();
  run(request, "echo job >both; echo same >same; echo job >new; echo job >directory");
  put(work + "/both", "me!");
  put(work + "/same", "same\n");
  put(work + "/new", "mine");
  put(work + "/directory/x", "");
  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(collect(request).notes.size() == 3);
    CHECK(names_in(work) == "both both.1.mars directory directory.1.mars new new.1.mars same");
    CHECK(at_home("both") + at_home("both.1.mars") + at_home("new") == "me!job\nmine");
  }
}

TEST_CASE_METHOD(Rig, "nothing is written outside the submit directory") {
  put(top + "/elsewhere/file", "mine");
  std::filesystem::create_symlink(top + "/elsewhere", work + "/link");
  CollectRequest request = start();
  request.stdout_path = job.stdout_path = work + "/logs/file";
  run(request, "echo up >../x; rm link; mkdir link; echo through >link/file; echo out >\"$D/stdout\"; ln -s " + top +
                   "/elsewhere logs");
  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(collect(request).notes.size() == 3);
    CHECK(names_in(home + "/project") == "run");
    CHECK(names_in(top + "/elsewhere") == "file");
    CHECK(read_file(top + "/elsewhere/file") == "mine");
    CHECK(at_home("outside.1.mars" + home + "/project/x") == "up\n");
    CHECK(at_home("outside.1.mars" + work + "/link/file") == "through\n");
    CHECK(at_home("outside.1.mars" + work + "/logs/file") == "out\n");
  }
}

TEST_CASE_METHOD(Rig, "output files") {
  put(work + "/job.o1", "old result");
  CollectRequest request = start();
  request.stdout_path = work + "/job.o1";
  run(request, "echo out >\"$D/stdout\"; echo err >\"$D/stderr\"");
  SECTION("do not replace an old result that has the same number") {
    collect(request);
    CHECK(at_home("job.o1") + at_home("job.o1.1.mars") == "old resultout\n");
  }
  SECTION("replace the file that -o named") {
    job.stdout_path = request.stdout_path;
    job.targets_seen = Stager::note_targets(job);
    CHECK(collect(request).stdout_path == work + "/job.o1");
    CHECK(at_home("job.o1") == "out\n");
  }
  SECTION("do not replace one that was written after the submission, however soon") {
    job.stdout_path = request.stdout_path;
    job.targets_seen = Stager::note_targets(job);
    put(work + "/job.o1", "mine");
    request.manifest = prepare().manifest;  // the job is even given it
    CHECK(collect(request).stdout_path == work + "/job.o1.1.mars");
    CHECK(at_home("job.o1") + at_home("job.o1.1.mars") == "mineout\n");
  }
  SECTION("end with the site's words, once") {
    request.stdout_path = work + "/o";
    request.stderr_path = work + "/e";
    request.stdout_prefix = "prologue\n";
    request.stdout_suffix = "epilogue\n";
    request.stderr_suffix = "killed\n";
    request.began = true;
    const bool is_purged = GENERATE(false, true);
    if (is_purged) run(request, "rm \"$D/stderr\"");
    for (int repeat = 0; repeat < 2; ++repeat) {
      CHECK(contains(join(collect(request).notes, ""), "vanished") == is_purged);
      CHECK(at_home("o") + at_home("e") ==
            (is_purged ? "prologue\nout\nepilogue\nkilled\n" : "prologue\nout\nepilogue\nerr\nkilled\n"));
      CHECK(names_in(work) == "e job.o1 o");
    }
  }
  SECTION("share a file that both -o and -e named") {
    job.stderr_path = job.stdout_path = request.stderr_path = request.stdout_path;
    job.targets_seen = Stager::note_targets(job);
    collect(request);
    CHECK(at_home("job.o1") == "out\nerr\n");
  }
  SECTION("add to an earlier run's, once") {
    request.append_output = true;
    collect(request);
    collect(request);
    CHECK(at_home("job.o1") == "old resultout\n");
  }
  SECTION("are kept in the state directory if their own is missing") {
    request.stderr_path = work + "/nodir/err";
    CHECK(collect(request).missing == std::vector{request.stderr_path});
    CHECK(read_file(state + "/undelivered/1.mars" + work + "/nodir/err") == "err\n");
  }
  CHECK_FALSE(contains(names_in(work) + names_in(state), ".cjs-part"));
}

TEST_CASE_METHOD(Rig, "results outlive their submit directory") {
  const CollectRequest request = start();
  run(request, "echo result >file");
  std::filesystem::remove_all(work);
  collect(request);
  CHECK(read_file(state + "/undelivered/1.mars" + work + "/file") == "result\n");
}

TEST_CASE_METHOD(Rig, "a cut download resumes, and shows nothing until it is whole") {
  use_new_link();
  const CollectRequest request = start();
  put(path_in_job(*site.config, request.directory, work) + "/big", noise(3'000'000));
  run(request, ": >marker");
  CHECK_THROWS_WITH(collect(request, cut_at(500'000)), "cut");
  CHECK_THAT(names_in(work), Catch::StartsWith(".cjs-part-") && !Catch::Contains(" "));
  const bool damaged = GENERATE(false, true);
  if (damaged) shell_says("echo junk 1<>" + work + "/" + names_in(work));
  shell_says("chmod 400 " + work + "/" + names_in(work));  // as when the cut came after a read-only result's chmod
  site.link->piece(":").get();
  std::int64_t before = received();
  collect(request);
  CHECK(at_home("big") == noise(3'000'000));
  CHECK(names_in(work) == "big marker");
  CHECK((received() - before < 2'600'000) == !damaged);
  before = received();
  collect(request);
  CHECK(received() - before < 10'000);
}

TEST_CASE_METHOD(Rig, "what came home while the script ran is replaced by its later state") {
  CollectRequest request = start();
  run(request, "echo 1 >log; echo 1 >checkpoint");
  request.interim = true;
  collect(request);
  CHECK(at_home("log") == "1\n");
  put(work + "/checkpoint", "from the next job");
  run(request, "echo 2 >>log");
  request.interim = false;
  collect(request);
  CHECK(names_in(work) == "checkpoint log");
  CHECK(at_home("log") == "1\n2\n");
}

TEST_CASE_METHOD(Rig, "equal additions made at the same instant are both kept") {
  job.script = "cd $PBS_O_WORKDIR; sim >>rows";
  if (GENERATE(false, true)) put(work + "/rows", "");
  const std::vector requests{start(), start()};
  for (const CollectRequest& request : requests)
    run(request, "head -c 2000000 /dev/zero >>rows; touch -d @1700000000.5 rows");
  for (int repeat = 0; repeat < 2; ++repeat) {
    for (const CollectRequest& request : requests) collect(request);
    CHECK(at_home("rows").size() == 4'000'000);
  }
}

TEST_CASE_METHOD(Rig, "what an earlier collection took for removed comes back with its directory") {
  put(work + "/in/file", "input");
  CollectRequest request = start();
  run(request, "mv in away; echo x >passing");
  request.interim = true;
  collect(request);
  CHECK(names_in(work) == "away passing");
  run(request, "mv away in; rm passing");
  request.interim = false;
  end(request);
  collect(request);
  CHECK(names_in(work) + " " + at_home("in/file") == "in input");
}

TEST_CASE_METHOD(Rig, "a removal counts only if the node saw it") {
  for (const char* name : {"jobs", "other"}) put(work + "/" + name, "input");
  CollectRequest request = start();
  run(request, "rm jobs");
  request.began = true;
  if (GENERATE(false, true)) {
    end(request);
    run(request, "rm other");
    CHECK_THROWS_AS(collect(request), StageIncomplete);
    request.last_try = true;
  }
  CHECK_THAT(join(collect(request).notes, ""), Catch::Contains("nothing that the job may have removed"));
  CHECK(names_in(work) == "jobs other");
}

TEST_CASE_METHOD(Rig, "a snapshot outlasts pruning while it is in use, and no longer") {
  put(work + "/large", noise(300'000));
  TakenSnapshot taken = stager.take_snapshot(config, {"alpha"}, job);
  put(work + "/large", noise(300'000, 2));
  stager.take_snapshot(config, {"alpha"}, job);
  stager.free_saved();
  CHECK(stager.saved_bytes() == 300'000);
  stager.send(config, site, job, {}, taken.reference);
  CHECK(shell_says("cat " + sh_quote(site.spool) + "/cache/300000-*") == noise(300'000));
  taken.lease.reset();
  stager.free_saved();
  CHECK(names_in(state + "/snapshots").empty());
  CHECK_THROWS_AS(stager.send(config, site, job, {}, taken.reference), InputsChanged);
}

TEST_CASE_METHOD(Rig, "what only some clusters share is used in place on those") {
  put(work + "/data/in", "input");
  config.clusters[0].shared_paths = {work + "/data"};
  site.config = std::make_shared<ClusterConfig>(config.clusters[0]);
  add_cluster("beta", {"sh"});
  snapshot = stager.take_snapshot(config, {"alpha", "beta"}, job).reference;
  whole_job("test -h data; cp data/in data/out; rm data");
  CHECK(names_in(work + "/data") == "in out");
  site = sites.at("beta");
  CHECK(run(start(), "test ! -h data; ls data") == "in\n");
}

TEST_CASE_METHOD(Rig, "a file that cannot be fetched holds back the job, but not its other results") {
  const CollectRequest request = start();
  run(request, "echo fine >fine; head -c 300000 /dev/zero >lost");
  const std::string lost = path_in_job(*site.config, request.directory, work) + "/lost";
  CHECK_THROWS_WITH(collect(request, [&](auto, auto) { std::filesystem::remove(lost); }), Catch::Contains("/lost"));
  CHECK(at_home("fine") == "fine\n");
}

}  // namespace cjs::test
