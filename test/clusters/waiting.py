"""Looking at things that cjs is still changing."""

import glob
import time

PATIENCE_SECONDS = 120


def wait_until(condition, what="", timeout=PATIENCE_SECONDS):
    """Returns the first true value of condition(). `what` may be a function, which is called on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what() if callable(what) else what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.4)
    return value


def paths_in(directory, pattern):
    """As Path.glob, which fails if a directory vanishes on the way."""
    return [directory / name for name in glob.glob(pattern, root_dir=directory, recursive=True, include_hidden=True)]
