"""The templates on the test clusters, and storage servers behind a real sshd."""

import shlex
import shutil

import numpy as np
import pytest

QUICK_BUILD = {"CXXFLAGS": "-O0", "NVCC": "none"}
QSUB = ["qsub", "-v", ",".join(f"{name}={value}" for name, value in QUICK_BUILD.items())]
BUILD_SECONDS = 400


def generated(seed, shape):
    """The integers of --size, from the definition of SplitMix64."""
    bits = np.uint64(seed) + np.arange(1, np.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return ((bits >> np.uint64(40)) % np.uint64(1000)).astype(np.int32).reshape(shape)


def assert_is_the_sum(path, shape=(128, 128)):
    np.testing.assert_array_equal(np.load(path), generated(2, shape) + generated(3, shape), strict=True)


def trust(cjs, *hosts):
    """ssh does not look in $HOME for its files, so it is told of them."""
    known_hosts = cjs.home / "known_hosts"
    known_hosts.write_text("".join(host.known_hosts.read_text() for host in hosts))
    keys = [f"-i{host.identity_file}" for host in hosts]
    cjs.env["CJS_STRIPE_SSH"] = shlex.join(["ssh", "-F/dev/null", f"-oUserKnownHostsFile={known_hosts}", *keys])


def test_the_template_runs_on_the_first_free_cluster_and_stripes_to_two_sshds(cjs, clusters, make_cluster):
    hosts = [make_cluster(), make_cluster()]
    for host in hosts:
        host.run("mkdir stripes")
        clusters[1].allow_login_to(host)
    trust(cjs, *hosts)
    cjs.configure(*clusters, storage=[f"ssh://{host.ssh}/~/stripes" for host in hosts])
    directory = cjs.work / "sum"
    cjs.run("cjs", "template", "new", "matrix-sum", directory)
    before = set(directory.rglob("*"))
    for cluster in clusters:
        cluster.occupy()
    job = cjs.run(*QSUB, "tile8.pbs", cwd=directory).stdout.strip()
    clusters[1].free()
    attributes = cjs.wait(job, timeout=BUILD_SECONDS)

    assert (attributes["Exit_status"], attributes["exec_cluster"]) == (0, clusters[1].name), cjs.output(job)
    assert "ran on the CPU" in cjs.output(job)
    assert [host.run("ls stripes; wc -c <stripes/c8.stripe").split() for host in hosts] == [
        ["c8.manifest", "c8.stripe", "32768"]
    ] * 2
    cjs.run("cjs", "stripe", "cat", "c8", "-o", "c8.npy")
    assert_is_the_sum(cjs.work / "c8.npy")
    new = {path.relative_to(directory).parts[0] for path in set(directory.rglob("*")) - before}
    assert new == {"dump-c8", f"matsum-tile8.o{job.split('.')[0]}"}


@pytest.mark.slow
@pytest.mark.parametrize("script", ["tile4", "large"])
def test_the_template_runs_on_each_kind_and_without_storage_brings_the_stripes_home(cjs, each_kind, script):
    cjs.configure(each_kind)
    cjs.run("cjs", "template", "new", "matrix-sum", ".")
    path = cjs.work / f"{script}.pbs"
    path.write_text(path.read_text().replace("16384x16384 --type float32 --name large", "128x128 --name c4"))
    job = cjs.run(*QSUB, path.name).stdout.strip()
    assert cjs.wait(job, timeout=BUILD_SECONDS)["Exit_status"] == 0, cjs.output(job)
    cjs.run("cjs", "stripe", "cat", "c4", "-o", "c4.npy", "--server", "server0", "--server", "server1")
    assert_is_the_sum(cjs.work / "c4.npy")


@pytest.mark.slow
def test_the_template_builds_the_kernels_where_there_is_nvcc(cjs):
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc")
    cjs.run("cjs", "template", "new", "matrix-sum", ".")
    env = {"NVCC": nvcc, "PBS_NGPUS": "1", "CXXFLAGS": "-O0"}
    done = cjs.run("sh", "run.sh", "--size", "4x4", env=env, timeout=BUILD_SECONDS, check=False)
    assert "ran on the GPU" in done.stdout or "in cudaSetDevice" in done.stderr, done.stderr


def mandelbrot(rows, columns):
    row, column = np.indices((rows, columns))
    real, imaginary = -2 + 3.0 * column / columns, -1.5 + 3.0 * row / rows
    x, y, steps = np.zeros((3, rows, columns))
    for _ in range(255):
        inside = x * x + y * y <= 4
        x, y = np.where(inside, x * x - y * y + real, x), np.where(inside, 2 * x * y + imaginary, y)
        steps += inside
    return steps.astype(np.uint16)


@pytest.mark.parametrize("compiler", ["c++", pytest.param("nvcc", marks=pytest.mark.slow)])
def test_the_template_with_a_kernel_of_ones_own_stripes_its_output(cjs, make_cluster, compiler):
    nvcc = "none" if compiler == "c++" else shutil.which("nvcc") or pytest.skip("needs nvcc")
    cjs.configure(make_cluster())
    cjs.run("cjs", "template", "new", "own-kernel", ".")
    script = cjs.work / "job.pbs"
    script.write_text(script.read_text().replace("4096 4096", "37 53"))
    kernel = cjs.work / "main.cu"
    kernel.write_text(kernel.read_text().replace("16 << 20", "1000"))
    variables = f"NVCC={nvcc},CXXFLAGS=-O0,CUDA_VISIBLE_DEVICES=-1"
    job = cjs.run("qsub", "-v", variables, "job.pbs").stdout.strip()
    assert cjs.wait(job, timeout=BUILD_SECONDS)["Exit_status"] == 0, cjs.output(job)
    assert cjs.output(job) == "running on the CPU\npicture.npy: 4050 bytes on 2 servers\n"
    cjs.run("cjs", "stripe", "cat", "picture.npy", "-o", "picture.npy", "--server", "server0", "--server", "server1")
    np.testing.assert_array_equal(np.load(cjs.work / "picture.npy"), mandelbrot(37, 53), strict=True)


def test_templates_are_found_beside_the_program_and_overwrite_nothing(cjs):
    prefix = cjs.home / "prefix"
    shutil.copytree(cjs.bin.parent / "share/cjs/templates", prefix / "share/cjs/templates")
    (prefix / "bin").mkdir()
    program = shutil.copy(cjs.bin / "cjs", prefix / "bin")
    cjs.write(prefix / "share/cjs/templates/ours/README", "The site's own\nand more\n")
    listed = cjs.run(program, "template", "list").stdout.splitlines()
    assert listed[0].startswith("matrix-sum    C = A + B") and "ours          The site's own" in listed
    assert "the nearest is matrix-sum" in cjs.run(program, "template", "new", "matsum", "x", check=False).stderr
    mine = cjs.write("mine/run.sh", "precious")
    assert "not an empty directory" in cjs.run(program, "template", "new", "matrix-sum", "mine", check=False).stderr
    assert [path.read_text() for path in mine.parent.iterdir()] == ["precious"]


def test_a_server_that_is_full_or_down_is_named_and_keeps_the_earlier_result(cjs, make_cluster):
    host = make_cluster(tmpfs={"/tmp/it's small": "1m"}, profile="printf Welcome; echo 'Read the news' >&2")
    trust(cjs, host)
    (cjs.work / "here").mkdir()
    address = f"ssh://{host.ssh}/tmp/it's small"
    servers = ["--server", "here", "--server", address]
    cjs.run("cjs-matsum", "--size", "128x128", "--block", 4096, *servers)

    done = cjs.run("cjs-matsum", "--size", "1024x1024", *servers, check=False)
    assert done.returncode == 1 and f"server 1 ({address}): " in done.stderr and "No space left" in done.stderr
    cjs.run("cjs", "stripe", "cat", "c", "-o", "c.npy", *servers)
    assert_is_the_sum(cjs.work / "c.npy")

    # The same disk as a directory, from its own machine.
    shutil.copy(cjs.bin / "cjs-matsum", host.home)
    there = host.run("""cd /tmp/it*; ~/cjs-matsum --size 1024x1024 --server . 2>&1; echo $?; ls""")
    assert there == "cjs-matsum: server 0 (.): No space left on device\n1\nc.manifest\nc.stripe\n"

    host.stop_sshd()
    done = cjs.run("cjs-matsum", "--size", "4x4", *servers, check=False)
    assert f"server 1 ({address}): ssh: connect" in done.stderr
    assert sorted(path.name for path in (cjs.work / "here").iterdir()) == ["c.manifest", "c.stripe"]
