"""Patches NumPy once the program imports it, and so after the program has set its environment."""

import importlib.machinery
import importlib.util
import os
import runpy
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _patch_later() -> None:
    helper = os.path.join(_FOLDER, "..", "..", "_core", "after_import.py")
    after_import = runpy.run_path(helper)["after_import"]

    def import_opake(numpy_random: object) -> None:
        # Python binds a submodule only after it has loaded, and opake needs it now.
        vars(sys.modules["numpy"])["random"] = numpy_random
        if "opake" not in sys.modules:
            importlib.import_module("opake")

    after_import("numpy.random", import_opake)
    after_import("opake", lambda opake: opake.patch_numpy())


def _run_the_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# The program may start another environment's Python, which has no opake.
if os.environ.get("OPAKE_RUN_PREFIX") == sys.prefix:
    _patch_later()
_run_the_hidden_sitecustomize()
