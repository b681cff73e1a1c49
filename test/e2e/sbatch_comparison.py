"""Gives one script to a real Slurm twice, directly and through cjs, and compares what `scontrol show job` says.

Every job is held there, so no script ever runs.
"""

import getpass
import os
import re
import shlex
from dataclasses import dataclass, field

from clusters import wait_until

# They tell one submission from another.
OF_THE_MOMENT = "JobId SubmitTime EligibleTime AccrueTime LastSchedEval AllocNode:Sid ArrayJobId".split()
# cjs carries these out itself, so they are taken from its own scontrol. The site's job is only the wrapper's.
OURS = "JobName WorkDir StdIn StdOut StdErr ArrayTaskId ArrayTaskThrottle MailUser MailType Command".split()

LARGE_NODES = """\
PrivateData=cloud
EnforcePartLimits=ALL
NodeName=large[001-{count}] State=CLOUD Sockets=2 CoresPerSocket=64 RealMemory=2000000 TmpDisk=9000000 {more}
"""


def add_large_nodes(cluster, count, features, gpu_types, lines=()):
    """Nodes that exist only in the controller's configuration, so that it accepts large requests."""
    gres = ",".join(f"gpu:{name}:8" for name in gpu_types)
    more = f"Features={','.join(features)} Gres={gres}"
    with open(cluster.root / "slurm/slurm.conf", "a") as file:
        file.write(LARGE_NODES.format(count=f"{count:03}", more=more) + "\n".join(lines) + "\n")
    cluster.stop_scheduler()
    cluster._start_daemon("slurmctld", "-D")
    wait_until(lambda: "large" in cluster.run("sinfo", check=False), cluster.logs)


def fields_of(text):
    """Of the first job. A value runs to the next NAME= or the end of its line."""
    fields = {}
    for line in text.strip().split("\n\n")[0].splitlines():
        whole = re.match(r"\s*(Command|WorkDir|Comment|Std\w+|TRES)=(.*)", line)
        pairs = [whole.groups()] if whole else re.findall(r"([A-Z][\w:/]*)=(.*?)(?=\s+[A-Z][\w:/]*=|$)", line)
        fields |= {name: value.strip() for name, value in pairs}
    return fields


def filled_in(path, number, job_name):
    """While a job waits, Slurm has filled in only some of the patterns in its file names."""
    path = re.sub(r"%(\d*)[jJA]", lambda pattern: number.zfill(int(pattern[1] or 0)), path)
    return os.path.normpath(re.sub(r"%\d*a|4294967294", "INDEX", path).replace("%x", job_name))


@dataclass
class Outcome:
    refusal: str = ""  # of Slurm's sbatch
    our_refusal: str = ""
    statuses: tuple = (0, 0)
    differences: dict = field(default_factory=dict)  # a field's value directly, and through cjs


class Comparison:
    def __init__(self, cjs, cluster):
        self.cjs = cjs
        self.cluster = cluster
        self.work = cluster.home / "work"
        self.work.mkdir()
        cluster.put_in_front("sbatch", 'set -- --hold "$@"')
        cjs.configure(cluster.entry(path=str(cluster.bin), max_queued=1))

    def _show(self, text, directory, user):
        fields = fields_of(text.replace(str(directory.parent), "/HOME"))
        if fields.get("MailUser") == user:
            fields["MailUser"] = "USER"
        for name in ("StdOut", "StdErr"):
            fields[name] = re.sub(f"%u|{user}", "USER", fields[name])
        return fields

    def _directly(self, words):
        command = f"cd {self.work}; sbatch --hold --parsable {shlex.join(words)} 2>&1; echo $?"
        *said, status = self.cluster.run(command).splitlines()
        if status != "0":
            return int(status), "\n".join(said)
        return 0, self._show(
            self.cluster.run(f"scontrol show job {said[-1]}; scancel {said[-1]}"), self.work, self.cluster.user
        )

    def _through_cjs(self, words):
        done = self.cjs.run(self.cjs.bin / "slurm/sbatch", "--parsable", *words, check=False)
        if done.returncode:
            return done.returncode, done.stderr.strip()
        job = done.stdout.strip()
        show_ours = (self.cjs.bin / "slurm/scontrol", "show", "job", job)
        show_copy = "for job in $(squeue -h -o %i); do scontrol show job $job; done"
        copy = wait_until(lambda: self.cluster.run(show_copy), lambda: self.cjs.run(*show_ours).stdout)
        records = self.cjs.run(*show_ours).stdout.strip().split("\n\n")
        ours = self._show(max(records, key=lambda record: "ArrayTaskId=" in record), self.cjs.work, getpass.getuser())
        self.cjs.run(self.cjs.bin / "slurm/scancel", job)
        wait_until(lambda: not self.cluster.run("squeue -h"), "the copy's deletion")
        fields = {
            name: value for name, value in self._show(copy, self.work, self.cluster.user).items() if name not in OURS
        }
        return 0, fields | {name: ours[name] for name in OURS if name in ours} | {"JobId": job}

    def compare(self, script, *options):
        self.cjs.write("job.sh", script)
        (self.work / "job.sh").write_bytes((self.cjs.work / "job.sh").read_bytes())
        status, direct = self._directly([*options, "job.sh"])
        our_status, ours = self._through_cjs([*options, "job.sh"])
        if status or our_status:
            return Outcome(direct if status else "", ours if our_status else "", (status, our_status))
        for fields in (direct, ours):
            fields["WorkDir"] = os.path.normpath(fields["WorkDir"])
            for name in ("StdOut", "StdErr"):
                fields[name] = filled_in(fields[name].replace(direct["JobId"], "%j"), ours["JobId"], direct["JobName"])
        both = {name: (direct.get(name), ours.get(name)) for name in direct | ours if name not in OF_THE_MOMENT}
        return Outcome(differences={name: pair for name, pair in both.items() if pair[0] != pair[1]})
