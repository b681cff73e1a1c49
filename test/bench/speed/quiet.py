"""What jobs that only wait cost the login node."""

import time

from clusters import wait_until
from clusters.forks import CountedLogin

from .bench import Row, submit_many

QUERIES_IN_AN_HOUR = 60  # at the default `poll`
MARGIN = 2  # seconds, around a status query


def hour_of_waiting(bench):
    """Counts between two status queries and across one, and scales both to an hour.

    The queries are so far apart that two looks at all gates, which come once a minute, fall between them.
    """
    copies, poll = bench.size((100, 150), (5, 8))
    (cluster,) = bench.slurm(1)
    cluster.occupy()
    login = CountedLogin(cluster)
    with bench.user(login.entry(poll=f"{poll}s", pack_up_to="off")) as desk:

        def queries():
            return desk.status()["clusters"][cluster.name]["status_queries"]

        def count_after_query(number):
            wait_until(lambda: queries() >= number, "a status query", timeout=2 * poll + 30)
            time.sleep(MARGIN)
            return login.processes()

        submit_many(desk, copies)
        cluster.wait_queue(copies)
        first = queries() + 1
        start = count_after_query(first)
        quiet_seconds = poll - 2 * MARGIN
        time.sleep(quiet_seconds)
        between = login.processes() - start
        assert queries() == first, "a status query fell into the quiet time"
        of_a_query = count_after_query(first + 1) - start - between
        desk.delete_all()
    of_queries = of_a_query * QUERIES_IN_AN_HOUR
    total = of_queries + round(between * 3600 / quiet_seconds)
    what = f"processes on the login node in an hour of waiting, with {copies} jobs"
    baseline = f"{QUERIES_IN_AN_HOUR} status queries: {of_queries:,}"
    yield Row(what, f"{total:,}", baseline, "those of the status queries", total == of_queries)
