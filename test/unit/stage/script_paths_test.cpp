// What a script's text says of its files.
#include "rig.hpp"
#include "stage/aliases.hpp"
#include "stage/merge_rules.hpp"

namespace cjs::test {
namespace {

JobSpec job_with(const std::string& script) {
  return {.script = "cd \"$PBS_O_WORKDIR\"\n" + script,
          .workdir = "/home/me/run",
          .aliases = {{"/home/me/run", "/home/me/run"}},
          .origin = {{"PBS_O_HOME", "/home/me"}, {"PBS_O_LOGNAME", "me"}}};
}

std::string outside_in(const std::string& script) {
  std::set<std::string> patterns;
  for (const Mention& mention : mentions_of(job_with(script))) {
    if (!mention.is_clusters && !is_within(mention.pattern, "/home/me/run")) patterns.insert(mention.pattern);
  }
  return join({patterns.begin(), patterns.end()}, " ");
}

}  // namespace

TEST_CASE("paths beside the submit directory are found through variables, options and cd") {
  const auto [script, found] = GENERATE(table<std::string, std::string>({
      {"cat ../a", "/home/me/a"},
      {"D=../data; ./sim --in=$D/x_$i.dat", "/home/me/data /home/me/data/x_*.dat"},
      {"cc -I../include \"$PBS_O_WORKDIR/../b c\"", "/home/me/b /home/me/b c /home/me/include"},
      {"n=$(wc -l <${IN:-../in})", "/home/me/in"},
      {"cd sub; cat ../inside", ""},
      {"(cd sub; true)\ncat ../a", "/home/me/a"},
      {"(\ncd sub\ncat ../inside\n)", ""},
      {"cd \"$dir\"; cd ..; cat inside", ""},
      {"cd /scratch/x; cat ../theirs ~/theirs", ""},
      {"cat ~/run/../a", "/home/me/a"},
      {"sim <<END\nread ../a\nEND", "/home/me/a"},
      {"echo ../a # ../b", ""},
  }));
  CHECK(outside_in(script) == found);
}

TEST_CASE("a script says that a file is appended to, unless it surely starts it anew") {
  using enum Writing::Way;
  const auto [script, way] = GENERATE(table<std::string, Writing::Way>({
      {"sim >> out", appended},
      {"OUT=out; for i in 1 2; do sim; done >>\"$OUT\" 2>&1", appended},
      {"cd run$i; sim | tee -a ../out", appended},
      {"[ -f out ] || echo head >out; sim >>out", appended_after_header},
      {"echo head >out; sim >>out", overwritten},
      {"rm -f out; sim >>out", overwritten},
      {"sim >>\"$1\"", unknown},
  }));
  CAPTURE(script);
  CHECK(Writing(job_with(script)).way_of("/home/me/run/out") == way);
}

TEST_CASE_METHOD(Rig, "sh finds the copy under each name of the submit directory, whatever the names hold") {
  job.workdir = home + "/my 'run'";
  put(job.workdir + "/in", "here\n");
  const std::string copy = site.spool + "/c$\"";
  put(path_in_job(*site.config, copy, job.workdir) + "/in", "copy\n");
  job.script = GENERATE_COPY(as<std::string>{}, R"(cat ~/"my 'run'"/in)", R"(cat "$HOME/my 'run'/in")",
                             R"(cat "${HOME}"/my\ \'run\'/in)", R"(cd "$HOME/my 'run'"; cat in)",
                             R"(P=$PATH:~/"my 'run'"; cat "${P##*:}/in")");
  job.aliases = stager.find_aliases(config, job);
  CHECK(shell_says("(" + with_copy_paths(job.script, TextKind::script, job, *site.config, copy) + ")") == "copy\n");
}

TEST_CASE("other paths are left as they are") {
  const std::string script =
      "#PBS -o /home/me/run/o\nls /home/me/run2 /x/home/me/run ~/run.old ~/run$i; scp a laptop:/home/me/run";
  CHECK(with_copy_paths(script, TextKind::script, job_with(""), {.login = {.ssh = "far"}}, "/spool") == script);
}

TEST_CASE("any text gives normal absolute patterns, and is rewritten only where it names the directory") {
  std::mt19937 random(7);
  const std::vector<std::string> scraps{"cd ", "../", "$",  "{",  "}", "(",  ")",  "`", "\"", "'", "\\",
                                        "\n",  " ",   "X=", "$X", ">", "<<", "~/", "a", ":-", "*", "-"};
  for (int round = 0; round < 2000; ++round) {
    std::string script;
    for (auto count = random() % 30; count > 0; --count) script += scraps[random() % scraps.size()];
    CAPTURE(script);
    for (const Mention& mention : mentions_of(job_with(script))) {
      REQUIRE((mention.pattern.starts_with('/') && !contains(mention.pattern + "/", "/../")));
    }
    REQUIRE(with_copy_paths(script, TextKind::script, job_with(""), {.login = {.ssh = "far"}}, "/spool") == script);
  }
}

}  // namespace cjs::test
