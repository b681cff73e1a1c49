"""--help, the man pages and bash completion agree with the programs."""

import re
from pathlib import Path

import pytest

ETC = Path(__file__).parents[2] / "etc"
PROGRAMS = "qsub qstat qdel qhold qrls qalter qsig qrerun qselect tracejob pbsnodes".split()


def manual(program):
    return (ETC / f"man/{program}.1").read_text().replace("\\-", "-")


def complete(cjs, *words):
    script = f"""
        . {ETC}/completions/cjs.bash
        compopt() {{ :; }}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        function=$(complete -p "$1" | cut -d' ' -f3)
        "$function" "$1" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return cjs.run("bash", "-c", script, "bash", *words).stdout.split()


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_man_page_has_every_option_of_the_help(cjs, program):
    options = re.findall(r"(?m)^  (-[-\w]+)", cjs.run(program, "--help").stdout)
    assert set(options) <= set(re.findall(r"(?<![\w-])-[-\w]+", manual(program)))
    assert not cjs.state.joinpath("socket").exists()


def test_the_man_page_of_cjs_has_every_subcommand(cjs):
    subcommands = complete(cjs, "cjs", "")
    assert "status" in subcommands
    assert set(subcommands) <= set(re.findall(r'(?m)(?:^\.B |")cjs ([\w-]+)', manual("cjs")))


def test_the_help_of_cjs_has_each_command_in_a_group(cjs):
    (text,) = {cjs.run("cjs", *words).stdout for words in ([], ["help"], ["--help"], ["-h"])}
    assert re.search(r"(?m)^\w+:\n  (\w+)", text).group(1) == "qsub"
    assert "Others:" not in text, "name the new command in src/cli/cjs/help.cpp"
    for words in (["qstat"], ["flow"], ["flow", "run"]):
        assert cjs.run("cjs", "help", *words).stdout == cjs.run("cjs", *words, "--help").stdout != text


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("docter", "there is no command `cjs docter`; the nearest is `cjs doctor`"),
        ("help qsbu", "there is no command `cjs qsbu`; the nearest is `cjs qsub`"),
        ("flow staus 3", "there is no command `cjs flow staus`; the nearest is `cjs flow status`"),
        ("template", "`cjs template` needs one of: list, new"),
    ],
)
def test_a_mistyped_command_gets_the_nearest(cjs, words, said):
    done = cjs.run("cjs", *words.split(), check=False)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"cjs: {said}\n")


def test_a_link_to_cjs_alone_gives_every_command(cjs):
    (cjs.home / "cjs").symlink_to(cjs.bin / "cjs")
    env = {"PATH": f"{cjs.home}:/usr/bin:/bin"}
    job = cjs.run("cjs", "qsub", "-W", "block=true", "--", "/bin/echo", "a", "--help", env=env).stdout.strip()
    assert cjs.output(job) == "a --help\n"
    for words in (["qstat", "-x"], ["qdel", "99"], ["qselect", "-Z"]):
        ours, program = cjs.run("cjs", *words, env=env, check=False), cjs.run(*words, check=False)
        assert (ours.returncode, ours.stdout, ours.stderr) == (program.returncode, program.stdout, program.stderr)


def test_completion_offers_options_jobs_queues_and_clusters(cjs):
    cjs.configure({"hamel": {"kind": "host", "queues": ["long"]}})
    cjs.submit("true", "-h")
    cjs.submit("true", "-h", "-J", "1-2")
    assert complete(cjs, "qsub", "--ex") == ["--exclusive"]
    assert complete(cjs, "qrls", "") == ["1.mars", "2\\[].mars"]
    assert complete(cjs, "qsub", "-q", "l") == ["long"]
    assert complete(cjs, "qsub", "-q", "@") == ["@hamel"]
    assert complete(cjs, "cjs", "qsub", "-q", "l") == ["long"]
    assert "add" in complete(cjs, "cjs", "cluster", "")
