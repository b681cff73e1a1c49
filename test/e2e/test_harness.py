"""What the other tests take for granted about the loopback clusters."""

import subprocess

import pytest
from clusters import wait_until


def test_a_cluster_sees_the_shared_directory_but_not_ours_or_anothers(cjs, clusters, shared):
    first, second, _ = clusters
    script = f"for d in {cjs.work} {second.home} {first.home} {shared.path}; do [ -d $d ] && echo $d; done; id -un"
    seen = subprocess.run([*first.ssh_command(), script], capture_output=True, text=True, check=True).stdout
    assert seen.split() == [str(first.home), str(shared.path), first.user]


def test_a_cluster_listens_only_on_loopback(cluster):
    assert cluster.address.startswith("127.")
    listening = [line.split()[3] for line in cluster.run("ss -Hltnp").splitlines() if "pid=" in line]
    assert listening and all(socket.startswith("127.") for socket in listening)


@pytest.mark.slow
def test_a_job_waits_until_the_cluster_is_freed(make_cluster, shared):
    cluster = make_cluster("slurm")
    cluster.occupy()
    job = cluster.run(f"sbatch --parsable -o /dev/null --wrap 'touch {shared.path}/ran'").strip()
    assert cluster.queue() == [job] and not (shared.path / "ran").exists()
    cluster.free()
    wait_until((shared.path / "ran").exists)


def test_find_passes_over_what_vanishes_and_reports_other_errors(make_cluster):
    host = make_cluster()
    host.run("mkdir -p tree/going/inner; touch 'tree/stays\nhere'")
    assert host.find("tree", "-name going -exec rm -r {} ';' -false -o -type f") == ["tree/stays\nhere"]
    with pytest.raises(RuntimeError, match="-nonsense"):
        host.find("tree", "-nonsense")
