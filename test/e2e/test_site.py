"""The shared gateway. The tests with several Unix users need root."""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clusters import Desk, wait_until
from clusters.lab import PROGRAMS, remove_tree
from test_bank import accounts, await_settled, bank, entries, open_account, refusal, seconds_used

HERE = {"here": {"kind": "host", "slots": 8}}
FIRST_UID = 61000


class UnixUser(Desk):
    """Runs under a uid of its own, named by a private /etc/passwd, so the machine's users stay as they are."""

    ENTER = 'mount --bind "$1/passwd" /etc/passwd && mount --bind "$2" "$1/prefix" && shift 2 && exec setpriv "$@"'

    def __init__(self, place, name, uid):
        super().__init__(place / name)
        self.env |= {"USER": name, "LOGNAME": name, "PATH": f"{place}/prefix/{PROGRAMS.name}:/usr/bin:/bin"}
        self.prefix = ["unshare", "--mount", "sh", "-c", self.ENTER, "sh", place, PROGRAMS.parent]
        self.prefix += [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        with (place / "passwd").open("a") as passwd:
            passwd.write(f"{name}:x:{uid}:{uid}::{self.home}:/bin/sh\n")
        subprocess.run(["chown", "-R", f"{uid}:{uid}", self.root], check=True)

    def run(self, *words, **how):
        return super().run(*self.prefix, *words, **how)

    def popen(self, *words, **how):
        return super().popen(*self.prefix, *words, **how)


class Site:
    def __init__(self):
        self.place = Path(tempfile.mkdtemp(prefix="cjs-site-", dir="/tmp"))
        self.place.chmod(0o755)
        self.socket = self.place / "run/socket"
        self.socket.parent.mkdir(0o755)
        (self.place / "prefix").mkdir()
        (self.place / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        self.users = []
        self.options = ()
        self.service = None

    def _join(self, user):
        self.users.append(user)
        user.configure(HERE, site=str(self.socket))
        return user

    def desk(self, name):
        """A store of its own, for the user who runs the tests."""
        return self._join(Desk(self.place / name))

    def user(self, name):
        return self._join(UnixUser(self.place, name, FIRST_UID + len(self.users)))

    def start(self):
        """As the first user."""
        log = self.place / "log"
        with log.open("w") as errors:
            self.service = self.users[0].popen("cjs", "site", "serve", *self.options, stderr=errors)
        wait_until(lambda: "serving" in log.read_text() or self.service.poll() is not None, "the gateway")
        assert self.service.poll() is None, log.read_text()

    def kill(self):
        self.service.kill()
        self.service.wait()

    def _kill_users_processes(self):
        found = False
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"\0HOME={self.place}/".encode() in b"\0" + (entry / "environ").read_bytes():
                    os.kill(int(entry.name), signal.SIGKILL)
                    found = True
        return found

    def close(self):
        if self.service:
            self.kill()
        # One look for all the users' processes: a look for each takes long when there are fifty.
        wait_until(lambda: not self._kill_users_processes(), "the users' processes to end")
        remove_tree(self.place)


@pytest.fixture
def site():
    with contextlib.closing(Site()) as site:
        site.desk("service")
        site.start()
        yield site


@pytest.fixture
def centre():
    """A gateway run by an unprivileged user, with `ada` as its admin."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("running as other Unix users needs root and a mount namespace")
    with contextlib.closing(Site()) as site:
        site.user("gateway")
        os.chown(site.socket.parent, FIRST_UID, FIRST_UID)
        site.options = ("--admin", "ada")
        site.start()
        yield site


def listed(user, *options):
    """(id, owner, state) of each line of qstat."""
    lines = [line.split() for line in user.run("qstat", *options).stdout.splitlines()[2:]]
    return {(words[0], words[2], words[4]) for words in lines}


def number(job):
    return job.split(".")[0]


def test_a_family_shared_by_real_users(centre):
    admin, owner, member, outsider = map(centre.user, ("ada", "olga", "mia", "otto"))
    open_account(admin, "paid", 100, "--owner", "olga")
    for grant, hours in (("first", 10), ("second", 10), ("spent", 0)):
        open_account(admin, grant, hours, "--owner", "olga", "--grant")
    bank(admin, "family", "paid", "first", "second", "spent", "--default", "first")
    bank(admin, "member", "paid", "mia")

    jobs = {}
    for user, cpus, account, following in ((owner, 1, "first", "second"), (member, 2, "second", "paid")):
        jobs[account] = user, cpus, user.submit("sleep 1", "-h", "-l", f"ncpus={cpus},walltime=600")
        bank(owner, "use", following)
    jobs["paid"] = owner, 3, owner.submit("sleep 1", "-h", "-v", "TOKEN=hunter2", "-l", "ncpus=3,walltime=600")

    assert "only olga" in refusal(member, "cjs", "bank", "use", "first")
    assert "only an admin" in refusal(owner, "cjs", "bank", "deposit", "paid", "--hours", "1")
    assert "spent has no time left" in refusal(member, "qsub", "-A", "spent")
    assert "you have no account 'paid'" in refusal(outsider, "qsub", "-A", "paid")
    for report in ("show", "statement", "history"):
        assert "you have no account 'paid'" in refusal(outsider, "cjs", "bank", report, "paid")
    assert accounts(outsider) == {}
    assert outsider.run("ls", centre.users[0].state / "gateway", check=False).returncode != 0

    everyone = {(job, user.env["USER"], "H") for user, _, job in jobs.values()}
    wait_until(lambda: listed(outsider) == everyone, lambda: listed(outsider))
    theirs = jobs["paid"][2]
    assert "hunter2" in owner.run("qstat", "-f", theirs).stdout.replace("\n\t", "")
    assert "hunter2" not in outsider.run("qstat", "-f", theirs).stdout.replace("\n\t", "")
    for command in ("qdel", "qrls"):
        done = outsider.run(command, theirs, check=False)
        assert (done.returncode, done.stderr) == (159, f"{command}: Unauthorized Request  {theirs}\n")

    for user, _, job in jobs.values():
        user.run("qrls", job)
    await_settled(owner)
    for account, (user, cpus, job) in jobs.items():
        attributes = user.wait(job)
        assert attributes["Account_Name"] == account and seconds_used(attributes) >= 1
        charges = [(row["job"], row["user"], -row["amount"]) for row in entries(member, account, "charge")]
        assert charges == [(number(job), user.env["USER"], cpus * seconds_used(attributes))]
    assert entries(owner, "spent", "charge") == []
    changes = [(row["user"], row["change"]) for row in json.loads(bank(member, "history", "--json").stdout)]
    assert changes[-1] == ("olga", "default changed from second to paid")
    assert ("ada", "grant spent linked") in changes
    wait_until(lambda: listed(outsider, "-x") == {(job, user, "F") for job, user, _ in everyone}, "the history")
    assert listed(outsider) == set()


def test_a_removed_member_runs_nothing_until_the_admin_says_so(centre):
    admin, member = centre.user("ada"), centre.user("mia")
    open_account(admin, "paid", 10)
    bank(admin, "member", "paid", "mia")
    earlier = member.submit("sleep 1", "-h")
    bank(admin, "member", "paid", "mia", "--remove")
    for options in ((), ("-I",)):
        assert "jobs here need an account" in refusal(member, "qsub", *options)
    member.run("qrls", earlier)
    await_settled(admin)
    assert [row["user"] for row in json.loads(bank(member, "totals", "--json").stdout)] == ["mia"]
    centre.kill()
    assert "this job needs the ledger" in refusal(member, "qsub")
    centre.start()
    bank(admin, "exempt", "mia")
    assert "Account_Name" not in member.job(member.submit("true", "-h"))


def test_fifty_users_at_once_overdraw_nothing(centre):
    admin = centre.user("ada")
    users = [centre.user(f"user{n}") for n in range(50)]
    open_account(admin, "main", 20)
    open_account(admin, "grant", 10.5, "--grant")
    bank(admin, "family", "main", "grant")
    bank(admin, "member", "main", *(user.env["USER"] for user in users))
    with ThreadPoolExecutor(len(users)) as pool:
        tries = list(pool.map(lambda user: user.run("qsub", "-h", "-lwalltime=1:00:00", input=":", check=False), users))
    ids = [done.stdout for done in tries if done.returncode == 0]
    assert len(ids) == len(set(ids)) == 30
    assert not [done.stderr for done in tries if done.returncode != 0 and "no time left" not in done.stderr]
    assert {name: row["available"] for name, row in accounts(admin).items()} == {"main": 0, "grant": 1800}
    wait_until(lambda: {job + "\n" for job, _, _ in listed(admin)} == set(ids), "all thirty in qstat")
    bank(admin, "audit")


def test_while_it_is_down_jobs_go_on_and_others_get_numbers(centre):
    admin, owner, member, regular, newcomer = map(centre.user, ("ada", "olga", "mia", "otto", "nina"))
    open_account(admin, "paid", 1, "--owner", "olga")
    bank(admin, "member", "paid", "mia")
    bank(admin, "exempt", "otto", "nina")
    ids = [owner.submit("sleep 1", "-h", "-l", "walltime=600"), regular.submit("true", "-h")]
    centre.kill()

    for user in (owner, member):
        assert "this job needs the ledger, but the gateway" in refusal(user, "qsub")
    regular.kill_core()
    ids += [regular.submit("true", "-h", "-A", "theirs"), newcomer.submit("true", "-h")]
    assert int(number(ids[2])) == int(number(ids[1])) + 1
    owner.run("qalter", "-N", "renamed", ids[0])
    owner.run("qrls", ids[0])
    used = seconds_used(owner.wait(ids[0]))
    owner.kill_core()
    owner.status()

    centre.start()
    wait_until(lambda: accounts(owner)["paid"]["spent"] == used, lambda: accounts(owner))
    await_settled(owner)
    ids.append(member.submit("true", "-h", "-l", "walltime=60"))
    assert len(set(ids)) == 5 and len(number(ids[-1])) < 6
    wait_until(lambda: {job for job, _, _ in listed(admin, "-w")} == set(ids[1:]), lambda: listed(admin, "-w"))


@pytest.mark.parametrize("rounds", [6, pytest.param(100, marks=pytest.mark.slow)])
def test_the_ledger_balances_after_random_kills(site, rounds):
    users = [site.desk(name) for name in ("one", "two")]
    open_account(users[0], "main", 1000)
    chance = random.Random(rounds)

    def submit(user):
        user.run("qsub", "-l", "walltime=600", input="sleep 1", check=False)

    with ThreadPoolExecutor(6) as pool:
        for _ in range(rounds):
            submit(chance.choice(users))
            tries = [pool.submit(submit, user) for user in users * 2]
            time.sleep(chance.uniform(0, 0.15))
            site.kill()
            if chance.random() < 0.3:
                chance.choice(users).kill_core()
            site.start()
            for attempt in tries:
                attempt.result()

    used = {}
    for user in users:
        user.status()  # revives its core
    for user in users:
        wait_until(lambda user=user: listed(user) == set(), "all jobs to end", timeout=600)
        own = {job: attributes for job, attributes in user.jobs().items() if "Account_Name" in attributes}
        assert not own.keys() & used.keys()
        assert not [attributes for attributes in own.values() if attributes["Exit_status"] != 0], user.log()
        used |= {job: seconds_used(attributes) for job, attributes in own.items()}
    assert len(used) >= rounds
    due = {(number(job), seconds) for job, seconds in used.items()}

    def charges():
        return [(row["job"], -row["amount"]) for row in entries(users[0], "main", "charge")]

    wait_until(lambda: set(charges()) == due, lambda: f"these to be as due: {due ^ set(charges())}")
    await_settled(users[0])
    assert len(charges()) == len(due)
    assert "the ledger balances" in bank(users[0], "audit").stdout


def test_a_frozen_gateway_holds_up_neither_qstat_nor_an_uncharged_job(site):
    one, two = site.desk("one"), site.desk("two")
    jobs = [user.submit("true", "-h", *options) for user, options in ((one, ()), (two, ("-J", "1-450")))]
    wait_until(lambda: len(listed(one, "-t")) == 452, lambda: listed(one, "-t"))
    site.service.send_signal(signal.SIGSTOP)
    assert [job for job, _, _ in listed(one)] == jobs[:1]
    one.wait(one.submit("true"))
    site.service.send_signal(signal.SIGCONT)
    wait_until(lambda: len(listed(one)) == 2 and len(listed(two, "-x")) == 3, "each other's jobs")


@pytest.mark.slow
def test_a_frozen_gateway_refuses_a_charged_job_and_keeps_nothing_for_it(site):
    user = site.desk("one")
    open_account(user, "main", 10)
    job = user.submit("true", "-h")
    site.service.send_signal(signal.SIGSTOP)
    assert "this job needs the ledger" in refusal(user, "qsub")
    user.run("qdel", job)
    refusal(user, "qdel", "-x", job)  # forgetting a job must not forget its charge
    site.service.send_signal(signal.SIGCONT)
    await_settled(user)
    assert len(entries(user, "main", "reserve")) == 1


@pytest.mark.slow
def test_leases_are_renewed_and_a_lost_listing_is_published_again(site):
    one, two = site.desk("one"), site.desk("two")
    first, theirs = one.submit("true", "-h"), two.submit("true", "-h")
    ids = one.run("sh", "-c", "for n in $(seq 2100); do qsub -h -- true; done", timeout=900).stdout.split()
    assert len({first, theirs, *ids}) == 2102 and len(number(ids[-1])) == 4
    site.kill()
    for path in (site.users[0].state / "gateway").glob("listing.db*"):
        path.unlink()
    site.start()
    wait_until(lambda: len(listed(two)) == 2102, "all jobs in the other's qstat")


@pytest.mark.slow
def test_a_charge_outlasts_a_core_that_cannot_read_its_configuration(site):
    user = site.desk("one")
    open_account(user, "main", 10)
    job = user.submit("sleep 1", "-h")
    site.kill()
    user.run("qrls", job)
    used = seconds_used(user.wait(job))
    user.kill_core()
    user.config.write_text("site: [")
    refusal(user, "qdel", "-x", job)  # it waits a while for the charge to be delivered
    site.start()
    user.configure(HERE, site=str(site.socket))
    wait_until(lambda: accounts(user)["main"]["spent"] == used, lambda: accounts(user))


def test_a_reservation_for_a_job_that_was_never_stored_is_freed(site):
    user = site.desk("one")
    open_account(user, "main", 10)
    user.submit("true", "-h")
    user.run("cjs", "stop")
    shutil.copytree(user.state, user.root / "before")
    user.submit("true", "-h")
    user.run("cjs", "stop")
    # What a crash between the reservation and the core's commit leaves.
    shutil.rmtree(user.state)
    (user.root / "before").rename(user.state)
    assert accounts(user)["main"]["reserved"] == 7200
    user.status()
    wait_until(lambda: accounts(user)["main"]["reserved"] == 3600, lambda: accounts(user))


def test_one_poll_gives_all_users_the_node_status(centre):
    admin, user = centre.user("ada"), centre.user("otto")
    # The user cannot reach the cluster, so whatever they see of it came through the gateway.
    user.configure({"here": {"kind": "host", "command": ["false"]}}, site=str(centre.socket))
    assert "resources_available.ncpus = 8" not in user.run("pbsnodes", "-a", check=False).stdout
    admin.run("cjs", "poll", "--always")
    centre.kill()
    centre.start()
    forger = centre.user("eve")
    forger.configure({"here": {"kind": "host", "slots": 3}}, site=str(centre.socket))
    forger.run("cjs", "nodes", "--refresh")
    forger.run("cjs", "poll")
    assert "resources_available.ncpus = 8" in user.run("pbsnodes", "-a").stdout


def frame(payload, tag=b"m"):
    return struct.pack("=I", len(payload)) + tag + payload


def hello(verb):
    return frame(b"\xa1\x64verb" + bytes([0x60 + len(verb)]) + verb.encode())


def test_nonsense_does_not_bring_it_down(site):
    user = site.desk("one")
    open_account(user, "main", 1)
    chance = random.Random(1)
    payloads = [byte * 200_000 for byte in (b"\x81", b"\x9f", b"\x7f", b"\xa1", b"\xc6")]
    payloads += [b"", b"\xa0", b"\xf6", b"\x9b" + b"\xff" * 8, b"\x7b" + b"\xff" * 8, chance.randbytes(100)]
    verbs = (
        "bank",
        "reserve",
        "settle",
        "meter",
        "reserved",
        "lease",
        "publish",
        "jobs",
        "share_nodes",
        "nodes",
        "what",
    )
    messages = [hello(verb) + frame(payload) for verb in verbs for payload in payloads]
    messages += [hello("bank") + frame(payload, b"e") for payload in payloads] + [*map(frame, payloads), *payloads]
    messages += [b"\xff" * 5, hello("bank") + b"\xff\xff\xff\x3fm", hello("bank")[:-1]]

    def connect():
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(site.socket))
        return client

    with contextlib.ExitStack() as silent:
        for _ in range(20):
            silent.enter_context(connect())
        for message in messages:
            with connect() as client, contextlib.suppress(ConnectionError):
                client.sendall(message)
                client.shutdown(socket.SHUT_WR)
                while client.recv(65536):
                    pass
        assert accounts(user)["main"]["available"] == 3600
    assert site.service.poll() is None


def test_one_users_silent_connections_lock_no_one_else_out(centre):
    admin = centre.user("ada")
    with contextlib.ExitStack() as silent:
        for _ in range(300):
            client = silent.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(centre.socket))
            with contextlib.suppress(ConnectionError):
                client.sendall(hello("bank"))
        open_account(admin, "main", 1)


def test_it_will_not_serve_where_it_could_be_impersonated_or_twice(site):
    user = site.desk("one")
    assert "another gateway already serves" in refusal(user, "cjs", "site", "serve")
    (user.work / "open").mkdir()
    (user.work / "open").chmod(0o777)
    assert "others may write here" in refusal(user, "cjs", "site", "serve", "--socket", "open/socket")
    precious = user.write("precious", "data")
    assert "not a socket" in refusal(user, "cjs", "site", "serve", "--socket", precious)
    assert bank(user, "show").stdout == "no accounts are open\n"
