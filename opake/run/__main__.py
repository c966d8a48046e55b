"""Starts Python again with the rest of the command line, so that it runs the program as it would.

A `sitecustomize` on ``PYTHONPATH`` then patches that interpreter, and every worker that it starts.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

_USAGE = """\
usage: python -m opake.run script.py [arguments]
       python -m opake.run -m module [arguments]

Runs the program with numpy.random on opake. A seed then gives other numbers than NumPy's."""


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_USAGE, file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    if sys.flags.ignore_environment or sys.flags.no_site or arguments[0] in ("-E", "-I", "-S"):
        sys.exit("opake.run needs PYTHONPATH and site, so it cannot run under -E, -I or -S")
    folders = Path(__file__).with_name("_startup"), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(str(folder) for folder in folders if folder)
    os.environ["OPAKE_RUN_PREFIX"] = sys.prefix
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    unbuffered = ["-u"] * ("-u" in sys.orig_argv[: -len(arguments)])
    command = [sys.executable, *options, *unbuffered, *arguments]
    if os.name != "nt":
        os.execv(sys.executable, command)
    # Windows cannot replace a process. Ctrl-C reaches the child too, and is left to it.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
