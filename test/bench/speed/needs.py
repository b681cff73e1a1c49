"""What a script's needs cost qsub, once the clusters have answered for them."""

import shutil

from .bench import Row, median_seconds, milliseconds, shell_of

NEEDY = 'module load gcc/12\nexport PATH=~/bin:$PATH\ncd "$PBS_O_WORKDIR"\nperl -v\n./sim\n'


def qsub_with_needs(bench):
    clusters = bench.slurm(3)
    for cluster in clusters:
        cluster.occupy()
    seconds = {}
    for name, script in {"plain": "true\n", "needy": NEEDY}.items():
        with bench.user(*(cluster.entry(max_queued=1) for cluster in clusters)) as desk:
            shutil.copy(shutil.which("ls"), desk.work / "sim")
            assert desk.run("qsub", desk.write("job.sh", script)).stderr == ""
            seconds[name] = median_seconds(shell_of(desk), "qsub job.sh", bench.size(100, 5))
            desk.delete_all()
    yield Row(
        "`qsub` of a script that needs a module, a command and a program's libraries",
        milliseconds(seconds["needy"]),
        f"with no needs: {milliseconds(seconds['plain'])}",
        "under 1.5 times",
        seconds["needy"] < 1.5 * seconds["plain"],
    )
