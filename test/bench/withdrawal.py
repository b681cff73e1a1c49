"""How long the losing copies stay in their queues after the winner's script has started.

PYTHONPATH=test /usr/bin/python3 test/bench/withdrawal.py [ROUNDS]

The times are upper bounds: each queue is watched with squeue, as fast as that answers.
"""

import contextlib
import statistics
import sys
import time

from clusters import Desk, Lab, Shared, wait_until


def one_round(desk, clusters, shared, holder_wins):
    for cluster in clusters:
        cluster.occupy()
    job = desk.submit(f"date +%s.%N >{shared.path}/began\n" + shared.await_release())
    for cluster in clusters:
        cluster.wait_queue(1)
    copies = desk.wait_for(job, lambda shown: "(holder)" in str(shown.get("copy")))["copy"]
    winner = next(cluster for cluster in clusters if ("(holder)" in copies[cluster.name]) == holder_wins)
    winner.free()
    for loser in set(clusters) - {winner}:
        loser.run('while [ -n "$(squeue -h -t PD)" ]; do sleep 0.02; done')
    gone = time.time()
    shared.release()
    desk.wait(job)
    for cluster in clusters:
        cluster.free()
    wait_until(lambda: not winner.queue(), "the winner's end")
    return gone - float((shared.path / "began").read_text())


def main(rounds):
    with Lab() as lab, contextlib.closing(Desk(lab.new_directory("user"))) as desk:
        clusters = lab.start_many("slurm", ["alpha", "beta", "gamma"])
        desk.configure(*(cluster.entry(poll="60s") for cluster in clusters))
        for winner, holder_wins in (("the holder", True), ("another copy", False)):
            seconds = [one_round(desk, clusters, Shared(lab.shared), holder_wins) for _ in range(rounds)]
            print(f"{winner} wins: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s of {rounds}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
