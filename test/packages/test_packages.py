"""The packages in dist/, on systems that have no compiler, used by someone who is not root."""

import re
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from clusters import Desk, wait_until
from clusters.lab import REPOSITORY

DIST = REPOSITORY / "dist"
TOOLS = REPOSITORY / "build-package/tools"
FROM_TAR, FROM_WHEEL, FIRST_JOBS = re.findall(r"(?s)```sh\n(.*?)```", (REPOSITORY / "README.md").read_text())[:3]
GLIBC = {"libc", "libm", "libdl", "librt", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}
OFFLINE = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/usr/share/python-wheels"  # pipx installs a pip of its own
ONE_JOB = "cjs qsub -W block=true -o out -- /bin/echo ran >/dev/null; cat out"


def unpacked(processor, directory):
    (archive,) = DIST.glob(f"cjs-*-linux-{processor}.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "-C", directory, "--strip-components=1"], check=True)
    return directory


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_a_package_is_small_and_needs_only_glibc_2_17(processor, tmp_path):
    (wheel,) = DIST.glob(f"*-py3-none-*manylinux_2_17_{processor}*.whl")
    (archive,) = DIST.glob(f"*{processor}.tar.gz")
    assert max(wheel.stat().st_size, archive.stat().st_size) < 15_000_000
    zipfile.ZipFile(wheel).extractall(tmp_path / "wheel")
    (tmp_path / "tar").mkdir()
    for prefix in (*tmp_path.glob("wheel/*.data/data"), unpacked(processor, tmp_path / "tar")):
        bundled = list(prefix.glob("lib/cjs/*"))
        for program in [*filter(Path.is_file, prefix.glob("bin/**/*")), *bundled]:
            facts = subprocess.run(["readelf", "-dVW", program], check=True, capture_output=True, text=True).stdout
            needed = set(re.findall(r"Shared library: \[(.*)\]", facts)) - {path.name for path in bundled}
            assert {name.split(".")[0] for name in needed} <= GLIBC, program
            assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))) <= 17, program
            assert not re.search(r"(rpath|runpath): \[(.*:)?[^$]", facts.replace(":$", "$")), program
        licensed = " ".join(path.name for path in prefix.glob("share/doc/cjs/licenses/*") if any(path.iterdir()))
        for name in "abseil archive boost cli11 fmt json openssl ssh stdc++ yaml zlib".split():
            assert name in licensed
        for name in ("man/man1/qsub.1", "bash-completion/completions/qsub", "cjs/templates/matrix-sum/run.sh"):
            assert (prefix / "share" / name).is_file()
        assert (prefix / "bin/cjs-stripe").is_file() and (prefix / "share/cjs/stripe/stripe_main.cpp").is_file()


@pytest.mark.parametrize("package", ["tar", "wheel"])
@pytest.mark.parametrize("release", ["debian11", "debian13"])
def test_the_readme_leads_to_a_result_from_a_cluster(system, cluster, release, package, capsys):
    machine = system(release if package == "tar" else f"{release}-python")
    machine.write(".ssh/id_ed25519", cluster.identity_file.read_text())
    machine.write(".ssh/known_hosts", cluster.known_hosts.read_text())
    machine.write("work/job.sh", 'cd "$PBS_O_WORKDIR"; echo "$SITE_NAME" >result')
    install = FROM_TAR if package == "tar" else FROM_WHEEL
    if (release, package) == ("debian11", "wheel"):  # it has no pipx
        install = install.replace("pipx install", "pip install", 1)
    began = time.monotonic()
    said = machine.run(
        f"""[ -z "$(type -P cc gcc g++ clang)" ]
        export {OFFLINE}
        {install}
        cd work
        {FIRST_JOBS.replace("me@hamel.example.org", cluster.ssh)}
        until [ -s result ]; do sleep 0.1; done
        cat result"""
    )
    assert said.endswith("\nhamel\n")
    with capsys.disabled():
        print(f"\n{release}, {package}: {time.monotonic() - began:.1f} s from the download to the result")


@pytest.mark.parametrize(
    "install",
    [
        "pipx install",
        "pip install --break-system-packages",
        "python3 -m venv .local && .local/bin/pip install",
        "tools/bin/uv --offline tool install",
    ],
)
def test_each_installer_gives_programs_templates_and_man_pages(system, install):
    machine = system("debian13-python")
    if "uv" in install:
        pip = [TOOLS / "bin/pip", "install", "--quiet", f"--target={machine.home}/tools", "uv"]
        subprocess.run(pip, check=True, capture_output=True)
    said = machine.run(
        f"""export {OFFLINE} PATH=~/.local/bin:$PATH
        {install} ./cjs_*_x86_64.whl >&2
        head -c 4 ~/.local/bin/qsub | tail -c 3; echo
        cjs template list | cut -d' ' -f1
        PATH=$(dirname "$(readlink -f ~/.local/bin/cjs)"):$PATH man -w qsub | grep -o qsub.1
        mkdir work; cd work; {ONE_JOB}"""
    )
    assert said.split() == ["ELF", "matrix-sum", "own-kernel", "qsub.1", "ran"]


def test_unpacking_over_a_running_core_replaces_it(system):
    said = system("debian11").run(
        f"""{FROM_TAR}
        mkdir work; cd work
        job=$(echo 'until [ -e ~/release ]; do sleep 0.1; done; echo carried on' | qsub -o out)
        until qselect -s R | grep -q .; do sleep 0.1; done
        (cd; {FROM_TAR}) && touch ~/opt/cjs/bin/cjs-core  # as in a later build
        qselect -s R | wc -l
        touch ~/release
        until [ -s out ]; do sleep 0.1; done
        cat out; grep -c 'started as process' ~/.local/state/cjs/log"""
    )
    assert said == "1\ncarried on\n2\n"


@pytest.mark.parametrize(
    ("name", "install"),
    [
        ("debian11", FROM_TAR),
        ("debian13-python", "python3 -m venv v; v/bin/pip install ./cjs_*_x86_64.whl >&2; PATH=~/v/bin:$PATH"),
    ],
)
def test_slurms_commands_come_along_in_a_directory_of_their_own(system, name, install):
    said = system(name).run(
        f"""export {OFFLINE}
        {install}
        [ -z "$(type -P sbatch)" ]
        PATH=$(dirname "$(type -P cjs)")/slurm:$PATH
        mkdir work; cd work
        sbatch --quiet --wait -o out --wrap 'echo ran'
        cat out; sacct -nXP -o state"""
    )
    assert said.split() == ["ran", "COMPLETED"]


def test_the_deb_installs_on_an_old_debian(system):
    said = system("debian11").run(
        f"""trap 'dpkg --purge cjs-metascheduler >&2' EXIT
        dpkg --install cjs-metascheduler_*_amd64.deb >&2
        setpriv --reuid ada --regid ada --clear-groups bash -ec 'PATH=/opt/cjs/bin:$PATH; mkdir w; cd w; {ONE_JOB}'""",
        user="root",
    )
    assert said == "ran\n"


@pytest.mark.parametrize("service", ["ldap", "sss"])
def test_a_user_who_is_only_in_ldap_is_known_by_name(system, service):
    machine = system("debian13-ldap")
    shutil.copy(REPOSITORY / "test/packages/start-ldap", machine.home)
    machine.write("job.sh", f"{FROM_TAR}\nmkdir w; cd w; {ONE_JOB}; qstat -xf | sed -n 's/.*Job_Owner = //p'")
    said = machine.run(
        f"""./start-ldap {service} >&2
        [ -z "$(grep grace /etc/passwd)" ]
        chown -R grace .
        setpriv --reuid grace --regid 1600 --clear-groups env -u USER -u HOME bash -e job.sh""",
        user="root",
    )
    assert said.startswith("ran\ngrace@")


def test_a_program_built_here_uses_the_library_of_the_tar_file(lab):
    prefix = unpacked("x86_64", lab.new_directory("prefix"))
    desk = Desk(lab.new_directory("user"))
    try:
        shutil.copytree(prefix / "share/cjs/examples/sequence", desk.work, dirs_exist_ok=True)
        desk.run("cmake", "-S", ".", "-B", "../build", f"-DCMAKE_PREFIX_PATH={prefix}")
        desk.run("cmake", "--build", "../build")
        assert "summarise: done" in desk.run("../build/sequence").stdout
        (desk.work / "simulate.sh").unlink()
        failed = desk.run("../build/sequence", check=False)  # the library throws, and the program catches
        assert failed.returncode == 1 and "simulate.sh" in failed.stderr
    finally:
        desk.close()


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_a_job_runs_under_qemu_with_glibc_2_17(lab, cluster, processor):
    programs = unpacked(processor, lab.new_directory("prefix")) / "bin"
    glibc = TOOLS / f"{processor}-conda-linux-gnu/sysroot"
    qemu = [f"qemu-{processor}-static", "-L", glibc, "-E", "LD_LIBRARY_PATH=/lib64"]
    desk = Desk(lab.new_directory("user"))
    try:
        desk.configure(cluster)
        desk.write("input", "words\n" * 100_000)
        # With no help from binfmt_misc, a command could not start it.
        core = desk.popen(*qemu, programs / "cjs-core")
        wait_until((desk.state / "socket").exists, "the core")
        assert "libc-2.17.so" in Path(f"/proc/{core.pid}/maps").read_text()
        script = 'cd "$PBS_O_WORKDIR"; tr a-z A-Z <input >output; echo "$SITE_NAME"'
        desk.run(*qemu, programs / "qsub", "-W", "block=true", "-o", "out", input=script)
        assert (desk.work / "out").read_text() == "hamel\n"
        assert (desk.work / "output").read_text() == "WORDS\n" * 100_000
        assert " F " in desk.run(*qemu, programs / "cjs", "qstat", "-x").stdout
    finally:
        desk.close()
