"""All that runs on a cluster, with another program as its /bin/sh."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import wait_until
from clusters.host import Host

SLOW = pytest.mark.slow


@pytest.fixture
def site_with(make_cluster, monkeypatch):
    def site_with(shell, kind, busybox_tools):
        # Mounting follows the link /bin/sh, and each of these shells acts as sh under that name.
        overlays = Host._scheduler_overlays
        program = Path(shutil.which(shell)).resolve()
        monkeypatch.setattr(Host, "_scheduler_overlays", lambda site: overlays(site) | {"/bin/sh": program})
        site = make_cluster(kind)
        assert site.run(f"cmp /bin/sh {program} && echo same") == "same\n"
        if busybox_tools:
            for tool in subprocess.check_output(["busybox", "--list"], text=True).split():
                (site.bin / tool).symlink_to(program)
        return site

    return site_with


@pytest.mark.parametrize(
    ("shell", "kind", "busybox_tools"),
    [
        ("busybox", "host", True),
        ("ksh", "pbspro", False),
        *(pytest.param(shell, "host", False, marks=SLOW) for shell in ("dash", "busybox", "ksh", "bash")),
        *(pytest.param(shell, "pbspro", False, marks=SLOW) for shell in ("dash", "bash")),
        *(pytest.param("busybox", kind, True, marks=SLOW) for kind in ("pbspro", "torque", "nqsv", "nqs")),
        *(pytest.param("ksh", kind, False, marks=SLOW) for kind in ("torque", "nqsv", "nqs")),
    ],
)
def test_jobs_run_come_home_and_can_be_deleted(cjs, site_with, shared, shell, kind, busybox_tools):
    site = site_with(shell, kind, busybox_tools)
    cjs.configure(site)
    big = os.urandom(1_500_000)
    cjs.write("big", big)
    cjs.write("deep/it's $odd\n*", "odd\n")
    cjs.write("tool", '#!/bin/sh\necho "$GREETING" >>log; cat deep/*; cp big new; exit 4\n', 0o755)
    cjs.write("log", "first\n")
    job = cjs.submit("./tool", "-d.", "-v", "GREETING=a b")
    assert cjs.wait(job)["Exit_status"] == 4 and cjs.output(job) == "odd\n"
    assert (cjs.work / "log").read_text() == "first\na b\n" and (cjs.work / "new").read_bytes() == big

    job = cjs.submit("trap 'echo caught >last; exit' TERM\n" + shared.record_start() + shared.await_release(), "-d.")
    wait_until(shared.starts)
    cjs.run("qdel", job)
    assert cjs.wait(job)["Exit_status"] != 0
    if not kind.startswith("nqs"):  # there a job is deleted without a signal that it can catch
        assert (cjs.work / "last").read_text() == "caught\n"
    assert sorted(path.name for path in (cjs.work / "deep").iterdir()) == ["it's $odd\n*"]
    site.wait_queue(0)


def test_functions_and_options_that_a_profile_exports_to_bash_as_sh(cjs, site_with):
    site = site_with("bash", "host", False)
    shadowed = "cd echo printf read kill ls rm cat mkdir ln tar"
    profile = f'for f in {shadowed}; do eval "$f() {{ builtin echo no; return 1; }}"; export -f $f; done\n'
    (site.home / ".profile").write_text(profile + "set -euo pipefail; export SHELLOPTS\n")
    cjs.configure(site)
    cjs.write("in", "text\n")
    assert cjs.output(cjs.submit("#!/bin/sh\ncommand cat in", "-d.")) == "text\n"
