"""A test double for ssh: a shell on this machine, behind a link that carries at most argv[1] bytes a second."""

import fcntl
import os
import subprocess
import sys
import time

PIECE = 1 << 20
# An idle link saves up no more than this, which makes up for waking late from a sleep.
CREDIT_SECONDS = 0.02

rate = int(sys.argv[1])
with subprocess.Popen(["sh"], stdin=subprocess.PIPE) as shell:
    os.close(1)
    fcntl.fcntl(shell.stdin, fcntl.F_SETPIPE_SZ, PIECE)
    free_at = 0.0
    while moved := os.splice(0, shell.stdin.fileno(), PIECE):
        free_at = max(free_at, time.monotonic() - CREDIT_SECONDS) + moved / rate
        time.sleep(max(0.0, free_at - time.monotonic()))
sys.exit(shell.returncode)
