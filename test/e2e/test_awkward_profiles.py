"""A job's start, against what a profile or the set-up of a machine can do to it."""

import ctypes
import os
import select
import shutil
import struct

import pytest
from clusters import wait_until

SHELLS = {"bash": "/bin/bash", "dash": "/bin/dash", "ksh": "/bin/ksh", "zsh": "/usr/bin/zsh", "tcsh": "/usr/bin/tcsh"}
VALUE = "it's \\ $odd!  * `x`"
OURS = "VALUE CJS_DIRECTORY CJS_START CJS_JOBID PBS_JOBID PBS_O_WORKDIR PBS_NODEFILE"
SHADOWED = "exec export . source cd command set unset trap eval exit"
# A tcsh login shell says this under PBS too.
TCSH_WARNING = "Warning: no access to tty (Inappropriate ioctl for device).\nThus no job control in this shell.\n"
ALIASES = '[ -z "$BASH_VERSION" ] || shopt -s expand_aliases\n'

# Each is the profile for Bourne-style shells, then that for csh.
PROFILES = {
    "plain": ("", ""),
    "cd": ("cd() { echo no >&2; return 1; }", "alias cd 'echo no; false'\nalias cwdcmd 'echo moved'"),
    "aliases": (
        ALIASES + "alias " + " ".join(f"{name}=false" for name in SHADOWED.split()),
        "".join(f"alias {name} false\n" for name in ("exec", "source", "setenv", "set", "unset")),
    ),
    "functions": (
        f'[ -z "$BASH_VERSION$ZSH_VERSION" ] || eval "$(printf "function %s {{ false; }}\\n" {SHADOWED})"',
        None,
    ),
    "asks": ("read -r one; read -r two", 'set one = "$<"'),
    "drains": ("cat >/dev/null", "cat >/dev/null"),
    "options": ("set -aeufC", "set noclobber noglob printexitvalue"),
    "traces": ("set -x", None),
    "moves": ("cd /; umask 022; IFS=:; PATH=/nowhere", "cd /; umask 022; setenv PATH /nowhere"),
    "readonly": ("VALUE=other; readonly VALUE PATH IFS CJS_START PBS_JOBID", None),
    "traps": ("trap 'echo bye >&2; exit 0' EXIT; trap '' TERM", "onintr -"),
    "unsets": (f"unset {OURS}", f"unsetenv {OURS}"),
    "overwrites": ("export VALUE=other", "setenv VALUE other"),
    "child": ("/bin/bash; true", "/bin/bash; true"),
    "asks_and_becomes": ("read -r one; exec /usr/bin/tcsh", None),
    "clears": 2 * ("exec env -i MODULESHOME=$MODULESHOME /bin/bash",),
    **{f"becomes_{name}": 2 * (f"exec {SHELLS[name]}",) for name in ("bash", "zsh", "tcsh")},
    **{f"logs_in_to_{name}": 2 * (f"exec {SHELLS[name]} -l",) for name in ("bash", "zsh", "tcsh")},
}

REPORT = """#!/bin/sh
printf '%s\\n' "$VALUE" "$FROM_SETUP $LOADEDMODULES" "$PBS_JOBID $CJS_JOBID" "$PWD"
{ /bin/sh -c 'kill $$; echo SIGTERM is ignored'; } 2>/dev/null
[ -r "$PBS_NODEFILE" ] && [ -d "$PBS_O_WORKDIR" ] && [ "$(command -v qsub)" = "$CJS_DIRECTORY/bin/qsub" ] && exit 7
"""


def install_profiles(site, profiles):
    """A job chooses one with $PROFILE. `module` comes from $MODULESHOME, as that of Lmod and Modules does."""
    (site.home / "init").mkdir()
    files = {
        "init/sh": "module() { export LOADEDMODULES=$2; }",
        "init/csh": "alias module 'setenv LOADEDMODULES \\!:2'",
    }
    files[".profile"] = files[".zprofile"] = (
        'export MODULESHOME=$HOME; . ~/init/sh\nchosen=$PROFILE; unset PROFILE\n[ -z "$chosen" ] || . ~/$chosen.sh'
    )
    files[".login"] = (
        "setenv MODULESHOME $HOME; source ~/init/csh\n"
        "if ($?PROFILE) then\nset chosen = $PROFILE; unsetenv PROFILE; source ~/$chosen.csh\nendif"
    )
    for name, (bourne, csh) in profiles.items():
        files |= {f"{name}.sh": bourne, f"{name}.csh": csh or ""}
    for name, text in files.items():
        (site.home / name).write_text(text + "\n")


def outcome(cjs, job):
    status = cjs.wait(job)["Exit_status"]
    return status, cjs.output(job).replace(TCSH_WARNING, ""), cjs.output(job, "e")


@pytest.mark.parametrize("shell", SHELLS)
def test_the_script_runs_once_whatever_the_profile_does(cjs, make_cluster, shell):
    site = make_cluster()
    install_profiles(site, PROFILES)
    sets = "setenv FROM_SETUP yes" if shell == "tcsh" else "export FROM_SETUP=yes"
    cjs.configure(site.entry(setup=[sets, "module load gcc/12"]))
    cjs.env["VALUE"] = VALUE
    names = [name for name, texts in PROFILES.items() if texts[shell == "tcsh"] is not None]
    jobs = {name: cjs.submit(REPORT, "-S", SHELLS[shell], "-v", f"VALUE,PROFILE={name}") for name in names}
    outcomes = {name: outcome(cjs, job) for name, job in jobs.items()}
    expected = {name: (7, f"{VALUE}\nyes gcc/12\n{job} {job}\n{site.home}\n", "") for name, job in jobs.items()}
    if shell == "ksh":  # it traces even the redirection that silences the trace
        expected["traces"] = (*expected["traces"][:2], "+ 2> /dev/null\n")
    wrong = [f"{name}: {seen}" for name, seen in outcomes.items() if seen != expected[name]]
    assert not wrong, "\n".join(wrong)


def test_the_module_function_of_bash_survives_another_shell(cjs, make_cluster):
    cjs.configure(make_cluster(profile='[ -z "$BECOME" ] || exec $BECOME').entry(setup=["module load gcc/12"]))
    jobs = [
        cjs.submit("module load gcc; echo $LOADEDMODULES", "-v", f"BECOME={SHELLS[name]}") for name in ("zsh", "tcsh")
    ]
    assert [outcome(cjs, job) for job in jobs] == 2 * [(0, "gcc/12:gcc\n", "")]


def test_a_profile_that_ends_the_shell_fails_the_job_and_says_so(cjs, make_cluster):
    site = make_cluster()
    install_profiles(
        site, {"leaves": ("exit 0", "logout"), "fails": 2 * ("exec false",), "becomes": 2 * ("exec true",)}
    )
    cjs.configure(site)
    cases = [(shell, name) for shell in SHELLS.values() for name in ("leaves", "fails", "becomes")]
    jobs = {case: cjs.submit("echo ran", "-S", case[0], "-v", f"PROFILE={case[1]}") for case in cases}
    for (shell, name), job in jobs.items():
        status, output, errors = outcome(cjs, job)
        assert status != 0 and "ran" not in output, (shell, name)
        assert f"the script was not started: {shell} ended" in errors and "profile" in errors


@pytest.fixture
def noexec_site(cjs, make_cluster):
    site = make_cluster(tmpfs={"/tmp/spool": "20m,noexec"})
    cjs.configure(site.entry(spool="/tmp/spool/cjs"))
    return site


def test_a_noexec_spool_runs_scripts_and_names_the_cause_for_programs(cjs, noexec_site):
    scripts = {
        "echo ${BASH_VERSION:+bash}": "bash\n",
        "#! /bin/sh  -e \necho one; false; echo two": "one\n",
        "#!/usr/bin/env perl\nprint 6 * 7": "42",
    }
    jobs = [cjs.submit(script) for script in scripts]
    assert [outcome(cjs, job)[1:] for job in jobs] == [(output, "") for output in scripts.values()]

    status, inner, errors = outcome(cjs, cjs.submit("#!/bin/sh\necho 'echo inner' | qsub", "-S", SHELLS["tcsh"], "-d."))
    assert (status, errors) == (0, "") and cjs.output(inner.strip()) == "inner\n"
    assert noexec_site.run("ls -d /tmp/.cjs-*/qsub /tmp/*/.cjs-*/qsub 2>/dev/null || true") == ""

    shutil.copy("/bin/true", cjs.work / "program")
    status, _, errors = outcome(cjs, cjs.submit("./program", "-d."))
    assert status == 126 and "noexec" in errors and "`spool`" in errors
    assert "noexec" in cjs.run("cjs", "doctor").stdout


@pytest.mark.parametrize(
    ("settings", "kills"),
    [
        ("#KillUserProcesses=no\nKillUserProcesses = yes", True),
        ("#KillUserProcesses=yes", True),
        ("KillUserProcesses=yes\nKillExcludeUsers=root tester", False),
    ],
)
def test_the_doctor_finds_that_a_logout_kills_jobs(cjs, make_cluster, settings, kills):
    cjs.configure(make_cluster(files={"/etc/systemd/logind.conf": f"[Login]\n{settings}\n"}))
    doctor = cjs.run("cjs", "doctor", check=False)
    assert doctor.returncode == kills
    assert ("KillUserProcesses" in doctor.stdout and "enable-linger" in doctor.stdout) == kills


def test_a_job_that_a_logout_kills_says_so(cjs, make_cluster, shared):
    site = make_cluster(tmpfs={"/etc/systemd": "1m"})
    site.run(
        "cd /etc/systemd; mkdir logind.conf.d; echo KillUserProcesses=no | tee logind.conf >logind.conf.d/1.conf; "
        "echo KillUserProcesses=true >logind.conf.d/2.conf"
    )
    cjs.configure(site)
    deleted = cjs.submit(shared.record_start() + shared.await_release())
    wait_until(shared.starts)
    cjs.run("qdel", deleted)
    assert "KillUserProcesses" not in outcome(cjs, deleted)[2]

    # The signals with which systemd ends a session.
    killed = cjs.submit("trap '' TERM; kill -TERM 0; kill -HUP 0; sleep 60")
    status, _, errors = outcome(cjs, killed)
    assert status != 0 and "KillUserProcesses" in errors and "enable-linger" in errors


def test_qstat_in_a_job_opens_the_directory_each_time_it_looks(cjs, make_cluster, shared):
    """Only that makes NFS forget that the reply was missing."""
    site = make_cluster()
    cjs.configure(site)
    cjs.submit(f"echo $CJS_DIRECTORY >{shared.path}/at\n{shared.record_start()}{shared.await_release()}qstat")
    wait_until(shared.starts)
    cjs.kill_core()
    libc, in_open, opens = ctypes.CDLL(None), 0x20, []
    with os.fdopen(libc.inotify_init(), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), (shared.path / "at").read_bytes().strip(), in_open) > 0
        shared.release()

        def has_looked_often():
            data = events.read(65536) if select.select([events], [], [], 0)[0] else b""
            while data:
                name_length = struct.unpack_from("iIII", data)[3]
                opens.extend([] if name_length else ["the directory itself"])
                data = data[16 + name_length :]
            return len(opens) >= 5

        wait_until(has_looked_often)
