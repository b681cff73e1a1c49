// Several subjobs that have run in one directory.
#include <fmt/format.h>

#include "rig.hpp"

namespace cjs::test {
namespace {

class BundleRig : public Rig {
 public:
  CollectRequest start_bundle() {
    CollectRequest request = start();
    request.is_bundle = true;
    request.job.number = 7;
    return request;
  }

  // As the wrapper runs it. The directory is from then on collected in its name.
  WantedOutput begin_member(CollectRequest& request, int index, const std::string& script) {
    run(request, fmt::format("I={0}; ({1}) >>\"$D/stdout.{0}\" 2>>\"$D/stderr.{0}\"", index, script));
    request.job.index = index;
    request.job_id = fmt::format("7[{}].mars", index);
    const auto path = [&](const std::string& name) {
      return work + "/" + replace_all(name, "%", std::to_string(index));
    };
    return {index, request.job_id, {{{path(out)}, {path(error)}}}, appends, true};
  }

  void run_members(CollectRequest& request, int first, int last, const std::string& script) {
    for (int index = first; index <= last; ++index) request.members.push_back(begin_member(request, index, script));
  }

  Collected whole_bundle(CollectRequest request, int first, int last, const std::string& script) {
    run_members(request, first, last, script);
    end(request);
    return collect(request);
  }

  Collected collect_so_far(CollectRequest request) {
    request.interim = true;
    return collect(request);
  }

  std::string out = "o.%";
  std::string error = "e.%";
  bool appends = false;
};

constexpr const char* kTalks = "echo out $I; echo err $I >&2";

}  // namespace

TEST_CASE_METHOD(BundleRig, "each subjob of a bundle has its own output") {
  SECTION("in a copy") {}
  SECTION("in place") { site = add_cluster("here", {}); }
  CollectRequest request = start_bundle();
  run_members(request, 1, 3, std::string(kTalks) + "; echo $I >r.$I");
  put(request.directory + "/stderr", "setup\n");
  request.members[1].streams[0].path.clear();
  request.members[2].streams[1].suffix = "killed\n";
  end(request);
  for (int tries = 0; tries < 2; ++tries) {
    const Collected collected = collect(request);
    CHECK(collected.notes.empty());
    CHECK(collected.members.at(3).paths == std::array{work + "/o.3", work + "/e.3"});
    CHECK(names_in(work) == "e.1 e.2 e.3 o.1 o.3 r.1 r.2 r.3");
    CHECK(at_home("o.1") + at_home("e.1") + at_home("e.3") == "out 1\nsetup\nerr 1\nsetup\nerr 3\nkilled\n");
  }
}

TEST_CASE_METHOD(BundleRig, "a subjob's output that the login node does not show is waited for") {
  CollectRequest request = start_bundle();
  run_members(request, 1, 2, kTalks);
  end(request);
  run(request, "rm \"$D/stdout.1\"");
  CHECK_THROWS_AS(collect_so_far(request), StageIncomplete);
  CHECK_THROWS_AS(collect(request), StageIncomplete);
  CHECK(names_in(work).empty());
  request.last_try = true;
  const Collected collected = collect(request);
  CHECK_FALSE(collected.is_whole);
  CHECK(collected.members.at(1).notes ==
        std::vector<std::string>{"what the script wrote to o.1 has vanished from alpha"});
  CHECK(collected.members.at(2).notes.empty());
}

TEST_CASE_METHOD(BundleRig, "a file that all subjobs name is replaced once, and can be had back") {
  put(work + "/all", "old\n");
  out = error = "all";
  job.stdout_path = job.stderr_path = work + "/all";
  CollectRequest request = start_bundle();
  run_members(request, 1, 3, kTalks);
  end(request);
  collect(request);
  const Collected collected = collect(request);
  CHECK(names_in(work) == "all all.7[2].mars all.7[3].mars");
  CHECK(at_home("all") + at_home("all.7[3].mars") == "out 1\nerr 1\nout 3\nerr 3\n");
  CHECK(collected.members.at(1).notes.empty());
  CHECK(collected.members.at(2).notes.size() == 1);
  CHECK(stager.undo({7, JobId::kWholeArray}, "7[].mars").size() == 1);
  CHECK(at_home("all") == "old\n");
}

TEST_CASE_METHOD(BundleRig, "subjobs add to one file in order and once, however often they are collected") {
  out = error = "all";
  appends = true;
  std::string expected;
  SECTION("a new one") {}
  SECTION("an old one") { put(work + "/all", expected = "old\n"); }
  CollectRequest request = start_bundle();
  const auto add_members = [&](int first, int last) {
    run_members(request, first, last, std::string(kTalks) + "; [ $I != 5 ] || head -c 1100000 /dev/zero >&2");
    for (int index = first; index <= last; ++index)
      expected += fmt::format("out {0}\nerr {0}\n{1}", index, std::string(index == 5 ? 1'100'000 : 0, '\0'));
  };
  add_members(1, 3);
  collect_so_far(request);
  collect_so_far(request);
  CHECK(at_home("all") == expected);
  add_members(4, 7);
  end(request);
  collect(request);
  collect(request);
  CHECK((at_home("all") == expected));
  CHECK(names_in(work) == "all");
}

TEST_CASE_METHOD(BundleRig, "what came home while a later subjob ran does not come again") {
  CollectRequest request = start_bundle();
  const std::string script = std::string(kTalks) + "; echo $I >r.$I; echo $I >last";
  run_members(request, 1, 2, script);
  const WantedOutput slow = begin_member(request, 3, script);
  collect_so_far(request);
  CHECK(names_in(work) == "e.1 e.2 last o.1 o.2 r.1 r.2 r.3");
  put(work + "/o.1", "edited\n");
  std::filesystem::remove(work + "/e.2");
  std::filesystem::remove(work + "/r.2");
  SECTION("if they are named again") {}
  SECTION("if they have finished") { request.members.clear(); }
  request.members.push_back(slow);
  const Collected collected = whole_bundle(request, 4, 4, script);
  CHECK(collected.notes.empty());
  CHECK(collected.is_whole);
  CHECK(names_in(work) == "e.1 e.3 e.4 last o.1 o.2 o.3 o.4 r.1 r.3 r.4");
  CHECK(at_home("o.1") + at_home("last") == "edited\n4\n");
}

TEST_CASE_METHOD(BundleRig, "output that came home cut short while a later subjob ran is completed, once") {
  const bool is_one_file = GENERATE(false, true);
  const bool is_named_again = GENERATE(false, true);
  appends = GENERATE(false, true);
  if (is_one_file) error = out;
  CollectRequest request = start_bundle();
  run_members(request, 1, 1, "echo first");
  const WantedOutput slow = begin_member(request, 2, kTalks);
  collect_so_far(request);
  CHECK(at_home("o.1") == "first\n");
  run(request, R"(echo second >>"$D/stdout.1"; echo third >>"$D/stderr.1")");
  if (!is_named_again) request.members.clear();
  request.members.push_back(slow);
  end(request);
  collect(request);
  CHECK(collect(request).is_whole);
  CHECK(at_home("o.1") + (is_one_file ? "" : at_home("e.1")) == "first\nsecond\nthird\n");
  CHECK(names_in(work) == (is_one_file ? "o.1 o.2" : "e.1 e.2 o.1 o.2"));
}

TEST_CASE_METHOD(BundleRig, "bundles are merged as jobs side by side") {
  put(work + "/rows", "head\n");
  job.script = "echo $I >>rows; echo $I >last";
  const CollectRequest first = start_bundle();
  const CollectRequest second = start_bundle();
  whole_bundle(first, 1, 2, job.script);
  CHECK(whole_bundle(second, 3, 4, job.script).array_notes.size() == 1);
  CHECK(at_home("rows") == "head\n1\n2\n3\n4\n");
  CHECK(names_in(work + "/last.versions") == "7[2].mars 7[4].mars");
  stager.undo({7, JobId::kWholeArray}, "7[].mars");
  CHECK(at_home("rows") == "head\n");
}

}  // namespace cjs::test
