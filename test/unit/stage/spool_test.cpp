// Damaged inputs, full spools and pruning.
#include "rig.hpp"

namespace cjs::test {
namespace {

class SpoolRig : public Rig {
 public:
  std::string in_spool(const std::string& script) { return shell_says("cd " + sh_quote(site.spool) + "\n" + script); }
  std::string large_cached() { return in_spool("find cache -type f -size +100k | sed 's/-.*//' | sort"); }

  // A prefix for commands, under which `name` is this script.
  std::string with_tool(const std::string& name, const std::string& script) {
    put(top + "/bin/" + name, "#!/bin/sh\n" + script + "\n");
    chmod((top + "/bin/" + name).c_str(), 0700);
    return "PATH=" + top + "/bin:$PATH; ";
  }
};

}  // namespace

TEST_CASE_METHOD(SpoolRig, "a cached input that is cut short or damaged is never given to a job, and is sent again") {
  const std::string kind = GENERATE("pack", "large", "remote");
  const bool is_cut = GENERATE(false, true);
  const std::string content = noise(kind == "pack" ? 200'000 : 300'000);
  put(kind == "remote" ? top + "/far/data" : work + "/in/data", content);
  if (kind == "remote") job.stage_in = {{"in", add_cluster("beta", {"sh"}).config->name, top + "/far"}};
  const CollectRequest request = prepare();
  in_spool("f=$(find cache -type f -size +100k); " +
           std::string(is_cut ? "truncate -s 150k $f" : "echo junk | dd of=$f bs=1k seek=50 conv=notrunc"));
  CHECK(on_node(request, "inputs_present").status == (is_cut ? 4 : 0));
  const Reply built = on_node(request, "build_files");
  CHECK(built.status == 4);
  CHECK(std::ranges::count(built.output, '\n') == 1);
  CHECK(names_in(request.directory) == "inputs.sh");
  CHECK(run(start(), "cat in/data") == content);
}

TEST_CASE_METHOD(SpoolRig, "a build that fails leaves nothing, and can be repeated") {
  put(work + "/big", noise(300'000));
  put(top + "/in", "hello");
  job.stage_in = {{top + "/lent/in", "", top + "/in"}};
  const CollectRequest request = prepare();
  std::string before;
  SECTION("while it copies") {
    before = with_tool("cp", "echo half >\"$2\"; echo cp: Disk quota exceeded >&2; exit 3");
  }
  SECTION("at its record") { before = "mkdir stage.listing; "; }
  const Reply built = on_node(request, before + "build_files");
  CHECK(built.status == 1);
  CHECK_THAT(built.output, Catch::Matches("cjs: .*(quota|stage.listing).*\n"));
  CHECK(names_in(request.directory) == "inputs.sh");
  CHECK(shell_says("find " + top + "/lent -mindepth 1 2>/dev/null; :").empty());
  CHECK(on_node(request, "build_files").status == 0);
  CHECK(read_file(top + "/lent/in") == "hello");
}

TEST_CASE_METHOD(SpoolRig, "a private copy is begun only if it fits, and leaves room for other jobs") {
  put(work + "/big", noise(2'048'000));
  const auto build = [&](const CollectRequest& request, int free) {
    const std::string df = "echo Filesystem; echo a name 48000 1 " + std::to_string(free) + " 5% /a 1 2";
    return on_node(request, with_tool("df", df) + "sleep() { :; }; build_files").status;
  };
  const CollectRequest first = prepare();
  const CollectRequest second = prepare();
  CHECK(build(first, 1900) == 1);
  std::filesystem::create_symlink("yes", second.directory + "/stage.room.2000");
  CHECK(build(first, 4500) == 1);
  CHECK(names_in(first.directory) == "inputs.sh");
  std::filesystem::remove(second.directory + "/stage.room.2000");
  CHECK(build(first, 2100) == 0);
  CHECK(build(second, 2100) == 1);
  CHECK(build(second, 3100) == 0);
}

TEST_CASE_METHOD(SpoolRig, "an upload that is given up leaves no part") {
  use_new_link();
  put(work + "/big", noise(4'500'000));
  CHECK_THROWS_WITH(stager.send(config, site, job, give_up_at(500'000)), "given up");
  site.link->piece(":").get();
  CHECK(in_spool("find . -type f").empty());
}

TEST_CASE_METHOD(SpoolRig, "an upload whose write fails makes room, and leaves nothing if that does not help") {
  use_new_link();
  put(work + "/big", noise(300'000));
  stager.send(config, site, job, {});
  put(work + "/big", noise(4'500'000));
  SECTION("it helps") {
    CHECK_THROWS_WITH(stager.send(config, site, job, cut_at(1)), "cut");
    site.link->piece(":").get();
    in_spool("for f in cache/part/*; do ln -sf /dev/full $f; done");
    stager.send(config, site, job, {});
    CHECK(large_cached() == "cache/4500000\n");
  }
  SECTION("it does not") {
    site = add_cluster("limited", {"sh", "-c", "trap '' XFSZ; ulimit -f 1000; exec \"$@\"", "sh", "sh"});
    CHECK_THROWS_WITH(stager.send(config, site, job, {}), Catch::Contains("cannot write"));
    CHECK(in_spool("find . -type f").empty());
  }
}

TEST_CASE_METHOD(SpoolRig, "making room spares only what a copy names or a send has just brought") {
  put(work + "/big", noise(300'000));
  const CollectRequest waiting = prepare();
  put(work + "/big", noise(300'001));
  stager.send(config, site, job, {});
  put(work + "/big", noise(300'002));
  SentInputs sent = stager.send(config, site, job, {});
  in_spool("mkdir moving; touch moving/1.tar cache/part/1");
  stager.make_room(site);
  CHECK(large_cached() == "cache/300000\ncache/300002\n");
  CHECK(in_spool("find moving cache/part -type f").empty());
  sent = {};
  SECTION("until that is forgotten") {
    stager.make_room(site);
    CHECK(large_cached() == "cache/300000\n");
  }
  SECTION("and all, if a waiting copy's list was removed or cut") {
    shell_says("cd " + sh_quote(waiting.directory) + "; mkdir gate; " +
               GENERATE("rm inputs.sh", "truncate -s 900 inputs.sh"));
    stager.make_room(site);
    CHECK(large_cached() == "cache/300000\ncache/300002\n");
  }
}

TEST_CASE_METHOD(Rig, "pruning spares what a copy names and what was used lately") {
  put(work + "/big", noise(300'000, 1));
  const CollectRequest waiting = start();
  put(work + "/big", noise(300'001, 2));
  stager.send(config, site, job, {});
  shell_says("cd " + sh_quote(site.spool) + "/cache && touch -t 200001010000 * part/left");
  put(work + "/big", noise(300'002, 3));
  stager.send(config, site, job, {});
  stager.prune_cache(site, 3600);
  CHECK(shell_says("cd " + sh_quote(site.spool) + "/cache; find . -type f | cut -d- -f1 | sort") ==
        "./300000\n./300002\n");
}

}  // namespace cjs::test
