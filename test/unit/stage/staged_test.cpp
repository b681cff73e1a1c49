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
  CollectRequest request = start();
  request.submitted += GENERATE(0, 100);
  run(request, "mkdir d; echo kept | tee a b c d/e");
  collect(request);
  CHECK(at_home("a") + at_home("b") + at_home("c") + at_home("d/in/e") == "kept\nkept\nkept\nkept\n");
}

TEST_CASE_METHOD(Rig, "a stage-in file that does not exist is refused") {
  add_cluster("beta", {"sh"});
  job.stage_in = {{"x", GENERATE("", "alpha", "beta", "nowhere"), top + "/missing"}};
  CHECK_THROWS_AS(start(), StageRefused);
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
  CHECK_THROWS_WITH(start(), Catch::Contains("a different file is already there"));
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
  put(top + "/beta/taken", "newer than the job");
  put(top + "/beta/file", "");
  job.stage_in = {{"x", "beta", top + "/beta/in"}};
  job.stage_out = {
      {"y", "beta", top + "/beta/new/y"}, {"y", "beta", top + "/beta/taken"}, {"z", "beta", top + "/beta/file/z"}};
  const CollectRequest request = start();
  CHECK_THAT(notes.at(0), Catch::Contains("streamed through this machine"));
  run(request, "cp x y; cp x z");
  CHECK(collect(request).missing == std::vector<std::string>{"z"});
  CHECK(names_in(top + "/beta") == "file in new taken taken.1.mars");
  CHECK(read_file(top + "/beta/new/y") == "hello");
  CHECK(names_in(work) == "z");
}

TEST_CASE_METHOD(Rig, "a copy between clusters takes the best route, whole and with its mode") {
  const StringMap mounts{{"shared", top + "/shared"}};
  std::filesystem::create_directories(top + "/shared");
  const Site beta = add_cluster("beta", {"sh"}, mounts);
  const Site gamma = add_cluster("gamma", {"sh"}, mounts);
  put(top + "/from/tree/big", noise(400'000));
  put(top + "/from/tree/empty", "");
  shell_says("chmod 751 " + top + "/from/tree/big");
  const std::string name = GENERATE("tree", "tree/big");
  const std::vector<std::pair<Site, MoveRoute>> cases{
      {beta, MoveRoute::none}, {gamma, MoveRoute::filesystem}, {site, MoveRoute::relay}};
  Mover mover;
  for (const auto& [there, route] : cases) {
    const std::string to = top + "/to " + there.config->name;
    CHECK(mover.copy({beta, top + "/from/" + name}, {there, to + "/" + name}, {}).route == route);
    CHECK(read_file(to + "/tree/big") == noise(400'000));
    CHECK(mode_of(to + "/tree/big") == 0751);
    CHECK(names_in(to) == "tree");
  }
  CHECK(names_in(top + "/shared").empty());
}

TEST_CASE_METHOD(Rig, "a cut copy between clusters resumes") {
  use_new_link();
  const Site beta = add_cluster("beta", {"sh"});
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
