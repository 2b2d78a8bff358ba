"""Runs a command on a terminal, closes that once a file appears, and exits as the command does.

Usage: hang_up.py FILE COMMAND...
"""

import glob
import os
import pty
import select
import signal
import sys
import time

pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[2], sys.argv[2:])
deadline = time.monotonic() + 60
while not glob.glob(sys.argv[1], recursive=True) and time.monotonic() < deadline:
    if select.select([terminal], [], [], 0.02)[0]:
        os.read(terminal, 65536)
os.close(terminal)
# A shell passes the hangup on to its jobs, which may so get two.
time.sleep(0.05)
os.kill(pid, signal.SIGHUP)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
