import subprocess
import sys

import pytest
from clusters.lab import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["race", "trial"])
def test_the_demo_bears_out_its_claims(mode):
    shown = subprocess.run([sys.executable, REPOSITORY / "test/demo.py", mode], capture_output=True, text=True)
    assert shown.returncode == 0 and "started once" in shown.stdout, shown.stdout + shown.stderr
