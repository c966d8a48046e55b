"""Runs a script in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, opake
from opake.random import bernoulli, key, normal, permutation
signal.signal(signal.SIGINT, signal.default_int_handler)
def thread_count():
    return len(os.listdir("/proc/self/task"))
def signal_once_written(array, *numbers):
    def watch():
        while not array[0]:
            time.sleep(0.001)
        for number in numbers:
            os.kill(os.getpid(), number)
    threading.Thread(target=watch).start()
"""


def run(script, prelude=PRELUDE, **variables):
    ignored = ("OPAKE_ISA", "OPAKE_NUM_THREADS", "OMP_NUM_THREADS")
    environment = {name: value for name, value in os.environ.items() if name not in ignored}
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=200
    )
    return done.stdout.strip() if done.returncode == 0 else done.stderr
