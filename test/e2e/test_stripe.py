"""cjs stripe: what is put comes back, byte for byte, whatever happens to one server."""

import io
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clusters import wait_until
from test_matsum_template import trust
from test_pbs_manual import complete

FORMATS = Path(__file__).parents[1] / "formats"


class Store:
    def __init__(self, desk, count=3):
        self.desk = desk
        self.servers = [desk.home / f"it's $ser ver\\{index}" for index in range(count)]
        for server in self.servers:
            server.mkdir(exist_ok=True)
        self.configure()

    def configure(self):
        self.desk.configure(storage=list(map(str, self.servers)))

    def __call__(self, *words, **how):
        return self.desk.run("cjs", "stripe", *words, **how)

    def put(self, name, size, *options):
        data = random.Random(size).randbytes(size)
        self("put", self.desk.write(f"in/{name}", data), *options)
        return data

    def get(self, name, *options):
        self("cat", name, "-o", "got", *options)
        return (self.desk.work / "got").read_bytes()

    def refusal(self, *words, status=1, **how):
        done = self(*words, check=False, **how)
        assert done.returncode == status, done
        return done.stderr

    def states(self):
        return {result["name"]: result["state"] for result in json.loads(self("ls", "--json", check=False).stdout)}

    def files(self):
        return [{path.name: path.read_bytes() for path in server.iterdir()} for server in self.servers]

    def damage(self, server, name, offset):
        with open(self.servers[server] / f"{name}.stripe", "r+b") as stripe:
            byte = os.pread(stripe.fileno(), 1, offset)
            os.pwrite(stripe.fileno(), bytes([byte[0] ^ 1]), offset)


@pytest.fixture
def store(cjs):
    return Store(cjs)


def test_a_file_a_pipe_and_a_commands_output_are_put_listed_and_removed(store, cjs):
    data = store.put("a.dat", 40_000_001, "--parity", "--block", 3_000_000)
    assert store.get("a.dat") == data
    assert store("put", "-", "piped", input="some text\n").stdout == "piped: 10 bytes on 3 servers\n"
    store("put", "made", "--", "sh", "-c", 'printf %s "$1"; cat', "sh", "--parity $x", input=" and input")
    store("put", cjs.write("empty", ""), "nothing")
    assert [store("cat", name).stdout for name in ("piped", "made", "nothing")] == [
        "some text\n",
        "--parity $x and input",
        "",
    ]
    (store.servers[0] / "theirs.manifest").write_text("another program's\n")
    header, first, *_ = (line.split() for line in store("ls").stdout.splitlines())
    assert header == ["NAME", "BYTES", "ARRAY", "SERVERS", "STORED", "STATE"]
    assert first[:4] + first[-1:] == ["a.dat", "40000001", "-", "2+parity", "whole"]
    assert store.states() == dict.fromkeys(["a.dat", "made", "nothing", "piped"], "whole")
    assert len(store("verify").stdout.splitlines()) == 4

    assert store.refusal("rm", "a.dat", "theirs", "made") == "cjs: there is no result named theirs\n"
    store("rm", "--force", "piped", "nothing", "made")
    assert [list(files) for files in store.files()] == [["theirs.manifest"], [], []]
    assert store("ls").stdout == ""


def test_a_producer_that_fails_leaves_the_earlier_result(store):
    store.put("r", 100)
    before = store.files()
    assert "status 3, so r is left" in store.refusal("put", "r", "--", "sh", "-c", "echo half; exit 3", status=3)
    store.refusal("put", "r", "--", "sh", "-c", "echo half; kill -9 $$", status=137)
    assert "cannot start no-such-program" in store.refusal("put", "r", "--", "no-such-program", status=127)
    assert "standard input was empty" in store.refusal("put", "-", "r")
    assert "give `put - r`" in store.refusal("put", "r", input="meant for it")
    assert "is a directory" in store.refusal("put", "in", "r")
    assert "bad name" in store.refusal("put", "in/r", "../r")
    assert "two servers" in store.refusal("put", "in/r", "--parity", "--server", store.servers[0])
    assert "unknown option --party" in store.refusal("put", "in/r", "--party", status=2)
    assert store.files() == before


@pytest.mark.slow
def test_a_put_that_is_killed_or_removed_stores_nothing(store, cjs):
    for end in ("kill", "rm"):
        with cjs.popen("cjs", "stripe", "put", "-", "r", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as put:
            wait_until(lambda: all(store.files()), "the stripes to be begun")
            assert store.states() == {"r": "unfinished"}
            if end == "kill":
                put.send_signal(signal.SIGKILL)
            else:
                store("rm", "r")
                assert "was removed" in put.communicate("text")[1]
        wait_until(lambda: not any(any(server.iterdir()) for server in store.servers), "the servers to clean up")


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 100))])
def test_with_parity_any_one_server_may_fail_and_is_rebuilt_as_it_was(cjs, seed):
    pick = random.Random(seed)
    store = Store(cjs, pick.randint(2, 5))
    block = pick.choice([4, 7, 64, 1000])
    size = pick.choice([1, block, block * (len(store.servers) - 1) * 3, pick.randint(1, 5000), pick.randint(1, 5000)])
    store.put("r", size + 1, "--parity", "--block", block)
    earlier = store.files()
    data = store.put("r", size, "--parity", "--block", block)
    whole = store.files()
    victim = pick.choice([index for index, files in enumerate(whole) if files["r.stripe"]])
    server, length = store.servers[victim], len(whole[victim]["r.stripe"])
    match seed % 6:
        case 0:
            shutil.rmtree(server)
        case 1:
            store.damage(victim, "r", pick.randrange(length))
        case 2:
            os.truncate(server / "r.stripe", pick.randrange(length))
        case 3:
            (server / "r.stripe").unlink()
        case 4:
            (server / "r.manifest").write_bytes(whole[victim]["r.manifest"][:-5])
        case 5 if len(store.servers) > 2:  # from a backup; of two copies stored in one second, neither is the later
            for name, content in earlier[victim].items():
                (server / name).write_bytes(content)
        case 5:
            (server / "r.manifest").unlink()

    assert store.get("r") == data
    done = store("verify", "r", check=False)
    assert done.returncode == 1 and f"server {victim} " in done.stdout and "nothing is lost" in done.stdout
    server.mkdir(exist_ok=True)
    assert store("rebuild").stdout == f"r: rebuilt on {server}\n"
    assert store.files() == whole
    assert store("rebuild", "r").stdout == "r: whole already\n"


def test_a_new_server_takes_the_place_of_a_lost_one(store, cjs):
    data = store.put("r", 5000, "--parity", "--block", 100)
    store.put("plain", 5000, "--block", 100)
    shutil.rmtree(lost := store.servers[1])
    assert store.states() == {"r": "degraded", "plain": "broken"}
    assert "no such directory" in store.refusal("rebuild", "r")
    store.servers.remove(lost)
    store.configure()
    assert store.get("r") == data
    assert "name a server to take the place of" in store.refusal("rebuild", "r")
    assert "is also on" in store.refusal("rm", "r")

    store.servers.insert(0, cjs.home / "new")
    store.servers[0].mkdir()
    store.configure()
    assert "stored without --parity" in store.refusal("rebuild")
    assert store.states() == {"r": "whole", "plain": "broken"}
    shutil.rmtree(store.servers[1])
    assert store.get("r") == data
    assert "stays there" in store.refusal("rm", "r", "plain")
    assert store.states() == {}


def test_parity_mends_one_block_of_each_round_and_no_more(store):
    data = store.put("r", 5000, "--parity", "--block", 100)
    whole = store.files()
    for server in range(3):
        store.damage(server, "r", 100 * server + 250)
    assert store.get("r") == data
    store("rebuild", "r")
    assert store.files() == whole

    store.damage(0, "r", 300)
    store.damage(2, "r", 399)
    damaged = store.files()
    for command in ("cat", "rebuild"):
        assert "parity makes up for only one server" in store.refusal(command, "r", *["-o", "x"] * (command == "cat"))
    assert store.files() == damaged


@pytest.mark.slow
def test_a_rebuild_does_not_undo_a_put_that_overtakes_it(store, cjs):
    """A stand-in for sync holds the rebuild before it takes its locks."""
    store.put("r", 500, "--parity", "--block", 100)
    (store.servers[0] / "r.stripe").unlink()
    gate = cjs.write("gate", "")
    slow = cjs.write("bin/sync", f"#!/bin/sh\necho >>{gate}.reached\nwhile [ -e {gate} ]; do sleep 0.02; done\n", 0o755)
    env = {"PATH": f"{slow.parent}:{cjs.env['PATH']}"}
    with cjs.popen("cjs", "stripe", "rebuild", "r", env=env, stderr=subprocess.PIPE) as rebuild:
        try:
            wait_until((cjs.work / "gate.reached").exists, "the rebuild to have its data")
            data = store.put("r", 600, "--parity", "--block", 100)
        finally:
            gate.unlink()
        assert "stored again or removed meanwhile" in rebuild.communicate()[1]
    store("verify")
    assert store.get("r") == data


@pytest.mark.slow
def test_memory_does_not_grow_with_what_is_put_or_read(store, cjs):
    script = """head -c 120000000 /dev/zero | (ulimit -d 110000; cjs-stripe put --parity - r)
        (ulimit -d 110000; cjs-stripe cat r) | wc -c"""
    listed = {"CJS_STORAGE": "\n".join(map(str, store.servers))}
    assert cjs.run("sh", "-ec", script, env=listed).stdout.splitlines()[-1] == "120000000"
    assert cjs.run("sh", "-c", "cjs stripe cat r | head -c 1").stderr == ""


@pytest.mark.parametrize("tools", ["gnu", pytest.param("without GNU dd", marks=pytest.mark.slow)])
def test_servers_behind_sshd(cjs, make_cluster, tools):
    host = make_cluster()
    host.run("mkdir a b c")
    trust(cjs, host)
    store = Store(cjs, 0)
    cjs.configure(storage=[f"ssh://{host.ssh}/~/{name}" for name in "abc"])
    if tools != "gnu":
        host.run(r"mkdir few; printf '#!/bin/sh\nexit 1\n' >few/dd; chmod +x few/dd")
        wrapper = f"#!/bin/bash\nexec {cjs.env['CJS_STRIPE_SSH']} \"${{@:1:$#-1}}\" 'PATH=~/few:$PATH sh'\n"
        cjs.env["CJS_STRIPE_SSH"] = str(cjs.write("ssh", wrapper, 0o755))
    data = store.put("r", 20_000_003, "--parity")
    host.run("rm a/*")
    store("rebuild", "r")
    host.run("printf damage | dd of=b/r.stripe bs=1 seek=5000000 conv=notrunc 2>&1")
    assert store.get("r") == data


def test_a_job_stripes_to_the_configured_servers_from_a_cluster_without_cjs(cjs, make_cluster):
    cluster, host = make_cluster(), make_cluster()
    host.run("mkdir a b")
    cluster.allow_login_to(host)
    trust(cjs, host)
    cjs.configure(cluster, storage=[f"ssh://{host.ssh}/~/{name}" for name in "ab"])
    script = "#!/bin/bash -l\nset -e\nseq 1000 | cjs stripe put --parity - numbers\ncjs stripe cat numbers | wc -l\n"
    submitted = cjs.run("qsub", input=script)
    assert submitted.stderr == ""
    assert cjs.output(submitted.stdout.strip()) == "numbers: 3893 bytes on 2 servers, with parity\n1000\n"
    assert cjs.run("cjs", "stripe", "cat", "numbers").stdout.split() == [str(number) for number in range(1, 1001)]
    assert sorted(path.name for path in cjs.work.iterdir()) == ["STDIN.e1", "STDIN.o1"]


@pytest.mark.slow
def test_a_job_on_this_machine_has_all_of_cjs(store, cjs):
    job = cjs.submit("cjs stripe put r -- echo made && cjs --version")
    assert cjs.output(job) == "r: 5 bytes on 3 servers\n" + cjs.run("cjs", "--version").stdout


@pytest.mark.slow
def test_a_node_where_the_program_does_not_run_builds_it(cjs, make_cluster):
    cjs.configure(make_cluster())
    script = r"""cd "$PBS_O_WORKDIR"; mkdir s; printf '\177ELF\0for another processor' >"$CJS_COMMANDS/stripe/sent"
        echo one | CXX=false cjs stripe put --server s - r; echo $?
        echo two | cjs stripe put --server s - r
        CXX=false cjs stripe cat --server s r"""
    job = cjs.submit(script)
    cjs.wait(job, timeout=400)
    assert cjs.output(job) == "127\nr: 4 bytes on 1 server\ntwo\n"
    assert "takes a C++17 compiler" in cjs.output(job, "e")
    assert sorted(path.name for path in cjs.work.iterdir()) == ["STDIN.e1", "STDIN.o1", "s"]


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_is_listed_mended_replaced_and_removed(cjs, version):
    shutil.copytree(FORMATS / f"stripe-{version}", cjs.home / "kept")
    store = Store(cjs, 0)
    store.servers = sorted((cjs.home / "kept").iterdir())
    store.configure()
    assert store.states() == {"c": "whole"}
    (store.servers[0] / "c.manifest").unlink()
    store("rebuild", "c")
    store("verify")
    assert np.load(io.BytesIO(store.get("c"))).tolist() == (2 * np.arange(256).reshape(16, 16)).tolist()
    assert store.put("c", 10) == store.get("c")
    store("rm", "c")
    assert not any(store.files())


@pytest.mark.skipif("CJS_RELEASED_BIN" not in os.environ, reason="needs the programs of the last release")
@pytest.mark.parametrize("options", ["--size 301x77 --block 256", "--size 0x5", "--size 900x900 --type float64"])
def test_what_the_last_release_stored_comes_back_the_same(store, cjs, options):
    released = Path(os.environ["CJS_RELEASED_BIN"])
    store.put("c", 5000, "--parity")
    cjs.run(released / "cjs-matsum", *options.split(), *(f"--server={server}" for server in store.servers))
    cjs.run(released / "cjs", "stripe", "cat", "c", "-o", "theirs")
    assert store.get("c") == (cjs.work / "theirs").read_bytes()
    stripes = [files["c.stripe"] for files in store.files()]
    cjs.run("cjs-matsum", *options.split())
    assert [files["c.stripe"] for files in store.files()] == stripes


@pytest.mark.slow
def test_the_commands_are_completed_and_in_the_man_page(cjs):
    manual = (Path(__file__).parents[2] / "etc/man/cjs-stripe.1").read_text().replace("\\-", "-")
    for command in complete(cjs, "cjs", "stripe", ""):
        assert f"cjs stripe {command}" in manual
        options = complete(cjs, "cjs", "stripe", command, "--")
        assert "--server" in options and all(option in manual for option in options)
    Store(cjs).put("result", 1)
    assert complete(cjs, "cjs", "stripe", "cat", "re") == ["result"]
