"""--help, the man pages and bash completion agree with the programs."""

import re
from pathlib import Path

import pytest

ETC = Path(__file__).parents[2] / "etc"
PROGRAMS = "qsub qstat qdel qhold qrls qalter qsig qrerun qselect pbsnodes".split()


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
    assert set(subcommands) <= set(re.findall(r'(?m)^\.B[IR]? "?cjs ([\w-]+)', manual("cjs")))


def test_completion_offers_options_jobs_queues_and_clusters(cjs):
    cjs.configure({"hamel": {"kind": "host", "queues": ["long"]}})
    cjs.submit("true", "-h")
    cjs.submit("true", "-h", "-J", "1-2")
    assert complete(cjs, "qsub", "--ex") == ["--exclusive"]
    assert complete(cjs, "qrls", "") == ["1.mars", "2\\[].mars"]
    assert complete(cjs, "qsub", "-q", "l") == ["long"]
    assert complete(cjs, "qsub", "-q", "@") == ["@hamel"]
    assert "add" in complete(cjs, "cjs", "cluster", "")
