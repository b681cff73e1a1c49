#include "software/software.hpp"

#include <catch2/catch.hpp>
#include <filesystem>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "software/commands.hpp"
#include "software/conda_places.hpp"
#include "software/installed.hpp"
#include "software/platform.hpp"
#include "software/wheel.hpp"
#include "software/workshop.hpp"

namespace cjs {
namespace {

using Words = std::vector<std::string>;

// A home with the venvs work/.venv and envs/other, and a conda installation with the environment sci.
class SoftwareHome {
 public:
  SoftwareHome() {
    for (const char* venv : {"work/.venv", "envs/other"}) {
      write(std::string(venv) + "/pyvenv.cfg", "version = 3.12.1\n");
      write(std::string(venv) + "/lib/python3.12/site-packages/.keep", "");
      write(std::string(venv) + "/bin/python", "");
    }
    for (const char* path : {"conda-meta/history", "bin/python", "envs/sci/conda-meta/history", "envs/sci/bin/python"})
      write(std::string("miniconda3/") + path, "");
  }
  SoftwareHome(const SoftwareHome&) = delete;
  SoftwareHome& operator=(const SoftwareHome&) = delete;
  ~SoftwareHome() { std::filesystem::remove_all(path); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(path + "/" + name).parent_path());
    write_file(path + "/" + name, text, 0700);
  }

  JobSpec job(const std::string& script, const std::string& active = "") const {
    JobSpec job{.script = script, .workdir = path + "/work", .origin = {{"PBS_O_HOME", path}}};
    job.aliases[job.workdir] = job.workdir;
    if (!active.empty()) job.exported["PATH"] = path + "/" + active + "/bin:/usr/bin";
    find_software({.clusters = {cluster}}, job);
    return job;
  }

  Words used_by(const std::string& script, const std::string& active = "") const {
    Words prefixes;
    for (const EnvironmentUse& use : parse_software(job(script, active).software).uses)
      prefixes.push_back(use.environment.prefix.substr(path.size() + 1));
    return prefixes;
  }

  const std::string path =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / ("cjs-" + random_hex(12));
  const ClusterConfig cluster{.name = "far", .login = {.ssh = "far"}};
};

Statement only_statement(const std::string& script) { return statements_of({.script = script, .workdir = "/w"}).at(2); }

}  // namespace

TEST_CASE("An environment is found however the script reaches it") {
  const SoftwareHome home;
  const Words venv{"work/.venv"};
  const Words sci{"miniconda3/envs/sci"};
  CHECK(home.used_by("cd $PBS_O_WORKDIR\n. .venv/bin/activate") == venv);
  CHECK(home.used_by("mpirun -n 4 .venv/bin/python x.py") == venv);
  CHECK(home.used_by("V=$PBS_O_WORKDIR/.venv\nPATH=$V/bin:$PATH python x.py") == venv);
  CHECK(home.used_by("n=$(~/envs/other/bin/python count.py)") == Words{"envs/other"});
  CHECK(home.used_by("srun python x.py", "work/.venv") == venv);
  CHECK(home.used_by("./solver", "work/.venv") == venv);
  CHECK(home.used_by("conda activate sci") == sci);
  CHECK(home.used_by("srun mamba run --no-capture-output -n sci python x.py") == sci);
  CHECK(home.used_by("source ~/miniconda3/bin/activate sci; python x.py") == sci);
  CHECK(home.used_by("source ~/miniconda3/bin/activate; conda activate sci; python x.py", "miniconda3") == sci);
  CHECK(home.used_by("source ~/miniconda3/bin/activate; python x.py") == Words{"miniconda3"});
  home.write("work/Makefile", "all:\n\t.venv/bin/python x.py\n");
  home.write("work/run.sh", "source .venv/bin/activate\r\n./run.sh\r\n");
  CHECK(home.used_by("make") == venv);
  CHECK(home.used_by("bash run.sh") == venv);
}

TEST_CASE("A job that uses no environment has none") {
  const SoftwareHome home;
  CHECK(home.job("python x.py\n# source .venv/bin/activate\necho .venv/bin/python").software.empty());
  CHECK(home.job("#!/bin/bash\nhostname; echo python", "work/.venv").software.empty());
  CHECK(home.job("./solver", "miniconda3").software.empty());
  CHECK(home.job("apptainer exec x.sif python x.py", "work/.venv").software.empty());
  CHECK(home.job("conda activate only-there").software.empty());
  CHECK(home.job("conda activate sci; conda install numpy").software.empty());
  home.write("work/requirements.txt", "numpy\n");
  CHECK(home.job("module load python/3.9\npython -m venv v; . v/bin/activate; pip install -r requirements.txt")
            .software.empty());
}

TEST_CASE("What an environment brings is no need, and the script keeps its lines") {
  const SoftwareHome home;
  const JobSpec job = home.job("source ~/miniconda3/etc/profile.d/conda.sh\nsource \\\n activate sci\npython x.py\n");
  CHECK(provided_by_software(job, {"python", "conda", "gmx", "~/miniconda3/etc/profile.d/conda.sh", "~/data"}) ==
        Words{"python", "conda", "~/miniconda3/etc/profile.d/conda.sh"});
  const Words lines = split(script_with_software(home.cluster, job), '\n');
  CHECK(lines.at(3) == "python x.py");
  CHECK_FALSE(contains(lines[0], "miniconda3"));
  CHECK(script_with_software({}, job) == job.script);
}

TEST_CASE("A job that a job submits gets no environment that its parent could not reach") {
  const SoftwareHome home;
  JobSpec child = home.job("~/envs/other/bin/python");
  const std::string parents = child.software;
  child.reach.emplace();
  find_software({.clusters = {home.cluster}}, child);
  CHECK(child.software.empty());
  find_software({.clusters = {home.cluster}}, child, parents);
  CHECK_FALSE(child.software.empty());
}

TEST_CASE("An environment's key follows its packages' files, and not where it is") {
  const SoftwareHome home;
  for (const std::string venv : {"work/.venv", "envs/other"}) {
    const std::string site = venv + "/lib/python3.12/site-packages/";
    home.write(site + "a.py", "1");
    home.write(site + "a-1.dist-info/METADATA", "Name: a\r\nVersion: 1\r\n");
    home.write(site + "a-1.dist-info/WHEEL", "Tag: py2-none-any\nTag: py3-none-any\n");
    home.write(site + "a-1.dist-info/RECORD", "a.py,sha256=x,1\r\n../../../bin/a,sha256=" + venv + ",9\r\n");
  }
  const Environment first = describe_environment(home.path + "/work/.venv");
  REQUIRE(first.python_packages.size() == 1);
  CHECK(wheel_name(first.python_packages[0]) == "a-1-py2.py3-none-any.whl");
  CHECK(key_of(first) == key_of(describe_environment(home.path + "/envs/other")));
  std::filesystem::last_write_time(first.prefix + "/lib/python3.12/site-packages/a.py",
                                   std::filesystem::file_time_type::clock::now() + std::chrono::hours(1));
  CHECK(key_of(first) != key_of(describe_environment(first.prefix)));
  home.write("work/.venv/pyvenv.cfg", "version = 3.12.1\r\nInclude-System-Site-Packages = True\r\n");
  CHECK_THAT(describe_environment(first.prefix).problem, Catch::Contains("--system-site-packages"));
}

TEST_CASE("conda's settings say where its environments are") {
  const SoftwareHome home;
  home.write("big disk/far/conda-meta/history", "");
  const std::string condarc = GENERATE("envs_dirs:\n  - /none\n  - ~/big disk  # more room\npkgs_dirs:\n  - x\n",
                                       "\xef\xbb\xbf"
                                       "envs_dirs:\r\n\r\n- \"$HOME/big disk\"\r\n",
                                       "envs_dirs: [/none, '~/big disk']");
  home.write(".condarc", condarc);
  CHECK(conda_prefix_named("far", {}, home.job("")) == home.path + "/big disk/far");
}

TEST_CASE("Wheels fit by processor and glibc") {
  const PythonPackage numpy{.tags = {"cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64"}};
  CHECK(fits(numpy, {"x86_64", 27}));
  CHECK_FALSE(fits(numpy, {"x86_64", 17}));
  CHECK_FALSE(fits(numpy, {"aarch64", 34}));
  CHECK(fits({.tags = {"cp38-abi3-manylinux2014_x86_64"}}, {"x86_64", 17}));
  CHECK_FALSE(fits({.tags = {"cp38-abi3-manylinux2014_x86_64"}}, {"x86_64", 0}));
  CHECK(fits({.tags = {"py3-none-any"}}, {"ppc64le", 0}));
  CHECK(uv_platform({"aarch64", 29}) == "aarch64-manylinux_2_28");
  const Environment own{.python_packages = {{"mine", "1", "", {"cp312-cp312-linux_x86_64"}, "digest", false}}};
  CHECK(obstacle_to(own, {"x86_64", 28}).empty());
  CHECK(obstacle_to(own, {"aarch64", 28}) ==
        "mine 1 came from no index, and was not built for aarch64 with glibc 2.28");
}

TEST_CASE("Commands of pip and uv are read as they would read them") {
  const auto install =
      install_command(only_statement("python3 -m pip install --user -qq -r $PBS_O_WORKDIR/r.txt 'a>1'"));
  REQUIRE(install);
  CHECK(install->is_known);
  CHECK(install->arguments == Words{"-r", "/w/r.txt", "a>1"});
  CHECK_FALSE(install_command(only_statement("pip install $WHAT"))->is_known);
  CHECK_FALSE(install_command(only_statement("pip install --target lib a"))->is_known);
  const auto run = uv_command(only_statement("time uv run --extra=gpu --project ../p --with a x.py --extra no"));
  REQUIRE(run);
  CHECK(run->options == Words{"--extra", "gpu"});
  CHECK(run->extras == Words{"a"});
  CHECK(run->directory == "/p");
}

TEST_CASE("Credentials are taken out of addresses and complaints") {
  CHECK(without_credentials("https://me:p@ss@host/t/tk-1/chan/noarch/a.conda?sig=1") ==
        "https://host/chan/noarch/a.conda");
  CHECK(complaint_in("Resolving\nerror: no\n  Caused by: https://me:pw@host/x\n") == "no Caused by: https://host/x");
}

TEST_CASE("No script or record upsets the readers, and edits keep the number of lines") {
  const SoftwareHome home;
  const Words pieces{"conda ",
                     "activate ",
                     "sci ",
                     "source ",
                     ". ",
                     "~/miniconda3/bin/activate ",
                     ".venv/bin/python ",
                     "\n",
                     "\\\n",
                     "; ",
                     "&& ",
                     "run ",
                     "-n ",
                     "$X",
                     "\"",
                     "'",
                     "$(",
                     ")",
                     "eval ",
                     "~/.bashrc ",
                     ",",
                     "/",
                     "#!",
                     "uv ",
                     "venv "};
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string text;
    for (auto count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    INFO(text);
    const JobSpec job = home.job(text);
    CHECK(std::ranges::count(script_with_software(home.cluster, job), '\n') == std::ranges::count(text, '\n'));
    CHECK(parse_record(text).size() <= split(text, '\n').size());
    CHECK(split(importing_from_copy("a.pth", text), '\n').size() == split(text, '\n').size());
    CHECK(importing_from_copy("a.py", text).size() >= text.size());
  }
}

}  // namespace cjs
