"""squeue, scancel, sacct, sinfo and scontrol beside the real ones: the same jobs go to a Slurm and through cjs."""

import contextlib
import getpass
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import Desk, wait_until
from clusters.slurm_accounting import AccountingSlurm

SITE = {"queues": ("workq", "long MaxTime=600"), "nodes": 2}
# The array is last, since Slurm numbers its subjobs as jobs.
JOBS = """
printf '#!/bin/sh\\n' >job.sh; printf '#!/bin/sh\\nsleep 900\\n' >nap.sh
sbatch -J good --mem 1536 -t 15 -A physics --comment hello job.sh true
sbatch -J bad -t 20 --mem 1G --wrap 'exit 3'
sbatch -J a-very-long-name -n3 -c2 -N1 --gres gpu:1 --mem-per-cpu 100 -t 1-2 nap.sh
sbatch -J held -H -p long -t 90 -N2 --mem 2G --no-requeue -e held.err job.sh true
sbatch -J after -d afterok:3 -t 10 -n4 job.sh true
sbatch -J later --begin 2099-01-02T03:04 -t 10 job.sh true
sbatch -J gone -H -t 10 --mem 1G job.sh; scancel 7
sbatch -J many -a 1-5,9%1 -t 10 --mem 1G nap.sh
"""
SETTLED = "1 CD 2 F 3 R 4 PD 5 PD 6 PD 7 CA 8_1 R 8_[2-5,9%1] PD"


class Pair:
    """Runs a line of sh on a real Slurm and under cjs. Both have a cluster called mars."""

    def __init__(self, real, desk):
        if " 22.05." not in real.run("sinfo --version"):
            pytest.skip("cjs prints as Slurm 22.05 does, and other releases differ")
        self.real = real
        self.desk = desk

    def both(self, line):
        """The two outputs, with errors and exit status, less what cannot be the same: users, paths and the clock."""
        script = f"{{ {line}\n}} 2>errors; echo status $?; cat errors"
        theirs = self.real.run(f"cd; {script}")
        ours = self.desk.run("sh", "-c", script).stdout
        return (
            self._masked(ours, str(self.desk.work), getpass.getuser(), os.getuid()),
            self._masked(theirs, str(self.real.home), self.real.user, 1000),
        )

    @staticmethod
    def _masked(text, directory, user, uid):
        text = text.replace(directory, "DIRECTORY").replace(f"by {uid}", "by UID")
        # Slurm's nodes here are all one machine, which cjs knows by its own name.
        text = re.sub(r"(?m)(?<=\d )mars-n\d$", "mars", text) if "NODELIST" in text and "TIME" in text else text
        text = re.sub(rf" *\b{user}\b", " USER", text)
        text = re.sub(r"20[0-8]\d-\d\d-\d\dT[\d:]{8}|\w{3} \w{3} \d\d [\d:]{8} \d{4}", "DATE", text)
        return re.sub(r"(?<![\d:-])(00:0)?\d:\d\d(?![\d:])", "SHORT", text)

    def agree(self, lines):
        differences = {}
        for line in lines.strip().splitlines():
            ours, theirs = self.both(line)
            if ours != theirs:
                differences[line.strip()] = f"cjs:\n{ours}Slurm:\n{theirs}"
        assert not differences, "\n".join(f"$ {line}\n{both}" for line, both in differences.items())

    def settle(self, states, which="-t all"):
        listing = f"squeue -h {which} -o '%i %t' | LC_ALL=C sort | xargs"
        wait_until(
            lambda: all(text.startswith(states + "\n") for text in self.both(listing)), lambda: self.both(listing)
        )

    def records(self, line):
        return [dict(re.findall(r"(\S+?)=(\S*)", text)) for text in self.both(line)]


@contextlib.contextmanager
def pair_with(lab, real):
    site = lab.start("slurm", "mars", **SITE)
    desk = Desk(lab.new_directory("user"))
    try:
        desk.env["PATH"] = f"{desk.bin}/slurm:{desk.env['PATH']}"
        desk.configure(site)
        pair = Pair(real, desk)
        pair.agree("sinfo")  # which is when cjs surveys its nodes
        ours, theirs = pair.both(JOBS)
        assert ours == theirs
        pair.settle(SETTLED)
        yield pair
    finally:
        desk.close()
        lab.stop(site)


@pytest.fixture(scope="module")
def pair(lab):
    """For tests that change nothing, but for the last."""
    real = lab.start("slurm", "mars", **SITE)
    try:
        with pair_with(lab, real) as pair:
            yield pair
    finally:
        lab.stop(real)


def test_squeue(pair):
    pair.agree("""
        squeue -j 3,4,5,6 -S i
        squeue | LC_ALL=C sort
        squeue -l -j 4,3,6
        squeue -t all -j 1,2,7 -S -i
        squeue -r -j 8 -S t,i
        squeue -r -j 8_3,8_4
        squeue -hj8_9
        squeue --start -j 4,5,6
        squeue -s -j 3
        squeue -h --me --states=pd,R --part long -o %i
        squeue -h -t all -A PHYSICS -o %i
        squeue -h -t all -n Good,bad -S j -o %j
        squeue -h -S -l,j -j 3,4,5 -o '[%.6l|%3j|%C]'
        squeue -t all -j 1,2,3,4,5,6 -S i -o '%a %b %c %d %f %h %j %k %l %m %n %o %r %v %x %y %z %A %C %D %E %F %K %Z'
        squeue -t all -j 1,3,4 -S i -O JobID:.4,Name:5,NumTasks,cpus-per-task:3,Requeue,StdOut:0,exit_code:.2x
        squeue -o %all -j 3 | head -n 1
        squeue -h -j 3 -o %m --noconvert
        SQUEUE_FORMAT='%i %T' SQUEUE_STATES=failed squeue
        SLURM_TIME_FORMAT=%Y/%m squeue -j 6 -o %S
        squeue -j 1
        squeue -j 99
        squeue -j 98,99
        squeue -j x
        squeue -t x
        squeue -u nobody-at-all
        squeue -j 3 -o '%i %1'
        squeue -j 3 -O unheard,jobid
        squeue --unheard
        squeue -Z
        squeue -o
    """)


def test_sinfo(pair):
    pair.agree("""
        sinfo -o '%P %a %l %D %c %m %G %N'
        sinfo -N -o '%N %R' -S N,P
        sinfo -h -O PartitionName:6,Time,Nodes:.3,Gres
        sinfo -p long -n mars-n2 -o '%R %N %z'
        sinfo -s -p long -o %P
        sinfo -R
        sinfo -t down
        sinfo -p unheard
        sinfo -T
    """)
    for line in ("scontrol show partition long", "scontrol -o show node mars-n2"):
        ours, theirs = pair.records(line)
        for key in ("Cluster", "TRES", "CfgTRES", "AllocTRES", "State", "CPUAlloc"):  # its GPUs count; its load is old
            ours.pop(key, None)
        assert len(ours) >= 7 and ours.items() <= theirs.items()


@pytest.mark.parametrize("job", ["1", "2", "3", "4", "5", "6", "8_1"])
def test_scontrol_show_job(pair, job):
    ours, theirs = pair.records(f"scontrol show job {job}")
    assert list(theirs) == [key for key in ours if key not in ("Cluster", "SystemComment", "SchedNodeList")]
    a_sites_own = {
        "UserId",
        "GroupId",
        "Priority",
        "QOS",
        "TRES",
        "NodeList",
        "BatchHost",
        "AccrueTime",
        "AllocNode:Sid",
    }
    keys = theirs.keys() - a_sites_own - ({"JobId"} if "_" in job else set())
    assert {key: ours[key] for key in keys} == {key: theirs[key] for key in keys}


def test_mistakes_and_host_lists(pair):
    pair.agree("""
        scancel
        scancel x
        scancel 99
        scancel 1
        scancel 8_7
        scancel -t PD 3
        scancel -n ''
        scancel --me 99
        scancel -s USR1 1
        scancel -s UNHEARD 3
        scancel -t x
        scancel -u nobody-at-all
        scontrol show job 99
        scontrol show job x
        scontrol show job 8_7
        scontrol show partition x
        scontrol show node x
        scontrol show unheard
        scontrol hold
        scontrol hold 99
        scontrol release 1
        scontrol requeue 4
        scontrol requeuehold 6
        scontrol requeue 99
        scontrol update jobid=99 name=x
        scontrol update jobid=6 unheard=1
        scontrol unheard
        scontrol ping
        scontrol show hostnames 'a[1-2,08-10]b[1-2],c'
        scontrol show hostlist a1,a2,a4,b,a3,c01,c02,d9,d10
        scontrol show hostlistsorted a10,a9,a1
        SLURM_NODELIST='n[1-2]' scontrol show hostnames
    """)
    pair.settle(SETTLED)


def test_changes(pair):
    pair.agree("""
        scontrol update JobId=4 JobName='new name' TimeLimit=2:00:00 Partition=workq Requeue=1
        squeue -j 4 -O Name,TimeLimit,Partition,Requeue
        scontrol update jobid=3 partition=long
        scontrol update job=6 dependency=afterany:3,afterok:8
        squeue -j 6 -o %E
        scontrol uhold 6
        squeue -j 6 -o %r
        scontrol release name='new name'
        scancel '8_[3-4]'
        squeue -j 8 -t PD
        scancel -t PD -n many
        scancel -n after
        scancel 3,6
    """)
    pair.settle("3 CA 4 CD 5 CA 6 CA", "-t all -j 3,4,5,6")
    pair.settle("8_1 R", "")


def test_they_are_subcommands_and_know_pbs_jobs(cjs, shared):
    job = cjs.submit(shared.record_start() + shared.await_release(), "-N", "pbs", "-l", "walltime=600")
    cjs.wait(job, "R")
    assert cjs.run("cjs", "squeue", "-h", "-j", job, "-o", "%i %j %T %l").stdout == "1 pbs RUNNING 10:00\n"
    cjs.run("cjs", "scontrol", "requeuehold", "1")
    cjs.wait(job, "H")
    cjs.run("cjs", "scontrol", "release", "1")
    wait_until(lambda: len(shared.starts(job)) == 2, "the second run")
    shared.release()
    cjs.wait(job)
    assert cjs.run("cjs", "sbatch", "--parsable", "--wait", "--wrap", "exit 4", check=False).returncode == 4
    accounts = cjs.run("cjs", "sacct", "-nXP", "-o", "jobid,state,exitcode").stdout
    assert accounts == "1|COMPLETED|0:0\n2|FAILED|4:0\n"

    cjs.run("cjs", "sbatch", "--begin=now+1hour", "--array=1-2%1", "--wrap", "true")
    refused = cjs.run("cjs", "scontrol", "update", "jobid=3", "partition=unheard", check=False)
    assert refused.returncode == 1 and "no queue unheard" in refused.stderr
    cjs.run("cjs", "scontrol", "update", "jobid=3", "ArrayTaskThrottle=0", "StartTime=now")
    assert cjs.wait("3[]")["Exit_status"] == 0

    with cjs.popen("cjs", "squeue", "-h", "-i1", "-tall", "-j1", "-o%t", stdout=subprocess.PIPE) as watch:
        assert [watch.stdout.readline() for _ in range(3)] == ["CD\n", "\n", "CD\n"]
        watch.kill()


@pytest.mark.parametrize("program", ["squeue", "scancel", "sacct", "sinfo"])
def test_help_needs_no_core_and_agrees_with_the_man_page(cjs, program):
    options = re.findall(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)", cjs.run(f"{cjs.bin}/slurm/{program}", "--help").stdout)
    assert not cjs.state.exists()
    page = (Path(__file__).parents[2] / "etc/man/cjs-slurm.1").read_text().replace("\\-", "-")
    section = page.split(f".SH {program.upper()}")[1].split(".SH")[0]
    assert len(options) > 10 and all(option in section for option in options)


def test_the_agent_gets_the_real_commands(cjs, cluster):
    """Even where ours come first on the cluster's PATH."""
    if cluster.kind != "slurm":
        pytest.skip("needs Slurm")
    cjs.configure(cluster.entry(path=f"{cjs.bin}/slurm"))
    assert cjs.output(cjs.submit("echo ran")) == "ran\n"
    assert not (cluster.home / ".local/state/cjs").exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("slurmdbd") or not shutil.which("mariadbd"), reason="needs slurmdbd and MariaDB")
def test_sacct(lab):
    with contextlib.closing(AccountingSlurm(lab, "mars", **SITE)) as real:
        real.start()
        with pair_with(lab, real) as pair:
            pair.both("scancel 8")
            written = "sacct -nPX -j 1,2,3,4,6,7,8_1 -o jobname,state"
            wait_until(lambda: len(set(both := pair.both(written))) == 1 and "many|CANC" in both[0], "the accounts")
            pair.agree("""
                sacct -j 1,2,3,4,6,7
                sacct -b -X --name good,bad,held,gone
                sacct -p -j 1 -j 8_1 -o JobID,JobName,State,ExitCode,DerivedExitCode
                sacct -P -X -j 1,2,3,4,7 -o User,Account,Partition,Comment,NCPUS,NNodes,AllocNodes,ReqMem,WorkDir
                sacct -P -j 1,4 -o Submit,Eligible,Start,End,Elapsed,Timelimit,TimelimitRaw,State,NTasks
                sacct -j 1 -o jobid%5,state%-12,jobn%3,ncpus%3,reqmem,reqtres%40,alloc --units=M
                sacct -nP --delimiter=:: -j 2.batch -o jobid,jobidraw,state
                sacct -l -j 99
                sacct -j 2.0
                sacct -nX -s F,CD -S today -E now+1hour -o jobid
                sacct -nX -s R -o jobid --name a-very-long-name
                sacct -nX -s F -o jobid
                sacct -nX -S now-2days -E now-1days
                sacct -nX -A physics -r workq -o jobid
                sacct -nX -I 2-8 -o jobid
                sacct -X -P -M all -n --format=JobIdRaw,State -S 2020-01-01T00:00 -E now --name bad
                SACCT_FORMAT=jobid,state sacct -j 1
                sacct -e
                sacct -j x
                sacct -o unheard
                sacct -S unheard
                sacct -s x
                sacct -u nobody-at-all
                sacct -l -o jobid
                sacct -nu "$(id -un)" -o Account%256 '|' tail -1
                sacctmgr -n -s list user "$(id -un)" format=account%256
                sacctmgr -nP list clusters format=cluster
                sshare -U --format Account%256 --noheader
            """)
