#include "rig.hpp"
#include "stage/move.hpp"

namespace cjs::test {

TEST_CASE_METHOD(Rig, "stage-in and stage-out move files as PBS does, copied or in place") {
  if (GENERATE(false, true)) site = add_cluster("here", {});
  put(top + "/store/in", "hello");
  put(top + "/store/tree/leaf", "leaf");
  job.stage_in = {{work + "/exec.in", "", top + "/store/in"}, {"inputs", "", top + "/store/tree"}};
  job.stage_out = {
      {"exec.out", "", top + "/store/out"}, {"made", "", top + "/new/made"}, {"never", "", top + "/store/no"}};
  const CollectRequest request = start();
  run(request, "tr a-z A-Z <exec.in >exec.out; cp -r inputs made");
  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(collect(request).missing == std::vector<std::string>{"never"});
    CHECK(read_file(top + "/store/out") + read_file(top + "/new/made/leaf") == "HELLOleaf");
    CHECK(names_in(top + "/store") == "in out tree");
    CHECK(names_in(work).empty());
  }
}

TEST_CASE_METHOD(Rig, "staging a file out onto itself, by any name, does not remove it") {
  site = add_cluster("here", {});
  std::filesystem::create_symlink(work, top + "/alias");
  job.stage_out = {
      {"a", "", work + "/"}, {"b", "", top + "/alias/b"}, {"c", "alpha", work + "/c"}, {"d", "", work + "/d/in"}};
  const CollectRequest request = start();
  run(request, "mkdir d; echo kept | tee a b c d/e");
  collect(request);
  CHECK(at_home("a") + at_home("b") + at_home("c") + at_home("d/in/e") == "kept\nkept\nkept\nkept\n");
}

TEST_CASE_METHOD(Rig, "a stage-in file that does not exist is refused") {
  add_cluster("beta", {"sh"});
  job.stage_in = {{"x", GENERATE("", "alpha", "beta"), top + GENERATE("/missing", "/no/where")}};
  CHECK_THROWS_AS(start(), StageRefused);
}

TEST_CASE_METHOD(Rig, "a stage-in file that cannot be looked for is waited for") {
  add_cluster("beta", {"sh"});
  std::filesystem::create_symlink("loop", top + "/loop");
  job.stage_in = {{"x", GENERATE("alpha", "beta"), top + "/loop/file"}};
  CHECK_THROWS_AS(start(), StageWaits);
}

TEST_CASE_METHOD(Rig, "a cluster that the configuration lacks is refused at the prompt, and waited for later") {
  auto& staged = GENERATE(false, true) ? job.stage_in : job.stage_out;
  staged = {{"x", "beta", top + "/x"}};
  CHECK_THROWS_AS(stager.measure(config, *site.config, job), StageRefused);
  CHECK_THROWS_AS(start(), StageWaits);
}

TEST_CASE_METHOD(Rig, "an intermediate is lost only if its holders say that they lack some of it") {
  job.stage_out = {{"mid", ".", "flows/x/mid", true}};
  REQUIRE(whole_job("mkdir mid; echo 1 >mid/a; echo 2 >mid/b").missing.empty());
  job.stage_out.clear();
  job.stage_in = {{"mid", "alpha", "flows/x/mid"}};
  const Endpoint alpha = std::exchange(site, add_cluster("beta", {"sh"}));
  sites.erase("alpha");
  CHECK_THROWS_AS(start(), StageWaits);
  sites["alpha"] = alpha;
  const CollectRequest waiting = prepare();
  std::filesystem::remove(site.spool + "/flows/x/mid/a");
  CHECK(on_node(waiting, "inputs_present").status == 4);
  CHECK(on_node(waiting, "build_files").status == 4);
  CHECK(run(start(), "cat mid/*") == "1\n2\n");
  for (const Endpoint& holder : {alpha, site}) put(holder.spool + "/flows/x/mid/a", "");
  CHECK_THROWS_WITH(start(), Catch::Contains("mid is lost"));
}

TEST_CASE_METHOD(Rig, "stage-out replaces only the very file that was there at first") {
  add_cluster("beta", {"sh"});
  const std::string cluster = GENERATE("", "alpha", "beta");
  for (const char* name : {"old", "edited"}) put(top + "/store/" + name, "old");
  job.stage_out = {{"a", cluster, top + "/store/old"}, {"b", cluster, top + "/store/edited"}};
  prepare();
  put(top + "/store/edited", "mine");
  whole_job("echo job >a; echo job >b");
  CHECK(names_in(top + "/store") == "edited edited.2.mars old");
  CHECK(read_file(top + "/store/old") + read_file(top + "/store/edited") == "job\nmine");
}

TEST_CASE_METHOD(Rig, "stage-out replaces what an earlier array left in a directory") {
  put(top + "/store/run7/leaf", "old");
  job.stage_out = {{"d", "", top + "/store/run^array_index^"}};
  job.targets_seen = Stager::note_targets(job);
  job.stage_out[0].path = top + "/store/run7";
  whole_job("mkdir d; echo new >d/leaf");
  CHECK(names_in(top + "/store/run7") == "leaf");
  CHECK(read_file(top + "/store/run7/leaf") == "new\n");
}

TEST_CASE_METHOD(Rig, "a file that was there before the job stays after its stage-out, also if our record is lost") {
  site = add_cluster("here", {});
  put(work + "/x", "old");
  job.stage_out = {{"x", "", top + "/out"}};
  CollectRequest request = start();
  run(request, GENERATE("rm \"$D\"/stage.*", ": >\"$D\"/stage.out.0.before"));
  end(request);
  CHECK(collect(request).missing.empty());
  CHECK(at_home("x") + read_file(top + "/out") == "oldold");
}

TEST_CASE_METHOD(Rig, "in place, a staged-in file stays until its last user ends, and never replaces another") {
  site = add_cluster("here", {});
  put(top + "/in", "hello");
  job.stage_in = {{"x", "", top + "/in"}};
  const CollectRequest first = start();
  const CollectRequest second = start();
  collect(first);
  CHECK(at_home("x") == "hello");
  collect(second);
  CHECK(names_in(work).empty());
  put(work + "/x", "hello");
  whole_job(":");
  CHECK(names_in(work) == "x");
  put(work + "/x", "mine");
  CHECK_THROWS_WITH(start(), Catch::EndsWith("a different file is already there\nexit status 3"));
  CHECK(names_in(work) == "x");
  CHECK(at_home("x") == "mine");
}

TEST_CASE_METHOD(Rig, "an output that must be made is missing if the script left the old one") {
  if (GENERATE(false, true)) site = add_cluster("here", {});
  put(work + "/out", "old");
  job.stage_out = {{.job_path = "out", .path = work + "/out", .must_be_made = true}};
  CHECK(whole_job(":").missing.size() == 1);
  CHECK(whole_job("echo new >out").missing.empty());
  CHECK(names_in(work) == "out");
  CHECK(at_home("out") == "new\n");
}

TEST_CASE_METHOD(Rig, "files are staged from and to another cluster") {
  add_cluster("beta", {"sh"});
  put(top + "/beta/in", "hello");
  put(top + "/beta/file", "");
  job.stage_in = {{"x", "beta", top + "/beta/in"}};
  job.stage_out = {
      {"y", "beta", top + "/beta/new/y"}, {"y", "beta", top + "/beta/taken"}, {"z", "beta", top + "/beta/file/z"}};
  const CollectRequest request = start();
  CHECK_THAT(notes.at(0), Catch::Contains("streamed through this machine"));
  put(top + "/beta/taken", "newer than the job");
  run(request, "cp x y; cp x z");
  CHECK(collect(request).missing == std::vector<std::string>{"z"});
  CHECK(names_in(top + "/beta") == "file in new taken taken.1.mars");
  CHECK(read_file(top + "/beta/new/y") == "hello");
  CHECK(names_in(work) == "z");
}

TEST_CASE_METHOD(Rig, "a copy between clusters takes the best route, whole and with its mode") {
  const StringMap mounts{{"shared", top + "/shared"}};
  std::filesystem::create_directories(top + "/shared");
  const Endpoint beta = add_cluster("beta", {"sh"}, mounts);
  const Endpoint gamma = add_cluster("gamma", {"sh"}, mounts);
  put(top + "/from/tree/big", noise(400'000));
  put(top + "/from/tree/empty", "");
  shell_says("chmod 751 " + top + "/from/tree/big");
  const std::string name = GENERATE("tree", "tree/big");
  const std::vector<std::pair<Endpoint, TransferMethod>> cases{
      {beta, TransferMethod::none}, {gamma, TransferMethod::filesystem}, {site, TransferMethod::relay}};
  Mover mover;
  for (const auto& [there, method] : cases) {
    const std::string to = top + "/to " + there.config->name;
    CHECK(mover.copy({beta, top + "/from/" + name}, {there, to + "/" + name}, {}).method == method);
    CHECK(read_file(to + "/tree/big") == noise(400'000));
    CHECK(mode_of(to + "/tree/big") == 0751);
    CHECK(names_in(to) == "tree");
  }
  CHECK(names_in(top + "/shared").empty());
}

TEST_CASE_METHOD(Rig, "a copy between clusters that is given up leaves nothing") {
  use_new_link();
  const Endpoint beta = add_cluster("beta", {"sh"});
  put(top + "/tree/big", noise(3'000'000));
  CHECK_THROWS_WITH(Mover().copy({beta, top + "/tree"}, {site, top + "/to/tree"}, give_up_at(500'000)), "given up");
  site.link->piece(":").get();
  CHECK(names_in(top + "/to").empty());
  CHECK(names_in(beta.spool + "/moving").empty());
}

TEST_CASE_METHOD(Rig, "a cut copy between clusters resumes") {
  use_new_link();
  const Endpoint beta = add_cluster("beta", {"sh"});
  put(top + "/big", noise(3'000'000));
  Mover mover;
  CHECK_THROWS_WITH(mover.copy({beta, top + "/big"}, {site, top + "/to/big"}, cut_at(500'000)), "cut");
  site.link->piece(":").get();
  const std::int64_t before = sent();
  mover.copy({beta, top + "/big"}, {site, top + "/to/big"}, {});
  CHECK(read_file(top + "/to/big") == noise(3'000'000));
  CHECK(sent() - before < 2'600'000);
}

}  // namespace cjs::test
