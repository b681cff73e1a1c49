"""Scripts as people have them: any dialect, any interpreter, any text, on any kind of cluster."""

import json
import os
import shutil

from clusters import paths_in

AWKWARD = "-작업 'a' \"b\" $(touch pwned) `touch pwned`,c\\d;e\n#PBS -q no"

DIALECTS = {
    "torque": (
        "#PBS -l nodes=1:ppn=2,walltime=10:00\n#PBS -t 4\n#PBS -d .\n"
        'echo "$PBS_ARRAYID $(cat input) $(wc -l <"$PBS_NODEFILE")" >torque\n',
        "4 data 2\n",
    ),
    "nqsv": (
        "#PBS -b 1 # one node\n#PBS --cpunum-lhost=2\n#PBS -l elapstim_req=00:10:00\n#PBS -t 5-5\n#PBS -j o\n"
        'cd "$PBS_O_WORKDIR"; echo "$PBS_SUBREQNO $(cat input)" >nqsv\n',
        "5 data\n",
    ),
    "nqs": (
        '#@$-r old\n#@$-lT 10:00\n#@$-eo\n#@$\ncd "$QSUB_WORKDIR"; echo "$QSUB_REQNAME $(cat input)" >nqs\n',
        "old data\n",
    ),
}

REPORT = """#!/usr/bin/python3
import json, os
print(json.dumps([os.environ[name] for name in ("PBS_JOBNAME", "GIVEN", "TYPED", "EXPORTED")]))
os.chdir(os.environ["PBS_O_WORKDIR"])
os.rename(os.environ["GIVEN"], os.environ["GIVEN"] + ".moved")
"""


def test_every_dialect_runs_on_every_kind(cjs, each_kind):
    cjs.configure(each_kind)
    cjs.write("input", "data")
    jobs = [cjs.submit(f"#!/bin/sh\n{script}") for script, _ in DIALECTS.values()]
    assert [cjs.wait(job)["Exit_status"] for job in jobs] == [0, 0, 0]
    assert {name: (cjs.work / name).read_text() for name in DIALECTS} == {name: DIALECTS[name][1] for name in DIALECTS}


def test_awkward_text_arrives_unchanged_on_every_kind(cjs, each_kind):
    cjs.configure(each_kind)
    directory = cjs.write(f"{AWKWARD}/{AWKWARD}", "input").parent
    typed = "TYPED=" + AWKWARD.replace(",", "\\,")
    how = {"cwd": directory, "env": {"GIVEN": AWKWARD, "EXPORTED": AWKWARD}}
    script = cjs.submit(REPORT, "-N", AWKWARD, "-v", f"GIVEN,{typed}", "-V", "-o", f"{AWKWARD}.out", **how)
    account = AWKWARD.split("\n")[0]  # no scheduler takes a newline there
    command = cjs.submit("", "-A", account, "--", "printf", "[%s]", AWKWARD, "", **how)

    assert json.loads(cjs.output(script)) == [AWKWARD] * 4
    assert cjs.output(command) == f"[{AWKWARD}][]"
    assert cjs.job(command)["Account_Name"] == account
    assert cjs.job(script)["Job_Name"] == AWKWARD
    assert (directory / f"{AWKWARD}.e1").read_text() == ""
    assert (directory / f"{AWKWARD}.moved").read_text() == "input"
    assert not paths_in(cjs.root, "**/pwned")
    assert each_kind.find(".", "-name pwned") == []


def test_each_script_runs_under_its_own_interpreter(cjs, make_cluster):
    cjs.configure(make_cluster())
    scripts = {
        "#!/bin/sh\necho ${BASH_VERSION-sh}": "sh\n",
        "#!/bin/bash\nwords=(a bash); echo ${words[1]}": "bash\n",
        "#!/usr/bin/env python3\n#PBS -N py\nprint('python')": "python\n",
        "#PBS -N bare\n[[ -n $SITE_NAME ]] && echo login shell": "login shell\n",
        "\ufeff#!/bin/sh\r\n#PBS -N dos\r\necho $PBS_JOBNAME\r\n": "dos\n",
    }
    if shutil.which("tcsh"):
        scripts["#!/usr/bin/tcsh\nset word = csh\necho $word\n"] = "csh\n"
        scripts["#PBS -S /usr/bin/tcsh\nset word = named\necho $word\n"] = "named\n"
    jobs = [cjs.submit(script) for script in scripts]
    # As under PBS, a csh login shell first warns that it has no terminal.
    assert [cjs.output(job).splitlines(keepends=True)[-1] for job in jobs] == list(scripts.values())


def test_exported_variables_are_private_and_leave_this_machine_behind(cjs, cluster, shared):
    cjs.configure(cluster)
    script = 'echo "$TOKEN $HOME ${SSH_AUTH_SOCK-none} $PATH"\n' + shared.await_release()
    job = cjs.submit(script, "-V", env={"TOKEN": "hunter2", "SSH_AUTH_SOCK": str(cjs.root / "agent")})
    cjs.wait(job, "R")
    assert cluster.find(".", "-type f -perm /044 -exec grep -q hunter2 {} ';'") == []
    assert "hunter2" not in cluster.run("ps -eo args")
    shared.release()
    token, home, agent, path = cjs.output(job).split()
    assert (token, agent) == ("hunter2", "none")
    assert home != str(cjs.home) and str(cjs.bin) not in path.split(os.pathsep)
