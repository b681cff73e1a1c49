"""cjs flow, and the routes between clusters."""

import json
import shutil
import subprocess

import pytest
import yaml
from clusters import wait_until
from clusters.lab import PROGRAMS, REPOSITORY

MAKE = "head -c 2000000 /dev/urandom >field.dat; cksum <field.dat >made"
READ = "cksum <field.dat >read"


@pytest.fixture
def hosts(cjs, borrow):
    hosts = borrow("host", ["host1", "host2"])
    cjs.configure(*hosts)
    return hosts


def step(cjs, name, script, inputs=(), outputs=(), on=None, **more):
    cjs.write(f"{name}.sh", f'cd "$PBS_O_WORKDIR" || exit\n{script}\n')
    entry = {"name": name, "script": f"{name}.sh", "in": list(inputs), "out": list(outputs)} | more
    return entry | ({"queue": f"@{on.name}"} if on else {})


def start(cjs, *steps, wait=False, check=True, **settings):
    cjs.write("flow.yaml", yaml.safe_dump({"steps": list(steps)} | settings))
    return cjs.run("cjs", "flow", "run", "flow.yaml", *(["--wait"] if wait else []), check=check)


def status(cjs):
    return json.loads(cjs.run("cjs", "flow", "status", "1", "--json").stdout)


def await_states(cjs, *states):
    wait_until(lambda: tuple(step["state"] for step in status(cjs)["steps"]) == states, lambda: str(status(cjs)))


def intermediates(host):
    return host.find(host.spool, "-type f -path '*/flows/*'")


def assert_read_as_made(cjs):
    assert (cjs.work / "read").read_text() == (cjs.work / "made").read_text() != ""


def pair(cjs, maker, reader, before_reading=""):
    return (
        step(cjs, "simulate", MAKE, [], ["field.dat", "made"], maker),
        step(cjs, "render", before_reading + READ, ["field.dat"], ["read"], reader),
    )


@pytest.mark.parametrize("route", ["already on", "shared file system", "pushed", "pulled", "streamed"])
def test_the_best_route_is_taken_and_reported(cjs, hosts, shared, route):
    source, target = hosts
    if route == "shared file system":
        cjs.configure(*(host.entry(filesystems={"lustre": str(shared.path)}) for host in hosts))
    if route in ("shared file system", "pushed"):
        source.allow_login_to(target)
    if route in ("pushed", "pulled"):
        target.allow_login_to(source)
    done = start(cjs, *pair(cjs, source, None if route == "already on" else target), wait=True)
    assert done.stdout == "1\n" and route in done.stderr
    assert_read_as_made(cjs)
    assert not (cjs.work / "field.dat").exists()
    crossed = sum(cluster["bytes_received"] for cluster in cjs.status()["clusters"].values())
    assert (crossed > 2_000_000) == (route == "streamed")
    wait_until(lambda: not intermediates(source) + intermediates(target), "the intermediates to go")
    assert not list(shared.path.glob(".cjs*"))


def test_fan_out_and_in_across_a_restart(cjs, hosts, shared):
    hosts[1].run("echo far >far")
    cjs.write("seed", "seed\n")
    start(
        cjs,
        step(cjs, "join", "cat left/file right >all", ["left", "right"], ["all"]),
        step(cjs, "left", shared.await_release() + "mkdir left; cp a left/file", ["a"], ["left"], hosts[0]),
        step(cjs, "right", "cat a far >right", ["a", f"host2:{hosts[1].home}/far"], ["right"], hosts[1]),
        step(cjs, "first", shared.record_start() + "cp seed a", ["seed"], ["a"]),
        keep=["right"],
    )
    await_states(cjs, "done", "running", "done", "waiting")
    cjs.kill_core()
    shared.release()
    cjs.run("cjs", "flow", "status", "1", "--wait")
    assert (cjs.work / "all").read_text() == "seed\nseed\nfar\n"
    assert [name for name in ("a", "left", "right", "far") if (cjs.work / name).exists()] == ["right"]
    assert len(shared.starts()) == 1 and len(cjs.jobs()) == 4
    assert '"file right" -> "join"' in cjs.run("cjs", "flow", "graph", "1").stdout


def test_a_flow_runs_on_this_machine_alone(cjs):
    start(cjs, *pair(cjs, None, None), wait=True)
    assert_read_as_made(cjs)
    assert not (cjs.work / "field.dat").exists()


def test_an_input_that_nothing_provides_is_refused_before_anything_runs(cjs, hosts):
    for name in ("absent", "host2:/absent", "nowhere:/x"):
        refused = start(cjs, step(cjs, "fine", "true"), step(cjs, "needy", "true", [name]), check=False)
        assert refused.returncode == 1
        assert "flow.yaml:" in refused.stderr and "step needy" in refused.stderr and name in refused.stderr
    assert not cjs.jobs()


def test_resume_reruns_what_failed_and_what_was_lost(cjs, hosts, shared):
    simulate, _ = pair(cjs, hosts[0], None)
    cjs.write("read", "from an earlier run")
    failed = start(cjs, simulate, step(cjs, "render", "true", ["field.dat"], ["read"]), wait=True, check=False)
    assert failed.returncode == 1 and "step render: the script did not make read" in failed.stderr
    assert len(intermediates(hosts[0])) == 1

    step(cjs, "render", "exit 7")
    assert "status 7" in cjs.run("cjs", "flow", "resume", "1", "--wait", check=False).stderr
    assert len(cjs.jobs()) == 3

    step(cjs, "render", READ)
    assert hosts[0].find(hosts[0].spool, "-name field.dat -delete")
    cjs.run("cjs", "flow", "resume", "1", "--wait")
    assert len(cjs.jobs()) == 5
    assert_read_as_made(cjs)


def held_pair(cjs, hosts, **settings):
    """Returns the second step's job, which is on hold."""
    simulate, render = pair(cjs, None, hosts[1])
    start(cjs, simulate | {"queue": "@host1"}, render | {"options": "-h"}, **settings)
    await_states(cjs, "done", "queued")
    return wait_until(lambda: status(cjs)["steps"][1]["job"], "the second job")


def test_a_replica_outlives_a_cluster(cjs, hosts):
    job = held_pair(cjs, hosts, replicas=2)
    hosts[0].stop_sshd()
    cjs.run("qrls", job)
    cjs.run("cjs", "flow", "status", "1", "--wait")
    assert_read_as_made(cjs)


def test_the_loss_of_the_only_copy_is_told(cjs, hosts):
    job = held_pair(cjs, hosts)
    assert hosts[0].find(hosts[0].spool, "-name field.dat -delete")
    cjs.run("qrls", job)
    assert "field.dat is lost" in cjs.run("cjs", "flow", "status", "1", "--wait", check=False).stderr


def test_a_cluster_that_is_missing_from_the_configuration_is_waited_for(cjs, hosts):
    job = held_pair(cjs, hosts)
    cjs.run("cjs", "stop")
    cjs.configure(hosts[1])
    cjs.run("qrls", job)
    wait_until(lambda: f"waiting for {hosts[0].name}" in cjs.run("qstat", "-f", job).stdout.replace("\n\t", ""))
    cjs.configure(*hosts)
    cjs.run("cjs", "flow", "status", "1", "--wait")
    assert_read_as_made(cjs)


def test_resume_goes_round_a_cluster_that_is_gone(cjs, hosts):
    job = held_pair(cjs, hosts)
    hosts[0].stop_sshd()
    cjs.run("qrls", job)
    wait_until(lambda: "only on host1" in status(cjs)["steps"][1]["reason"], lambda: str(status(cjs)))
    cjs.write("flow.yaml", yaml.safe_dump({"steps": list(pair(cjs, None, None))}))
    cjs.run("cjs", "flow", "resume", "1", "--wait")
    assert_read_as_made(cjs)


def test_cancel_deletes_jobs_and_keeps_intermediates_until_they_are_discarded(cjs, hosts):
    job = held_pair(cjs, hosts)
    cjs.run("cjs", "flow", "cancel", "1")
    cjs.wait(job)
    wait_until(lambda: status(cjs)["state"] == "cancelled", "the flow to end")
    assert intermediates(hosts[0])
    cjs.run("cjs", "flow", "cancel", "1", "--discard")
    wait_until(lambda: not intermediates(hosts[0]), "the intermediates to go")


@pytest.mark.slow
def test_a_step_is_raced_elsewhere_when_its_input_s_cluster_stays_busy(cjs, clusters):
    cjs.configure(*clusters[:2])
    simulate, render = pair(cjs, clusters[0], None)
    start(cjs, simulate, render | {"options": "-h"})
    await_states(cjs, "done", "queued")
    clusters[0].occupy()
    cjs.run("qrls", wait_until(lambda: status(cjs)["steps"][1]["job"], "the second job"))
    clusters[0].wait_queue(1)
    cjs.run("cjs", "flow", "status", "1", "--wait")
    assert status(cjs)["steps"][1]["cluster"] == clusters[1].name


@pytest.mark.skipif(not (PROGRAMS.parent / "CMakeCache.txt").exists(), reason="test/packages does this for a package")
def test_the_example_builds_against_the_installed_library(cjs, hosts):
    prefix = cjs.root / "prefix"
    subprocess.run(["cmake", "--install", PROGRAMS.parent, "--prefix", prefix], check=True, capture_output=True)
    shutil.copytree(prefix / "share/cjs/examples/sequence", cjs.work, dirs_exist_ok=True)
    build = cjs.root / "build"
    sanitizers = (PROGRAMS.parent / "CMakeCache.txt").read_text().split("CJS_SANITIZE:STRING=")[1].splitlines()[0]
    flags = f"-fsanitize={sanitizers}" if sanitizers else ""  # a sanitized library needs a sanitized program
    cjs.run("cmake", "-S", ".", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={flags}")
    cjs.run("cmake", "--build", build)
    assert str(REPOSITORY) not in cjs.run("ldd", build / "sequence").stdout
    assert "summarise: done" in cjs.run(build / "sequence", env={"PATH": "/usr/bin:/bin"}).stdout
    assert (cjs.work / "summary.txt").read_text() == "100000 values, mean 50000.5\n"


LIBRARY_USER = r"""
#include <cjs/sequence.hpp>
#include <iostream>

int main(int, char** words) {
  cjs::Sequence sequence = cjs::Sequence::begin().value("base", words[1]);
  sequence.submit({.name = "add", .out = {"sum.{n}"}, .run = "echo $((base + n)) >$OUT", .each = {{"n", {"1", "2"}}}});
  sequence.submit({.name = "join", .in = {"sum.*"}, .out = {"all"}, .run = "echo $word $(cat $IN) >all",
                   .values = {{"word", "sums"}}});
  std::cout << sequence.dry_run().size() << " " << sequence.end().wait().state;
}
"""


@pytest.mark.slow
@pytest.mark.skipif(not (PROGRAMS.parent / "CMakeCache.txt").exists(), reason="needs the build's library")
def test_a_program_gives_steps_values(cjs):
    (library,) = PROGRAMS.parent.rglob("libcjs.so")
    cjs.write("user.cpp", LIBRARY_USER)
    cjs.run("c++", "-std=c++20", f"-I{REPOSITORY}/include", "user.cpp", library, f"-Wl,-rpath,{library.parent}")
    cjs.status()
    assert [cjs.run("./a.out", base).stdout for base in (10, 10, 20)] == ["3 succeeded", "0 succeeded", "3 succeeded"]
    assert (cjs.work / "all").read_text() == "sums 21 22\n"
