"""A job's Python and conda environments, with the real uv and micromamba, and packages that need no index."""

import os
import platform
import shutil
import subprocess

import pytest
from clusters import wait_until
from clusters.packages import make_channel, make_project, make_wheel

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
slow = pytest.mark.slow
HERE = 'cd "$PBS_O_WORKDIR"\n'
SHOW = "import alpha; print(alpha.VERSION)"
MACHINE = platform.machine()


@pytest.fixture
def wheels(cjs):
    """All the index there is."""
    tools = cjs.root / "tools"
    tools.mkdir()
    for tool in filter(None, map(shutil.which, ("uv", "micromamba"))):
        (tools / os.path.basename(tool)).symlink_to(tool)
    wheels = cjs.root / "wheels"
    make_wheel(wheels, "alpha", "1.0")
    make_wheel(wheels, "alpha", "2.0")
    make_wheel(wheels, "beta", "1.0")
    settings = cjs.home / ".config/uv/uv.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(f'no-index = true\noffline = true\nfind-links = ["{wheels}"]\n')
    cjs.env["PATH"] += f":{tools}"
    return wheels


@pytest.fixture
def old(cjs, make_cluster):
    """Its getconf is a test double."""
    old = make_cluster(files={"/usr/bin/getconf": "#!/bin/sh\necho glibc 2.17\n"})
    (old.root / "_usr_bin_getconf").chmod(0o755)
    cjs.configure(old)


def make_venv(cjs, path, *packages):
    cjs.run("uv", "venv", "-q", "--python", "/usr/bin/python3", path)
    install(cjs, path, *packages)
    return cjs.work / path


def install(cjs, path, *packages):
    cjs.run("uv", "pip", "install", "-q", "--python", f"{path}/bin/python", *packages)


def make_conda(cjs, name, version="1.0"):
    channel = make_channel(cjs.root / f"channel{version}", "greet", version)
    root = cjs.home / "miniforge3"
    cjs.run("micromamba", "create", "-qy", "-r", root, "-n", name, "--override-channels", "-c", channel, "greet")
    return root / "envs" / name


def run(cjs, script, *options, **how):
    job = cjs.submit(script, *options, **how)
    ended = cjs.wait(job)
    assert ended.get("Exit_status") == 0, (ended, cjs.output(job, "e"))
    assert cjs.output(job, "e") == ""
    return cjs.output(job)


def refusal(cjs, script):
    """Why the only cluster is left out, whether that is said at the prompt or later."""
    done = cjs.run("qsub", input=script, check=False)
    if done.returncode:
        return done.stderr
    ended = cjs.wait(done.stdout.strip())
    assert "Exit_status" not in ended or ended["Exit_status"] < 0
    return ended["comment"]


def builds(cluster):
    """Each built environment, with its identity."""
    return cluster.run("find .cjs/*/cache/e-* -maxdepth 1 -name whole -exec stat -c '%n %i %y' {} +", check=False)


def explain(cjs, script, *options, **how):
    cjs.write("explained.sh", script)
    return cjs.run("cjs", "explain", *options, "explained.sh", check=False, **how).stdout


def test_an_activated_venv_is_built_once_and_never_sent_as_files(cjs, far, wheels):
    venv = make_venv(cjs, ".venv", "alpha==1.0")
    script = HERE + f"source .venv/bin/activate\npython3 -c '{SHOW}'\nalpha-tool\n"
    assert ".venv: Python 3." in explain(cjs, script) and "1 package; to be built there" in explain(cjs, script)
    assert run(cjs, script) == "1.0\nalpha 1.0\n"
    built = builds(far)
    assert "already built there" in explain(cjs, script)
    assert run(cjs, script + "[ -h .venv ] && ! touch .venv/x 2>/dev/null && rm .venv") == "1.0\nalpha 1.0\n"
    assert builds(far) == built
    assert not venv.is_symlink() and (venv / "bin/activate").exists()
    install(cjs, ".venv", "alpha==2.0")
    assert run(cjs, script) == "2.0\nalpha 2.0\n"


def test_every_way_to_reach_a_venv_leads_to_the_same_build(cjs, far, wheels):
    venv = make_venv(cjs, cjs.home / "envs/sci", "alpha==1.0")
    (cjs.work / "link").symlink_to(venv)
    cjs.write("inner.sh", f"#!/bin/sh\n. link/bin/activate\npython -c '{SHOW}'\n", 0o755)
    cjs.write("sim.py", f"#!/usr/bin/env python3\n{SHOW}\n", 0o755)
    active = {"env": {"PATH": f"{venv}/bin:{cjs.env['PATH']}", "VIRTUAL_ENV": str(venv)}}
    jobs = [
        cjs.submit(f"source ~/envs/sci/bin/activate; python -c '{SHOW}'"),
        cjs.submit(f"E=$HOME/envs; \"$E/sci/bin/python\" -c '{SHOW}'"),
        cjs.submit(f"export PATH={venv}/bin:$PATH; python -c '{SHOW}'"),
        cjs.submit(f"#!{venv}/bin/python\n{SHOW}"),
        cjs.submit(HERE + f"../envs/sci/bin/python -c '{SHOW}'"),
        cjs.submit(HERE + "./inner.sh"),
        cjs.submit(HERE + "./sim.py", "-V", **active),
        cjs.submit("", "--", venv / "bin/python", "-c", SHOW),
    ]
    assert [cjs.output(job) + cjs.output(job, "e") for job in jobs] == ["1.0\n"] * len(jobs)
    assert len(builds(far).splitlines()) == 1


@slow
def test_an_environment_that_is_not_used_costs_nothing(cjs, far, wheels):
    venv = make_venv(cjs, ".venv", "alpha==1.0")
    active = {"PATH": f"{venv}/bin:{cjs.env['PATH']}", "UV_INDEX_URL": "https://me:secret@index.invalid/simple"}
    assert run(cjs, HERE + 'ls -A; echo "$UV_INDEX_URL"', "-V", env=active) == "\n"
    assert builds(far) == ""


def test_editable_code_is_the_jobs_own_copy(cjs, far, wheels):
    make_project(cjs.home / "library")
    make_venv(cjs, ".venv", "-e", cjs.home / "library")
    script = HERE + ".venv/bin/python -c 'import mine; print(mine.WORD)'"
    assert run(cjs, script) == "first\n"
    built = builds(far)
    (cjs.home / "library/src/mine.py").write_text("WORD = 'and second'\n")
    assert run(cjs, script) == "and second\n"
    assert builds(far) == built


def test_a_uv_project_needs_no_venv_here_and_no_uv_there(cjs, far, wheels):
    make_project(cjs.work, ["alpha==1.0"], '[project.optional-dependencies]\nmore = ["beta"]')
    cjs.write("sim.py", f"{SHOW}\nimport beta, mine; print(mine.WORD)\n")
    assert run(cjs, HERE + "uv sync --extra more\nuv run sim.py\n.venv/bin/alpha-tool") == "1.0\nfirst\nalpha 1.0\n"
    assert not (cjs.work / ".venv").exists()
    cjs.write("runs/sim.py", SHOW)
    assert run(cjs, HERE + "uv run --locked --extra more sim.py", cwd=cjs.work / "runs") == "1.0\n"


def test_a_password_in_a_projects_own_settings_stays_here(cjs, far, wheels):
    make_venv(cjs, cjs.work / ".venv", "alpha==1.0")
    cjs.write("pyproject.toml", '[[tool.uv.index]]\nurl="https://me:secret@index.invalid/simple"\nexplicit = true\n')
    assert run(cjs, HERE + f".venv/bin/python -c '{SHOW}'") == "1.0\n"
    assert far.run("grep -rl me:secret .cjs", check=False) == ""


def test_requirements_are_installed_once_and_their_password_stays_here(cjs, far, wheels):
    cjs.write("requirements.txt", "--extra-index-url https://me:secret@index.invalid/simple\nalpha==1.0\n")
    script = HERE + "python3 -m venv $TMPDIR/v\nsource $TMPDIR/v/bin/activate\npip install -U pip\n"
    script += f"pip install -q \\\n -r requirements.txt\npython -c '{SHOW}'\necho $LINENO"
    assert run(cjs, script) == "1.0\n8\n"
    assert far.run("grep -rl me:secret .cjs", check=False) == ""
    cjs.write("requirements.txt", "alpha==3.0\n")
    assert "line 4: its requirements cannot be installed" in refusal(cjs, script)


@slow
def test_the_clusters_own_environment_of_that_name_is_used_as_it_is(cjs, far, wheels):
    make_venv(cjs, cjs.home / "envs/sci", "alpha==1.0")
    make_venv(cjs, far.home / "envs/sci", "--link-mode=copy", "alpha==2.0")
    script = f"source ~/envs/sci/bin/activate; python -c '{SHOW}'"
    assert f"the cluster's own, {far.home}/envs/sci, is used as it is" in explain(cjs, script)
    assert run(cjs, script) == "2.0\n"
    assert builds(far) == ""


@needs_micromamba
def test_a_conda_environment_runs_where_there_is_no_conda(cjs, far, wheels):
    prefix = make_conda(cjs, "sci")
    (prefix / "conda-meta/state").write_text('{"env_vars": {"SET": "a b"}}')
    show = 'greet; echo "$HOOK $SET"'
    active = {"PATH": f"{prefix}/bin:{cjs.env['PATH']}", "CONDA_PREFIX": str(prefix)}
    jobs = [
        cjs.submit(f"set -eu; source ~/miniforge3/etc/profile.d/conda.sh; conda activate sci; {show}"),
        cjs.submit(f'#!/bin/sh\neval "$(micromamba shell hook -s posix)"\nE=sci\nmicromamba activate $E\n{show}'),
        cjs.submit(f"source ~/.bashrc\nconda activate {prefix} && {show}; conda deactivate; command -v greet"),
        cjs.submit(f"source activate sci\n{show}"),
        cjs.submit(f"source $(conda info --base)/etc/profile.d/conda.sh\nconda run -n sci sh -c '{show}'"),
        cjs.submit(f"#!/bin/tcsh\nsource ~/miniforge3/etc/profile.d/conda.csh\nconda activate sci\n{show}\n"),
        cjs.submit(show, "-V", env=active),
    ]
    assert [cjs.output(job) + cjs.output(job, "e") for job in jobs] == ["greet 1.0 at-home\nran a b\n"] * len(jobs)
    assert len(builds(far).splitlines()) == 1
    assert far.run("ls -A") == ".cjs\n"


def test_an_image_beside_the_directory_crosses_once_and_is_not_copied(cjs, far, wheels):
    (cjs.home / "images").mkdir()
    (cjs.home / "images/tools.sif").write_text("an image\n")
    # A test double: it shows the image that it is given.
    (far.bin / "apptainer").write_text('#!/bin/sh\ncat "$2"; [ -h "$2" ] && echo linked\n')
    (far.bin / "apptainer").chmod(0o755)
    try:
        assert run(cjs, "apptainer exec ~/images/tools.sif true") == "an image\nlinked\n"
    finally:
        (far.bin / "apptainer").unlink()


@slow
@needs_micromamba
def test_conda_packages_are_fetched_again_and_a_clusters_own_is_preferred(cjs, far, wheels):
    make_conda(cjs, "sci")
    shutil.rmtree(cjs.home / "miniforge3/pkgs")
    assert run(cjs, "conda activate sci; greet") == "greet 1.0 at-home\n"
    channel = make_channel(cjs.root / "newer", "greet", "2.0")
    cjs.run("micromamba", "create", "-qy", "-r", far.home / "miniconda3", "-n", "sci", "-c", channel, "greet")
    assert run(cjs, "conda activate sci; greet") == "greet 2.0 at-home\n"


@slow
def test_a_purged_environment_is_built_again_and_an_unused_one_is_pruned(cjs, far, wheels):
    make_venv(cjs, ".venv", "alpha==1.0")
    script = HERE + ".venv/bin/alpha-tool"
    assert run(cjs, script) == "alpha 1.0\n"
    far.run("chmod -R u+w .cjs/*/cache/e-* && rm .cjs/*/cache/e-*/env/lib/*/site-packages/alpha/__init__.py")
    assert run(cjs, script) == "alpha 1.0\n"
    wait_until(lambda: not far.run("ls .cjs/*/copies/*/*/inputs.sh", check=False), "the copy to go")
    far.run("touch -t 200001010000 .cjs/*/cache/e-*")
    cjs.kill_core()
    run(cjs, "true")
    wait_until(lambda: not builds(far), "the pruning")


@slow
def test_a_cluster_without_inodes_for_it_is_left_out_and_keeps_none_of_it(cjs, make_cluster, wheels):
    small = make_cluster(tmpfs={"/tmp/small": "200m,nr_inodes=900"})
    cjs.configure(small.entry(spool="/tmp/small/spool"))
    make_wheel(wheels, "many", "1.0", {f"many/{n}/data": "" for n in range(500)})
    make_venv(cjs, "large", "many")
    assert "large cannot be built there: its spool has no room for its 50" in refusal(cjs, HERE + "large/bin/many-tool")
    assert small.run("ls /tmp/small/spool/*/cache | grep e-", check=False) == ""
    make_venv(cjs, "little", "alpha")
    assert run(cjs, HERE + "little/bin/alpha-tool") == "alpha 2.0\n"


@slow
@needs_micromamba
def test_another_build_of_a_conda_package_is_fetched_for_an_older_glibc(cjs, old, wheels):
    make_channel(cjs.root / "channel1.0", "greet", "1.0", glibc=28)
    assert list((make_conda(cjs, "sci") / "conda-meta").glob("greet-1.0-28.json"))
    assert run(cjs, "conda activate sci; greet; conda list | tail -1") == "greet 1.0 at-home\ngreet 1.0 17\n"


@slow
def test_another_build_of_the_same_version_is_fetched_for_an_older_glibc(cjs, old, wheels):
    make_wheel(wheels, "fast", "1.0", {"fast/built": "new"}, f"py3-none-manylinux_2_28_{MACHINE}")
    make_venv(cjs, ".venv", "fast")
    script = HERE + "cat .venv/lib/*/site-packages/fast/built; .venv/bin/fast-tool"
    assert f"no fast==1.0 can be fetched for {MACHINE} with glibc 2.17" in refusal(cjs, script)
    make_wheel(wheels, "fast", "1.0", {"fast/built": "old "}, f"py3-none-manylinux_2_17_{MACHINE}")
    assert run(cjs, script) == "old fast 1.0\n"


@slow
def test_a_package_that_was_compiled_against_a_library_of_this_machine_rules_a_cluster_out(cjs, far, wheels):
    build = "echo 'int f(){return 1;}' | cc -xc -shared -o libonly.so - && echo 'int f(); int g(){return f();}' | "
    subprocess.run(build + "cc -xc -shared -o x.so - -L. -lonly -Wl,-rpath,$PWD", shell=True, cwd=cjs.root, check=True)
    files = {"local/x.so": (cjs.root / "x.so").read_bytes()}
    make_venv(cjs, ".venv", make_wheel(cjs.root, "local", "1.0", files, f"py3-none-linux_{MACHINE}"))
    assert "local-1.0 was compiled here, and needs libonly.so" in refusal(cjs, HERE + ".venv/bin/local-tool")


@slow
def test_a_script_may_install_only_what_its_environment_has(cjs, far, wheels):
    make_venv(cjs, ".venv", "alpha==1.0")
    cjs.write("requirements.txt", "alpha<2\n")
    script = HERE + ". .venv/bin/activate\npip install -r requirements.txt\nalpha-tool"
    assert run(cjs, script) == "alpha 1.0\n"
    cjs.write("requirements.txt", "alpha<2\nbeta\n")
    assert "line 3 would add to it" in refusal(cjs, script)


@slow
def test_a_job_keeps_the_versions_that_it_was_submitted_with(cjs, far, wheels):
    make_venv(cjs, ".venv", "alpha==1.0")
    job = cjs.submit(HERE + ".venv/bin/alpha-tool", "-h")
    install(cjs, ".venv", "alpha==2.0")
    cjs.kill_core()
    cjs.run("qrls", job)
    assert cjs.output(job) == "alpha 1.0\n"


@slow
def test_a_job_that_a_job_submits_has_its_environment(cjs, far, wheels):
    make_venv(cjs, cjs.home / "envs/sci", "alpha==1.0")
    cjs.write("child.sh", "alpha-tool\n")
    child = run(cjs, HERE + "source ~/envs/sci/bin/activate; qsub -V child.sh")
    assert cjs.output(child.strip()) == "alpha 1.0\n"


@slow
def test_other_jobs_go_by_while_an_array_waits_for_its_build(cjs, make_cluster, wheels, shared):
    host = make_cluster(slots=16)
    cjs.configure(host)
    make_venv(cjs, ".venv", "alpha==1.0")
    slow_uv = cjs.root / "tools/uv"
    real = slow_uv.resolve()
    slow_uv.unlink()
    slow_uv.write_text(f'#!/bin/sh\n{shared.await_release()}\nexec {real} "$@"\n')
    slow_uv.chmod(0o755)
    array = cjs.submit(HERE + ".venv/bin/alpha-tool >out.$PBS_ARRAY_INDEX", "-J", "1-8")
    assert run(cjs, "echo quick") == "quick\n"
    assert cjs.job(array)["job_state"] == "Q"
    shared.release()
    cjs.wait(array)
    assert [path.read_text() for path in cjs.work.glob("out.*")] == ["alpha 1.0\n"] * 8


@slow
def test_a_cluster_that_shares_the_directory_uses_its_venv_in_place(cjs, make_cluster, wheels):
    cjs.configure(make_cluster(visible=[cjs.work]).entry(shared_paths=[str(cjs.work)]))
    make_venv(cjs, ".venv", "--link-mode=copy", "alpha==1.0")
    assert run(cjs, HERE + ". .venv/bin/activate; echo $VIRTUAL_ENV") == f"{cjs.work}/.venv\n"
    make_project(cjs.work, ["beta"])
    assert run(cjs, HERE + "uv run python -c 'import beta, mine; print(mine.WORD)'") == "first\n"
    assert (cjs.work / "src/mine.py").exists()
