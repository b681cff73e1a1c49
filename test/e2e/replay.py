"""Replays the recorded OpenPBS cases against our programs.

    PYTHONPATH=test /usr/bin/python3 test/e2e/replay.py [CASE...]

prints how many match, and a draft entry for replay_differences.yaml for each command that is not accounted for.
"""

import collections
import dataclasses
import difflib
import getpass
import re
import socket
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from clusters import Desk, wait_until

RECORDINGS = Path(__file__).parents[1] / "recordings/openpbs"
CASES = sorted(path.stem for path in RECORDINGS.glob("*.txt"))
LISTED = yaml.safe_load(Path(__file__).with_name("replay_differences.yaml").read_text()) or {}

USER = getpass.getuser()
HOST = socket.gethostname().split(".")[0]
QUEUES = ["workq", "small", "a_long_queue_15"]
# The jobs with these numbers were submitted while OpenPBS's scheduling was off.
UNSCHEDULED = range(396, 618)
LISTINGS = "qstat-listings"
# Where a recorded pause lets jobs run to their end, or has no bearing on what follows.
PAUSE_UNTIL_IDLE = ("depend-", "array-exit-status", "job-environment-array", "history-off", "exit-at-once")
NO_PAUSE = (
    LISTINGS,
    "server-down",
    "other-users-job",
    "qalter",
    "qhold-qrls",
    "output-undeliverable",
    "qsub-too-large",
    "staging-failure",
    "pbsnodes-offline",
)

# Where long lines break depends on the length of paths. A unit test compares the breaks.
UNWRAP = [(r"\n\t(?![\t\"}])", "")]
VARYING = [
    (r"(?s)^err: usage:.*--version\n", lambda usage: f"usage {zlib.crc32(usage[0].encode()):08x}\n"),
    (r"^(\t.*),$", r"\1"),  # JSON's commas, which come and go with the last attribute
    (r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d (?!2035)\d{4}", "DATE"),
    (r"\w{3} \w{3} [ \d]\d at \d\d:\d\d", "DATE"),
    (r"\b1\d{9}\b", "SECONDS"),
    (r"(resources_used\.(cput|walltime) ?= ?|\"(cput|walltime)\":\t\"(?=00:0))[\d:]+", r"\1TIME"),
    (r"00:00:\d\d(?= [RXF] )", "00:00:00"),
    (r"(?<= [RXF] )00:0\d", "00:00"),
    (r"^(\d{3}) (\d{3,}|[5-9]\d) ", r"\1 BYTES "),  # the longer files hold ids or paths
    (r"\+\d+\.\ds", "+TIME"),
]


def attributes(names, value=""):
    """Matches these attributes in each of the three full forms."""
    in_json = rf'^\t+"({names})":\t(\{{\n(\t{{4}}.*\n)*\t+\}}|"?{value}.*)\n'
    return rf"^ *({names})(\.\w+)? ?= ?{value}.*\n|{in_json}|[|;]({names})(\.\w+)?={value}.*?(?=[|;][\w.]+=|$)"


# Differences that show in many commands, by their names in docs/differences.md. Each is rewritten on both sides.
GENERAL = {
    "explanations": [(r"^err:   \S.*\n", "")],
    "comments": [(attributes("comment", "Not Running"), ""), (r"(?<=   )Not Running: .*", " -- ")],
    "more-attributes": [(attributes("exec_cluster|remote_job_id|copy|cjs_version|jobdir"), "")],
    "fewer-attributes": [
        (r'^\t{4}"mem":\t"\d+kb"\n(?=\t+"ncpus":\t\d\n\t+"(vmem|walltime))', ""),
        (attributes(r"session_id|PBS_O_INTERACTIVE_\w+|(resources_used\.)?(cpupercent|vmem)|resources_used\.mem"), ""),
        (r"PBS_O_INTERACTIVE_\w+=\w*,", ""),
        (r"18\d{3}(?= +1 )", "  -- "),
    ],
    "one-user": [(r"^773\.pbs1.*\n(    -- \n)?", "")],
}


def rewrite(text, rules):
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


@dataclasses.dataclass
class Step:
    line: int
    tag: str
    value: str
    user: str = "pbsuser"
    text: dict = dataclasses.field(default_factory=lambda: collections.defaultdict(str))


def read_case(name):
    steps, user, last = [], "pbsuser", None
    for number, line in enumerate((RECORDINGS / f"{name}.txt").read_text(errors="surrogateescape").split("\n")[:-1], 1):
        tag, value = line.split("|", 1)
        if tag in ("data", "out", "err", "rc", "mail"):
            steps[-1].text[last := tag] += value + "\n"
        elif tag == "noeol":
            steps[-1].text[last] = steps[-1].text[last][:-1]
        elif tag == "user":
            user = value
        elif tag != "secs":
            steps.append(Step(number, tag, value, user))
            user = "pbsuser"
    return steps


def needs_listings(name):
    return LISTINGS in read_case(name)[0].value


def is_slow(name):
    steps = read_case(name)
    pauses = not name.startswith(PAUSE_UNTIL_IDLE + NO_PAUSE) and any(step.tag == "sleep" for step in steps)
    return pauses or name in ("qsub-block", "exit-walltime")


def transcript(out, err, status):
    return out + "".join(f"err: {line}\n" for line in err.split("\n")[:-1]) + f"exit: {status}"


@dataclasses.dataclass
class Outcome:
    step: Step
    general: list  # the names of the general differences that it shows
    changes: list  # what is left: "-" lines are OpenPBS's and "+" lines ours
    played: bool = True  # not so for what an administrator or another user typed


def changes_between(recorded, ours):
    old, new = recorded.split("\n"), ours.split("\n")
    changes = []
    for kind, *at in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            changes += [f"-{line}" for line in old[at[0] : at[1]]] + [f"+{line}" for line in new[at[2] : at[3]]]
    return changes


def compare(step, recorded, ours):
    sides = [rewrite(side, VARYING) for side in (recorded, ours)]
    general = []
    for name, rules in GENERAL.items():
        plainer = [rewrite(side, rules) for side in sides]
        general += [name] * (changes_between(*plainer) != changes_between(*sides))
        sides = plainer
    return Outcome(step, general, changes_between(*sides))


class Replay:
    """One user whose cluster is this machine, with the recorded node's CPUs and queues."""

    def __init__(self, desk, name):
        self.desk = desk
        self.numbers = {}
        self.cwd = desk.work
        first = re.search(r"^out\|(\d+)\.?(\S+)$", (RECORDINGS / f"{name}.txt").read_text(errors="replace"), re.M)
        self.server = first[2] if name == "qstat-long-ids" else "pbs1"
        here = {"kind": "host", "slots": 32, "queues": QUEUES}
        # Out of reach, so its jobs stay queued. A host is the one kind that cjs can judge resources for by itself.
        kind = "host" if name in ("qsub-unknown-resource", "qsub-W-attributes") else "pbspro"
        away = {"kind": kind, "queues": QUEUES, "command": ["false"]}
        if name == LISTINGS:
            clusters = {"node": here | {"queues": [QUEUES[0], QUEUES[2]]}, "away": away | {"queues": ["small"]}}
        elif name == "qsub-queue-limits":
            clusters = {"node": away | {"queues": ["lim"], "max_walltime": "1h"}}
        else:
            clusters = {"node": away if first and int(first[1]) in UNSCHEDULED else here}
        desk.configure(clusters, server=self.server)
        desk.env = {name: value for name, value in desk.env.items() if name not in ("LANG", "USER")} | {"LOGNAME": USER}
        if name == "qstat-long-ids":  # where an id is cut depends on its having three digits
            self.shell("seq 99 | xargs -I{} qsub -h -- true | xargs -I{} sh -c 'qdel {}; qdel -x {}'")

    def as_ours(self, text):
        """A recorded text with our job numbers, user and directories. Columns keep their places."""

        def keeping_columns(match, new):
            return new.ljust(len(match[0])) if len(match[2]) > 1 or "pbsuser  " in match[0] else new + match[2]

        def number(match):
            old = re.match(r"\d+", match[1])[0]
            new = self.numbers.get(old, old) + match[1][len(old) :]
            return new.ljust(len(match[0])) if len(match[2]) > 1 else new + match[2]

        text = re.sub(
            r"(?:(?<![\d=+])|(?<=ID=)|(?<=jobs=))(?<!status = )(\d{3}(?!\d)(?:\[\d*\])?(?:\.pbs1)?)( *)", number, text
        )
        text = text.replace("/home/pbsuser", str(self.desk.home)).replace(
            "/opt/pbs/bin:/usr/bin:/bin", self.desk.env["PATH"]
        )
        return re.sub(
            r"(?<!group_list=)(?<!group_list = )\b(pbsuser)\b( *)", lambda match: keeping_columns(match, USER), text
        )

    def shell(self, command):
        return self.desk.run("bash", "-c", f"umask 022; {command}", cwd=self.cwd, check=False)

    def command(self, step):
        if step.value.startswith(("qmgr", "qterm")) or step.user == "pbsother":
            return Outcome(step, [], [], played=False)
        # The recorded host was also the server.
        command = re.sub(r"(?<=[.@])\$\(hostname\)(?!:)", self.server, self.as_ours(step.value))
        known = set(self.numbers.values())
        done = self.shell(command)
        pattern = rf"\b(\d{{1,3}})(?:\[\])?\.{re.escape(self.server)}"
        if "qsub" in command or "cat id" in command:
            old, new = (
                re.search(pattern, text) for text in (step.text["out"] + step.text["err"], done.stdout + done.stderr)
            )
            if old and old[1] not in self.numbers:
                self.numbers[old[1]] = new[1] if new and new[1] not in known else old[1]
        recorded = self.as_ours(transcript(step.text["out"], step.text["err"], "")) + step.text["rc"].strip()
        return self.outcome(step, recorded, transcript(done.stdout, done.stderr, done.returncode))

    def outcome(self, step, recorded, ours):
        def portable(text):
            text = text.replace(str(self.desk.home), "HOME").replace(str(self.desk.state), "STATE")
            text = text.replace(str(self.desk.bin), "BIN")
            text = re.sub(rf"\b{re.escape(HOST)}\b", self.server, text)
            return re.sub(
                rf"\b{re.escape(USER)}\b( {{2,}})?", lambda m: "USER".ljust(len(m[0])) if m[1] else "USER", text
            )

        return compare(step, *(portable(rewrite(text, UNWRAP)) for text in (recorded, ours)))

    def mails(self, step):
        job, count = self.as_ours(step.value).split()

        def sent():
            return [mail for mail in self.desk.mails() if re.search(rf"\b{re.escape(job)}\b", mail)]

        if self.name != "other-users-job":
            wait_until(lambda: len(sent()) >= int(count), f"mail about {job}")

        def bodies(mails):
            return "".join(sorted(mail.split("\n\n", 1)[1] for mail in mails))

        recorded = re.split(r"(?m)^sendmail .*\n", self.as_ours(step.text["mail"]))[1:]
        return self.outcome(step, bodies(recorded), bodies(sent()))

    def wait(self, step):
        job, state, _ = self.as_ours(step.value).split()
        reached = {"R": "RXF", "F": "F", "E": "F", "W": "WF"}[state]
        if self.name == "qsig" and state == "F":  # here the script has caught the signal, and goes on
            wait_until(lambda: "SIGUSR1" in (self.cwd / "signals.log").read_text(), "the signal")
            self.desk.run("qsig", "-s", "KILL", job)
        if self.name != "script-binary":  # which qsub refuses
            self.desk.wait(job, reached)

    def wait_until_idle(self):
        wait_until(lambda: not self.desk.run("qselect", "-s", "QRB").stdout, "all jobs to end")

    def play(self, name):
        self.name = name
        outcomes = []
        for step in read_case(name):
            if step.tag == "cwd":
                self.cwd = Path(self.as_ours(step.value))
                self.cwd.mkdir(parents=True, exist_ok=True)
            elif step.tag == "file":
                (self.cwd / step.value).write_text(step.text["data"], errors="surrogateescape")
            elif step.tag == "cmd":
                outcomes.append(self.command(step))
            elif step.tag == "mails":
                outcomes.append(self.mails(step))
            elif step.tag == "wait":
                self.wait(step)
            elif "have finished" in step.value or (step.tag == "sleep" and name.startswith(PAUSE_UNTIL_IDLE)):
                if step.value != "1":  # that one only lets a job settle into running
                    self.wait_until_idle()
            elif step.tag == "sleep" and not name.startswith(NO_PAUSE):
                time.sleep(float(step.value))
        return outcomes


def unaccounted(name, outcomes):
    """Draft entries for the commands whose differences are not the listed ones."""
    drafts = {}
    for outcome in outcomes:
        entry = LISTED.get(name, {}).get(outcome.step.line, {})
        if outcome.changes != entry.get("changes", []) and not (
            "may change" in entry and all(re.search(entry["may change"], line) for line in outcome.changes)
        ):
            drafts[outcome.step.line] = {"run": outcome.step.value, "why": entry.get("why"), "changes": outcome.changes}
    return drafts


def replay_alone(name):
    desk = Desk(Path(tempfile.mkdtemp(prefix="cjs-replay-")))
    try:
        replay = Replay(desk, LISTINGS if needs_listings(name) else name)
        if needs_listings(name):
            replay.play(LISTINGS)
        return replay.play(name)
    finally:
        desk.close()


def main(names):
    kinds = ("match", "show only general differences", "have a listed difference", "are not accounted for")
    cases, commands = collections.Counter(), collections.Counter()
    left_out = 0
    for name, outcomes in zip(names, ThreadPoolExecutor(4).map(replay_alone, names), strict=True):
        drafts = unaccounted(name, outcomes)
        if drafts:
            print(yaml.safe_dump({name: drafts}, sort_keys=False, width=1000), end="", flush=True)
        played = [each for each in outcomes if each.played]
        ranks = [3 if each.step.line in drafts else 2 if each.changes else 1 if each.general else 0 for each in played]
        commands.update(ranks)
        cases[max(ranks + [1] * (played != outcomes))] += 1
        left_out += len(outcomes) - len(played)
    print(f"# {left_out} commands of an administrator or another user were left out")
    for rank, kind in enumerate(kinds):
        print(f"# {cases[rank]:3} cases and {commands[rank]:4} commands {kind}")
    return 1 if cases[3] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or CASES))
