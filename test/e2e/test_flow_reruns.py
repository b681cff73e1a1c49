"""Flows on the second run: what runs again, what becomes of outputs, and that both are the same everywhere."""

import json
import os

import pytest
import yaml
from clusters import wait_until


class Project:
    def __init__(self, cjs):
        self.cjs = cjs

    def describe(self, *steps, **settings):
        self.cjs.write("flow.yaml", yaml.safe_dump({"steps": list(steps)} | settings))

    def flow(self, *words, check=True):
        return self.cjs.run("cjs", "flow", *words, check=check)

    def run(self, *words, check=True):
        """Returns the names of the steps that ran."""
        before = self.cjs.jobs()
        self.done = self.flow(*(words or ("run", "flow.yaml")), "--wait", check=check)
        return sorted(job["flow_step"] for name, job in self.cjs.jobs().items() if name not in before)

    def due(self, *options):
        return [" ".join(line.split()) for line in self.flow("run", "flow.yaml", "-n", *options).stdout.splitlines()]

    def read(self, name):
        return (self.cjs.work / name).read_text()

    def names(self, directory="."):
        return sorted(os.listdir(self.cjs.work / directory))


def step(name, run, inputs=(), outputs=(), **more):
    return {"name": name, "run": run, "in": list(inputs), "out": list(outputs)} | more


@pytest.fixture
def here(cjs):
    return Project(cjs)


# In the last two, some clusters use the directory in place and some get a copy.
@pytest.fixture(
    params=["here", "cluster", *(pytest.param(place, marks=pytest.mark.slow) for place in ("mixed-here", "mixed-far"))]
)
def anywhere(request, cjs):
    project = Project(cjs)
    if request.param != "here":
        (host,) = request.getfixturevalue("borrow")("host", ["host1"])
        cjs.configure(host)
    if "mixed" in request.param:
        cjs.configure(host, {"pc": {"kind": "host"}})
        queue, describe = {"queue": "@pc" if request.param == "mixed-here" else "@host1"}, project.describe
        project.describe = lambda *steps, **settings: describe(*(each | queue for each in steps), **settings)
    return project


def test_only_what_has_changed_runs_again(cjs, anywhere):
    cjs.write("words", "b\na\n")
    order = step("order", "sort words >sorted", ["words"], ["sorted"])
    anywhere.describe(order, step("first", "head -1 sorted >first", ["sorted"], ["first"]))
    assert anywhere.run() == ["first", "order"]
    assert anywhere.names() == ["first", "flow-logs", "flow.yaml", "words"]
    cjs.write("words", "b\na\n")
    assert anywhere.run() == [] and "up to date" in anywhere.done.stderr

    times = (cjs.work / "words").stat()
    os.utime(cjs.write("words", "a\nb\n"), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert anywhere.due() == ["order runs words has changed", "first may run if order makes a different sorted"]
    assert anywhere.run() == ["order"]

    anywhere.describe(order, step("first", "tail -1 sorted >first", ["sorted"], ["first"]))
    assert anywhere.due() == [
        "order runs first needs sorted, which was cleared away or lost",
        "first runs its script has changed",
    ]
    assert anywhere.run("resume", "1") == ["first", "order"] and anywhere.read("first") == "b\n"


@pytest.mark.slow
def test_options_values_programs_outputs_and_force_each_make_a_step_run(cjs, here):
    def expect(cause, *options):
        assert here.due(*options) == [f"a runs {cause}"]
        assert here.run("run", "flow.yaml", *options) == ["a"] and here.due() == []

    cjs.write("tool.sh", 'echo "$word"')
    entry = step("a", "sh tool.sh >result", [], ["result"], values={"word": "it's $(here)"})
    here.describe(entry)
    expect("it has not succeeded before")
    assert here.read("result") == "it's $(here)\n"
    here.describe(entry := entry | {"options": "-l walltime=60"})
    expect("its options have changed")
    here.describe(entry | {"values": {"word": "two"}})
    expect("its values have changed")
    cjs.write("tool.sh", 'echo "$word$word"')
    expect("tool.sh has changed")
    cjs.write("result", "mine")
    expect("result is not as it was made")
    assert here.read("result") == "twotwo\n"
    cjs.run("cjs", "undo", "5")
    assert here.read("result.before.5.mars") == "mine"
    (cjs.work / "result").unlink()
    expect("result is missing")
    expect("it is forced", "--force-step", "a")
    assert here.due("--force") == ["a runs it is forced"]
    assert "the nearest is a" in here.flow("run", "flow.yaml", "--force-step", "b", check=False).stderr


def test_outputs_are_replaced_whole_and_outlast_a_failure(cjs, anywhere, shared):
    script = "mkdir d; for n in $(cat list); do echo $n >d/$n; echo $n >>rows; done; ln -s rows link\n"
    hold = f"if grep -q bad list; then {shared.record_start()}{shared.await_release()}exit 3; fi"
    anywhere.describe(
        step("make", script + hold, ["list"], ["d", "rows", "link"]),
        step("read", "ls d >deep/er/seen", ["d"], ["deep/er/seen"]),
        keep="d",
    )
    cjs.write("list", "1 2")
    anywhere.run()
    cjs.write("list", "3")
    anywhere.run()

    def results():
        return anywhere.names("d"), *map(anywhere.read, ["rows", "link", "deep/er/seen"])

    assert results() == (["3"], "3\n", "3\n", "3\n")
    cjs.write("list", "bad")
    anywhere.flow("run", "flow.yaml")
    wait_until(shared.starts)
    assert results() == (["3"], "3\n", "3\n", "3\n")
    assert "flow 3 is still running" in anywhere.flow("run", "flow.yaml", check=False).stderr
    shared.release()
    assert "status 3; see flow-logs/make.log" in anywhere.flow("status", "3", "--wait", check=False).stderr
    assert results() == (["3"], "3\n", "3\n", "3\n")
    cjs.write("list", "3")
    assert anywhere.run() == []
    wait_until(lambda: not [name for name in anywhere.names() if name.startswith(".")], anywhere.names)


def test_scatter_and_gather_follow_the_files_that_there_are(cjs, anywhere):
    for name, text in {"a": "x", "b c": "x y", "$(d)*": "x y z"}.items():
        cjs.write(f"texts/{name}.txt", text)
    anywhere.describe(
        step("total", "cat counts/* | sort | xargs >total; echo summed >&2", ["counts"], ["total"]),
        step("count", 'wc -w <"$IN" >"$OUT"', [], ["counts/{name}"], each="texts/{name}.txt"),
    )
    assert anywhere.run() == ["count.$(d)*", "count.a", "count.b c", "total"]
    assert anywhere.read("total") == "1 2 3\n" and anywhere.read("flow-logs/total.log") == "summed\n"
    (cjs.work / "texts/a.txt").unlink()
    cjs.write("texts/e.txt", "w x y z")
    assert anywhere.run() == ["count.e", "total"]
    assert anywhere.read("total") == "2 3 4\n"
    assert anywhere.run() == []


@pytest.mark.slow
@pytest.mark.parametrize("script", ["ln -s nowhere result", "true", "missing-program | gzip >result"])
def test_a_step_that_makes_no_proper_output_fails(cjs, anywhere, script):
    cjs.write("result", "from before")
    anywhere.describe(step("a", script, [], ["result"]))
    anywhere.run(check=False)
    assert anywhere.done.returncode == 1 and anywhere.read("result") == "from before"


@pytest.mark.slow
def test_an_intermediate_may_be_a_link(cjs, anywhere):
    make = "mkdir real; echo x >real/x; ln -s real/x file; ln -s real folder"
    anywhere.describe(
        step("a", make, [], ["file", "folder"]), step("b", "cat file folder/x >both", ["file", "folder"], ["both"])
    )
    anywhere.run()
    assert anywhere.read("both") == "x\nx\n"


def test_a_step_finds_and_leaves_the_directory_as_any_job_does(cjs, anywhere):
    for name in ("in.txt", "data/sub/x", "assets/y", "old", "notes", "../beside"):
        cjs.write(name, f"{name}\n")
    script = f"""gzip -k in.txt
        (find data assets -type f; cat ../beside) >{cjs.work}/found
        (cd assets && echo up >../up)
        echo more >>notes; mv old new; mkdir side; echo z >side/z"""
    anywhere.describe(step("a", script, ["in.txt", "data"], ["in.txt.gz", "found", "up"]))
    anywhere.run()
    assert anywhere.read("found") == "data/sub/x\nassets/y\n../beside\n"
    assert list(map(anywhere.read, ["notes", "new", "side/z", "up"])) == ["notes\nmore\n", "old\n", "z\n", "up\n"]
    assert "old" not in anywhere.names() and anywhere.due() == []


def test_links_in_a_directory_keep_their_text(cjs, anywhere):
    for directory in ("input", "named"):
        cjs.write(f"{directory}/v2", "two\n")
        (cjs.work / directory / "latest").symlink_to("v2")
    anywhere.describe(step("a", "(readlink input/latest named/latest; cat input/latest) >a", ["input"], ["a"]))
    anywhere.run()
    assert anywhere.read("a") == "v2\nv2\ntwo\n"
    assert anywhere.names("input") == anywhere.names("named") == ["latest", "v2"] and anywhere.due() == []


def test_a_program_that_a_steps_own_value_names_counts_as_its_input(cjs, here):
    for model in ("a", "b"):
        cjs.write(f"models/{model}.sh", "echo 1")
    here.describe(step("fit", 'sh "models/$model.sh" >"$OUT"', [], ["{model}"], each={"model": ["a", "b"]}))
    here.run()
    cjs.write("models/b.sh", "echo 2")
    assert here.run() == ["fit.b"] and here.read("b") == "2\n"


def test_pythons_cache_in_an_input_directory_makes_no_step_run(cjs, anywhere):
    cjs.write("lib/k.py", "K = 1\n")
    run = "/usr/bin/python3 -E -c 'import sys; sys.path[0] = \"lib\"; import k; print(k.K)' >$OUT"
    anywhere.describe(*(step(name, run, ["lib"], [name]) for name in "ab"))
    assert anywhere.run() == ["a", "b"] and "__pycache__" in anywhere.names("lib")
    assert anywhere.run() == []
    cjs.write("lib/k.py", "K = 22\n")
    assert anywhere.run() == ["a", "b"] and anywhere.read("a") == "22\n"


@pytest.mark.parametrize("edited", ["data", "tool.sh"])
def test_an_edit_while_a_flow_runs_leaves_no_old_result_beside_a_new_one(cjs, anywhere, shared, edited):
    cjs.write("data", "old\n")
    cjs.write("tool.sh", "echo old\n")
    read = "{ cat data; sh tool.sh; } >$OUT"
    anywhere.describe(
        step("first", read, ["data"], ["a"]),
        step("other", "touch x", [], ["x"]),
        step("pause", f"{shared.record_start()}{shared.await_release()}touch m", ["a"], ["m"]),
        step("last", read, ["data", "m"], ["b"]),
        keep=["a"],
    )
    anywhere.flow("run", "flow.yaml")
    wait_until(shared.starts)
    cjs.write(edited, "echo new\n")
    shared.release()
    anywhere.flow("status", "1", "--wait")
    assert anywhere.read("a") == anywhere.read("b") and "new" in anywhere.read("a")
    assert sorted(job["flow_step"] for job in cjs.jobs().values()) == [
        "first",
        "first",
        "last",
        "other",
        "pause",
        "pause",
    ]
    assert anywhere.run() == []


def test_steps_that_keep_changing_their_common_input_fail_the_flow(cjs, here):
    cjs.write("data/x", "")
    run = "echo $CJS_JOBID >data/$OUT.log; touch $OUT"
    here.describe(step("a", run, ["data"], ["a"]), step("b", run, ["data", "a"], ["b"]))
    assert here.run(check=False) == ["a", "a", "b", "b"]
    assert here.done.returncode == 1 and "step a: data keeps changing" in here.done.stderr


@pytest.mark.slow
def test_an_intermediate_that_comes_out_differently_has_all_its_readers_run_again(cjs, here):
    def describe(last):
        draw = step("draw", "echo $RANDOM$RANDOM$RANDOM >n", [], ["n"])
        here.describe(draw, step("left", "cp n l", ["n"], ["l"]), step("right", last, ["n"], ["r"]))

    describe("cp n r")
    here.run()
    describe("cat n >r")
    assert here.run() == ["draw", "left", "right"] and here.read("l") == here.read("r")


@pytest.mark.slow
def test_resume_has_a_running_flow_take_up_a_change(cjs, here, shared):
    wait = shared.record_start() + shared.await_release()
    here.describe(*(step(name, f"{wait}cp {name}.in {name}", [f"{name}.in"], [name]) for name in "ab"))
    for name in "ab":
        cjs.write(f"{name}.in", "old")
    here.flow("run", "flow.yaml")
    wait_until(lambda: len(cjs.jobs()) == 2 and shared.starts())
    cjs.write("b.in", "new")
    here.flow("resume", "1")
    shared.release()
    here.flow("status", "1", "--wait")
    assert (here.read("a"), here.read("b"), len(cjs.jobs())) == ("old", "new", 3)


@pytest.mark.slow
def test_files_on_a_cluster_go_by_content_and_are_replaced_whole(cjs, borrow):
    (host,) = borrow("host", ["host1"])
    cjs.configure(host)
    project, far = Project(cjs), f"host1:{host.home}"
    host.run("echo 1 2 >list; mkdir d; echo mine >d/mine")
    project.describe(
        step("read", "ls all >seen", [f"{far}/all"], ["seen"]),
        step(
            "make",
            "mkdir d; touch x; cd d; touch $(cat ../list); [ ! -e bad ]",
            [f"{far}/list"],
            [f"{far}/d", f"{far}/all/x"],
        ),
    )
    assert project.run() == ["make", "read"] and project.read("seen") == "x\n"
    assert host.run("cat d.before.1/mine; touch list") == "mine\n"
    assert project.run() == []
    host.run("echo 3 >list")
    assert project.run() == ["make"] and host.run("ls d") == "3\n"
    host.run("echo bad >list")
    assert project.run(check=False) == ["make"] and host.run("ls d") == "3\n"
    wait_until(lambda: not host.find(host.home, "-maxdepth 2 -name '.cjs-part*'"))


@pytest.mark.slow
def test_a_directory_has_one_digest_here_and_on_a_cluster(cjs, borrow):
    (host,) = borrow("host", ["host1"])
    script = "mkdir -p d/empty 'd/a b'; echo x >'d/a b/.é'; ln -s 'a b' d/link; ln -s nowhere d/loose; echo y >f"
    script += "; mkdir d/__pycache__; echo $CJS_JOBID >d/__pycache__/k.pyc"
    project = Project(cjs)
    project.describe(step("make", script, [], ["d", "f"]), step("read", "ls d >seen", ["d", "f"], ["seen"]))
    project.run()
    cjs.configure(host)
    assert project.run("run", "flow.yaml", "--force-step", "make") == ["make"]
    assert json.loads(project.flow("status", "2", "--json").stdout)["steps"][0]["cluster"] == "host1"
