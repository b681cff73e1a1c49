"""What open connections cost the core while nothing happens on them."""

import subprocess

from clusters import wait_until

from .bench import Row
from .usage import cpu_share, sockets, threads

DELETED = 3  # the exit status of a blocking qsub whose job was deleted


def blocking_callers(bench):
    few, many = 10, bench.size(1000, 30)
    (cluster,) = bench.slurm(1)
    cluster.occupy()
    callers, jobs = [], []
    with bench.user(cluster.entry(poll="60s", max_queued=few)) as desk:
        script = desk.write("job.sh", "true\n")
        pid = desk.status()["pid"]

        def threads_with(count):
            while len(callers) < count:
                caller = desk.popen("qsub", "-Wblock=true", script, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
                callers.append(caller)
                with caller.stdout:
                    jobs.append(caller.stdout.readline().strip())
            cluster.wait_queue(few)
            wait_until(lambda: sockets(pid) > count, "every caller to be connected")
            return threads(pid)

        before, after = threads_with(few), threads_with(many)
        assert all(caller.poll() is None for caller in callers)
        # From the back, so that none is sent to the cluster meanwhile.
        desk.run("qdel", *reversed(jobs))
        wait_until(lambda: all(caller.poll() == DELETED for caller in callers), "every caller to hear of its job")
    what = f"{many:,} callers of `qsub -W block=true`: the core's threads"
    yield Row(what, str(after), f"with {few}: {before}", "no more", after <= before)


def idle_hosts(bench):
    few, many, idle = bench.size((30, 300, 15), (2, 6, 1))
    host = bench.lab.start("host", "pc", sshd_config=[f"MaxStartups {many}"])

    def entry(number):
        """Entries share a link unless their logins differ, if only in the name of a file."""
        known_hosts = host.root / f"known_hosts.{number}"
        known_hosts.write_text(host.known_hosts.read_text())
        return host.entry(name=f"pc{number}", known_hosts=str(known_hosts))

    entries = [entry(number) for number in range(many)]
    with bench.user() as desk:

        def reachable():
            return sum(cluster["reachable"] for cluster in desk.status()["clusters"].values())

        def threads_with(count):
            desk.configure(*entries[:count])
            desk.run("pbsnodes", "-a", timeout=None)  # it logs in to each host that has not been seen
            wait_until(lambda: reachable() == count, lambda: f"{count} hosts to be reachable, not {reachable()}")
            assert host.logins() >= count
            return threads(desk.status()["pid"])

        before, after = threads_with(few), threads_with(many)
        share = cpu_share(desk.status()["pid"], idle)
        assert reachable() == many
    what = f"{many} idle hosts that have been logged in to: the core's CPU"
    yield Row(what, f"{share:.2%}", "", "under 2%", share < 0.02)
    yield Row("its threads", str(after), f"with {few}: {before}", "no more", after <= before)
