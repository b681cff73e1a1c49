"""cjs-matsum, against NumPy. With CJS_MATSUM_DEVICE=gpu every sum here is made on the GPU."""

import io
import itertools
import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from clusters import wait_until

DEVICE = os.environ.get("CJS_MATSUM_DEVICE", "cpu")
GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"]
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
TYPES += [] if DEVICE == "gpu" else ["longdouble", "clongdouble"]
WHOLE = ["c.manifest", "c.stripe"]


class Storage:
    def __init__(self, desk, count=2):
        self.desk = desk
        desk.env |= {name: os.environ[name] for name in GPU_VARIABLES if name in os.environ}
        self.servers = [desk.work / f"it's $ser ver\\{index}" for index in range(count)]
        for server in self.servers:
            server.mkdir(exist_ok=True)
        self.options = [f"--server={server}" for server in self.servers]

    def command(self, *arguments):
        return ["cjs-matsum", "--device", DEVICE, "--json", *self.options, *arguments]

    def sum(self, *arguments):
        report = json.loads(self.desk.run(*self.command(*arguments)).stdout)
        assert all(run["device"] == DEVICE for run in (report if isinstance(report, list) else [report]))
        return report

    def add(self, a, b, *arguments):
        np.save(self.desk.work / "a.npy", a)
        np.save(self.desk.work / "b.npy", b)
        return self.sum("a.npy", "b.npy", *arguments)

    def refusal(self, *arguments, **how):
        done = self.desk.run(*self.command(*arguments), check=False, **how)
        assert (done.returncode, done.stdout) == (1, ""), done
        return done.stderr

    def stripe(self, *words, check=True):
        return self.desk.run("cjs", "stripe", *words, *self.options, "c", check=check)

    def result(self):
        self.stripe("cat", "-o", "c.npy")
        return np.load(self.desk.work / "c.npy")

    def files(self):
        return [sorted(path.name for path in server.iterdir()) for server in self.servers]

    def integers(self, server):
        return [
            int(word)
            for word in self.desk.run("od", "-An", "-v", "-i", self.servers[server] / "c.stripe").stdout.split()
        ]


@pytest.fixture
def storage(cjs):
    return Storage(cjs)


def random_matrix(shape, dtype, seed):
    random = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = random.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), endpoint=True)
    elif dtype.kind == "b":
        values = random.random(shape) < 0.5
    else:
        values = random.standard_normal(shape) + (1j * random.standard_normal(shape) if dtype.kind == "c" else 0)
    return np.asarray(values).astype(dtype)


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.char in "gG":  # some of a long double's bytes are padding
        np.testing.assert_array_equal(got, expected)
    else:
        assert got.tobytes() == expected.tobytes()


def numbered(side):
    return np.arange(side * side, dtype=np.int32).reshape(side, side)


@pytest.mark.parametrize("tile", [8, 4])
def test_16x16_puts_the_shares_of_two_clients_in_each_block(storage, tile):
    storage.add(numbered(16), 0 * numbered(16), "--tile", tile, "--clients", 8, "--block", 256)
    shares = numbered(16).reshape(8, -1)
    assert storage.integers(0) == shares[[0, 1, 4, 5]].ravel().tolist()
    assert storage.integers(1) == shares[[2, 3, 6, 7]].ravel().tolist()


def test_128x128_gives_each_server_1024_integers_of_every_client(storage):
    storage.add(numbered(128), 0 * numbered(128), "--tile", 8, "--clients", 8, "--block", 4096)
    halves = numbered(128).reshape(8, 2, 1024)
    assert [storage.integers(server) for server in (0, 1)] == [halves[:, half].ravel().tolist() for half in (0, 1)]
    assert storage.files() == [WHOLE, WHOLE]
    assert len({(server / "c.manifest").read_bytes() for server in storage.servers}) == 1


def test_the_dump_has_tiles_dealt_in_turn_and_then_shares(storage, cjs):
    a = numbered(18)
    storage.add(a, a, "--tile", 4, "--clients", 9, "--dump", "dump")
    storage.add(a, a, "--tile", 4, "--clients", 3, "--dump", "dump")
    tiles = [(a + a)[top : top + 4, left : left + 4].ravel() for top in range(0, 18, 4) for left in range(0, 18, 4)]
    for client in range(3):
        assert_same(np.fromfile(cjs.work / f"dump/client{client}.before", np.int32), np.concatenate(tiles[client::3]))
        assert_same(np.fromfile(cjs.work / f"dump/client{client}.after", np.int32), (a + a).reshape(3, -1)[client])
    assert len(list((cjs.work / "dump").iterdir())) == 6


@pytest.mark.parametrize(
    ("shape", "a_type", "b_type", "orders", "servers", "options"),
    [
        ((37, 53), "<i4", "<i4", "CC", 2, "--tile 8 --clients 8 --block 256"),
        ((37, 53), "<f4", "<f4", "FF", 3, "--tile 4 --clients 5 --block 12 --window 1000"),
        ((37, 53), "<f8", "<f8", "CF", 2, "--block 4096 --window 104"),
        ((601, 9), "<i4", "<i4", "FC", 1, "--block 100 --window 4096 --threads 3"),
        ((1, 5003), "<f4", "<f4", "FF", 2, "--tile 7 --clients 300 --window 4000"),
        ((5003, 1), ">f8", "<f8", "CC", 2, "--clients 2 --block 8"),
        ((20, 30), "<i4", ">f4", "FC", 2, "--tile 64 --window 800"),
        ((1, 1), "<i4", "<i4", "CC", 3, "--tile 8 --clients 8"),
        ((0, 7), "<f4", "<f4", "CC", 2, ""),
        ((7, 0), "<f4", "<f4", "FF", 2, "--tile 4"),
        ((9001, 67), "<i4", "<i4", "FC", 2, "--threads 2"),
        ((3, 70001), "<f8", "<f8", "FC", 2, "--threads 3"),
        ((1031, 1033), "<f4", "<f4", "CF", 2, "--window 270000 --threads 1"),
        ((1031, 1033), "<f4", "<f4", "FC", 2, "--window 100000 --tile 8"),
        ((), "<i8", ">i8", "CF", 2, ""),
        ((), "u1", "<f2", "CC", 2, "--tile 4"),
        ((1001,), "<i8", "<u8", "CF", 2, "--window 800 --block 64"),
        ((0,), "<i8", "<i8", "CC", 2, ""),
        ((3, 0, 5), "<i2", "u1", "FC", 2, ""),
        ((5, 6, 7), "<i8", "<i8", "FC", 3, "--tile 4 --block 64 --parity"),
        ((1, 9, 1, 11, 1), ">u2", "i1", "FF", 2, ""),
        ((1, 70, 90), ">c8", "<f8", "FC", 2, "--window 8"),
        ((700, 3, 2, 530), ">f8", "<i2", "FF", 2, ""),
        ((33, 65, 17, 40), "i1", "<c16", "FF", 2, "--window 100000"),
        ((2,) * 15, "?", "?", "FC", 2, "--tile 3"),
        ((700, 900), "u1", "u1", "CF", 2, "--threads 1"),
    ],
)
def test_the_sum_is_numpys(cjs, shape, a_type, b_type, orders, servers, options):
    a = np.asarray(random_matrix(shape, a_type, 1), order=orders[0])
    b = np.asarray(random_matrix(shape, b_type, 2), order=orders[1])
    storage = Storage(cjs, servers)
    storage.add(a, b, *options.split())
    expected = np.asarray(a + b, order="C")
    assert_same(storage.result(), expected)
    saved = io.BytesIO()
    np.save(saved, expected)
    assert (cjs.work / "c.npy").read_bytes() == saved.getvalue()


def compare_types(storage, pairs):
    for turn, (a_type, b_type) in enumerate(pairs):
        a = np.asarray(random_matrix((9, 11), np.dtype(a_type).newbyteorder("<>"[turn % 2]), 1), order="CFC"[turn % 3])
        b = random_matrix((9, 11), b_type, 2)
        storage.add(a, b, *["--tile", 4] * (turn % 5 == 0))
        assert_same(storage.result(), a + b)


def test_each_type_is_summed_as_by_numpy(storage):
    compare_types(storage, [*zip(TYPES, TYPES, strict=True), ("i1", "u1"), ("u4", "i2"), ("i2", "f2"), ("i4", "c8")])


@pytest.mark.slow
def test_each_pair_of_types_is_summed_as_by_numpy(storage):
    compare_types(storage, itertools.product(TYPES, TYPES))


def test_every_float16_is_summed_and_widened_as_by_numpy(storage):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    others = [every, -every, np.roll(every, 1), np.roll(every, 11 << 10), np.random.default_rng(1).permutation(every)]
    for a, b in [(np.stack([every] * len(others)), np.stack(others)), (every, np.zeros(2**16, np.float32))]:
        storage.add(a, b)
        with np.errstate(all="ignore"):
            got, expected = storage.result(), a + b
        assert_same(np.isnan(got), np.isnan(expected))
        assert_same(got[~np.isnan(got)], expected[~np.isnan(got)])


def test_the_servers_are_those_of_the_configuration(storage, cjs):
    storage.options = []
    assert "`storage` in the configuration" in cjs.run(*storage.command("--size", "4x4"), check=False).stderr
    cjs.configure(storage=list(map(str, storage.servers)))
    assert storage.sum("--size", "2x3x4", "--type", "uint16")["shape"] == [2, 3, 4]
    assert storage.files() == [WHOLE, WHOLE]
    assert (storage.result().shape, storage.result().dtype) == ((2, 3, 4), np.uint16)
    cjs.config.write_text("storage: {a: b}\n")
    assert f"{cjs.config}:1" in cjs.run(*storage.command("--size", "4x4"), check=False).stderr


def test_overflow_and_the_edges_of_floats_are_numpys(storage):
    limits = np.array([[2**31 - 1, -(2**31), -1]], np.int32)
    storage.add(limits, limits)
    assert storage.result().tolist() == [[-2, 0, -2]]
    a = np.array([[3e38, 1e-45, -0.0, np.inf, np.nan]], np.float32)
    storage.add(a, a)
    assert_same(storage.result()[:, :4], np.array([[np.inf, 3e-45, -0.0, np.inf]], np.float32))
    assert np.isnan(storage.result()[0, 4])


def test_one_command_compares_tile_sizes(storage, cjs):
    arguments = ["--size", "40x50", "--tile", "4,8,auto", "--clients", 8]
    reports = storage.sum(*arguments)
    assert [report["tile"] for report in reports] == [4, 8, None]
    assert {"sum", "exchange", "send"} <= set(reports[0]["seconds"])
    assert [server["bytes"] for server in reports[0]["servers"]] == [8000, 0]
    assert reports[0]["servers"][0]["write_seconds"] > 0
    text = cjs.run(*(word for word in storage.command(*arguments) if word != "--json")).stdout
    assert f"ran on the {DEVICE.upper()}" in text
    assert "tile 4x4 8x8 auto" in " ".join(text.split())
    assert [line.count(" s") for line in (line[28:] for line in text.splitlines() if line.startswith("phase"))] == [
        3
    ] * 3


def test_a_seed_gives_the_same_matrices_whatever_the_way(storage):
    results = []
    for options in ("", "--tile 4 --window 48 --threads 3", "--seed 2"):
        storage.sum("--size", "9x31", "--type", "float32", *options.split())
        results.append(storage.result())
    assert_same(results[0], results[1])
    assert (results[0] != results[2]).all() and 0.8 < results[0].mean() < 1.2


def test_memory_does_not_grow_with_the_matrix(storage):
    small, large = (
        storage.sum("--size", f"{rows}x1000", "--window", 100000, "--block", 1024) for rows in (1000, 12000)
    )
    assert 0 < large["peak_memory_bytes"] < small["peak_memory_bytes"] + 8_000_000


def test_without_a_gpu_only_auto_falls_back(storage, cjs):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU can be used" in storage.refusal("--size", "4x4", "--device", "gpu", env=hidden)
    report = json.loads(cjs.run(*storage.command("--size", "4x4", "--device", "auto"), env=hidden).stdout)
    assert report["device"] == "cpu" and report["why_no_gpu"]


def test_bad_inputs_are_named(storage, cjs):
    np.save(cjs.work / "good.npy", numbered(4))
    np.save(cjs.work / "other.npy", numbered(5))
    np.save(cjs.work / "words.npy", numbered(4).astype("U3"))
    np.save(cjs.work / "fields.npy", np.zeros((4, 4), "i4,f4"))
    np.save(cjs.work / "flat.npy", numbered(4).ravel())
    np.savez(cjs.work / "zip.npz", numbered(4))
    cjs.write("cut.npy", (cjs.work / "good.npy").read_bytes()[:-1])
    cjs.write("text.csv", "1,2\n3,4\n")
    for name, cause in {
        "other.npy": "the shapes differ: good.npy is 4x4 and other.npy is 5x5",
        "words.npy": "words.npy: its type '<U3' is not integer",
        "fields.npy": "fields.npy: its elements have fields",
        "flat.npy": "good.npy is 4x4 and flat.npy is 16",
        "zip.npz": "zip.npz: this is a .npz archive",
        "cut.npy": "cut.npy: the file is cut off: 4x4 int32 needs 192 bytes and it has 191",
        "text.csv": "text.csv: this is not a .npy file",
        "none.npy": "none.npy: No such file",
    }.items():
        assert cause in storage.refusal("good.npy", name)
    assert storage.files() == [[], []]


def test_a_missing_or_repeated_server_is_named(storage):
    assert "server 2 (nowhere): no such directory" in storage.refusal("--size", "4x4", "--server", "nowhere")
    assert "the same directory" in storage.refusal("--size", "4x4", "--server", f"{storage.servers[0]}/.")
    assert storage.files() == [[], []]


def test_damage_is_named_by_server_and_block(storage, cjs):
    storage.add(numbered(32), numbered(32), "--block", 256)
    assert storage.stripe("verify").stdout == "c: 32x32 int32, 16 of 16 blocks are good\n"
    first, second = (server / "c.stripe" for server in storage.servers)
    with open(second, "r+b") as stripe:
        stripe.seek(2 * 256 + 7)
        stripe.write(b"\xff")
    os.truncate(first, 6 * 256 + 1)
    done = storage.stripe("verify", check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        f"server 1 ({second.parent}): block 5, at byte 512 of c.stripe, is damaged",
        f"server 0 ({first.parent}): block 12, at byte 1536 of c.stripe, and all after it are missing: "
        "the file is cut off",
        "c: 32x32 int32, 13 of 16 blocks are good",
    ]
    kept = cjs.write("out/c.npy", "precious")
    done = storage.stripe("cat", "-o", kept, check=False)
    assert done.returncode == 1 and "block 5" in done.stderr
    assert [path.read_text() for path in kept.parent.iterdir()] == ["precious"]
    second.unlink()
    assert f"server 1 ({second.parent}): c.stripe is missing" in storage.stripe("verify", check=False).stdout
    shutil.rmtree(second.parent)
    assert "6 of 16 blocks are good" in storage.stripe("verify", check=False).stdout


def test_one_good_manifest_is_enough_and_the_servers_may_be_in_any_order(storage):
    storage.add(numbered(32), numbered(32), "--block", 256)
    manifest = storage.servers[0] / "c.manifest"
    manifest.write_text(manifest.read_text().replace("int32", "float32"))
    assert_same(storage.result(), 2 * numbered(32))
    done = storage.stripe("verify", check=False)
    assert done.returncode == 1 and f"server 0 ({manifest.parent}): c.manifest is damaged: line" in done.stdout
    storage.options.reverse()
    assert_same(storage.result(), 2 * numbered(32))
    storage.options.pop()
    assert "in this order" in storage.stripe("cat", check=False).stderr


@pytest.mark.parametrize("how", ["exit 1", "kill -9 0"])
def test_a_run_that_fails_at_any_rename_leaves_the_earlier_result(storage, cjs, how):
    """A stand-in for mv fails once, or kills the whole run as a power cut would."""
    script = f'#!/bin/sh\necho >>"$COUNT"\n[ "$(wc -l <"$COUNT")" != "$AT" ] || {how}\nexec /bin/mv "$@"\n'
    path = f"{cjs.write('bin/mv', script, 0o755).parent}:{cjs.env['PATH']}"
    storage.add(numbered(16), numbered(16), "--block", 256)
    for rename in range(1, 7):
        env = {"PATH": path, "COUNT": str(cjs.write("count", "")), "AT": str(rename)}
        assert (
            cjs.popen(*storage.command("--size", "20x20", "--block", 64), env=env, start_new_session=True).wait() != 0
        )
        assert_same(storage.result(), 2 * numbered(16))
        if how == "exit 1":
            assert rename == 6 or storage.files() == [WHOLE, WHOLE]
        for left in [path for server in storage.servers for path in server.glob("c.lock")]:
            left.rmdir()
        storage.add(numbered(16), numbered(16), "--block", 256)
        assert not [name for names in storage.files() for name in names if name.endswith(".old")]


def test_a_run_that_is_killed_leaves_nothing(storage, cjs):
    with cjs.popen(*storage.command("--size", "100000x100000", "--window", 4096)) as run:
        wait_until(lambda: any(path.stat().st_size for path in storage.servers[1].iterdir()), "the first blocks")
        run.send_signal(signal.SIGKILL)
    wait_until(lambda: storage.files() == [[], []], "the servers to clean up")
    assert "no server has a whole result named c" in storage.stripe("cat", check=False).stderr


def test_runs_of_one_name_at_once_leave_one_whole_result(storage, cjs):
    commands = [storage.command("--size", "50x50", "--block", 64, "--seed", seed) for seed in range(3)]
    runs = [cjs.popen(*command, stdout=subprocess.DEVNULL) for command in commands]
    assert [run.wait() for run in runs] == [0, 0, 0]
    storage.stripe("verify")
    wait_until(lambda: storage.files() == [WHOLE, WHOLE], "the servers to clean up")
