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
