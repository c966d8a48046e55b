"""A Windows Python that runs under Wine."""

import contextlib
import sys
import threading
from pathlib import Path
from xmlrpc.server import SimpleXMLRPCServer

from tests.platforms.installs import conda_environment, run

# Wine 8 has neither WMI, which NumPy's import asks for, nor CopyFile2.
GAPS = 'import sys, _winapi; sys.modules["_wmi"] = None; vars(_winapi).pop("CopyFile2", None)'

FORWARDING_ZIG = """
import os, sys, xmlrpc.client
xmlrpc.client.ServerProxy(os.environ["ZIG_SERVER"]).zig(os.getcwd(), sys.argv[1:])
"""


class WindowsPython:
    def __init__(self, folder, version):
        self.folder, self.version = folder, version
        self.home = conda_environment(
            folder / "python", "--platform=win-64", f"python={version}", "pip"
        )
        self.packages = self.home / "Lib/site-packages"
        (self.packages / "wine.pth").write_text(GAPS)
        self._wine("winecfg", "-v", "win10", cwd=folder)

    def __call__(self, *arguments, cwd, **variables):
        return self._wine(self.home / "python.exe", *arguments, cwd=cwd, **variables)

    def _wine(self, *command, cwd, **variables):
        # Python needs Microsoft's C runtime, which came with it. Wine must not fetch Mono or Gecko.
        settings = {"WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=", "WINEDEBUG": "-all"}
        settings["WINEPREFIX"] = str(self.folder / "wine")
        return run("/usr/lib/wine/wine64", *command, cwd=cwd, **settings, **variables)

    def add(self, *requirements):
        """Installs Windows wheels from outside, which is far quicker."""
        wanted = ["--platform=win_amd64", f"--python-version={self.version}", "--only-binary=:all:"]
        pip = [sys.executable, "-m", "pip", "install", "--no-compile", *wanted]
        run(*pip, "--target", self.packages, *requirements)

    @contextlib.contextmanager
    def zig_from_linux(self):
        """Makes `python -m ziglang` run Linux's build of zig, and yields the variables it needs.

        zig.exe locks and renames files through calls that Wine 8 lacks.
        """

        def zig(folder, arguments):
            linux = [word.replace("Z:", "").replace("\\", "/") for word in [folder, *arguments]]
            return run(sys.executable, "-m", "ziglang", *linux[1:], cwd=Path(linux[0]))

        (self.packages / "ziglang.py").write_text(FORWARDING_ZIG)
        with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False) as server:
            server.register_function(zig)
            threading.Thread(target=server.serve_forever).start()
            try:
                yield {"ZIG_SERVER": f"http://127.0.0.1:{server.server_address[1]}"}
            finally:
                server.shutdown()
