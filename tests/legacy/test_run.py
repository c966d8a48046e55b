"""`python -m opake.run` runs a program as Python would, but patched."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

WORKERS = """
import multiprocessing, sys

def kind(_=None):
    import numpy as np
    return type(np.random.RandomState()).__module__

if __name__ == "__main__":
    assert "numpy" not in sys.modules
    import joblib
    kinds = [kind(), *joblib.Parallel(2)([joblib.delayed(kind)()])]
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            kinds += pool.map(kind, [0])
    print(set(kinds))
"""


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(folder / "site")])}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("ending", ["sys.exit(3)", "1 / 0"])
@pytest.mark.parametrize("form", [["program.py"], ["-m", "program"]])
def test_the_program_sees_no_difference(tmp_path, form, ending):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.customised = True")
    shown = "sys.argv, sys.path[0], __name__, __file__, sys.customised, sys.flags.optimize"
    (tmp_path / "program.py").write_text(f"import sys, numpy.random\nprint({shown})\n{ending}")
    expected = python(tmp_path, "-O", *form, "-h", "a b")
    assert python(tmp_path, "-O", "-m", "opake.run", *form, "-h", "a b") == expected
    assert "'a b'" in expected[1]


def test_workers_are_patched_too(tmp_path):
    (tmp_path / "program.py").write_text(WORKERS)
    assert python(tmp_path, "-m", "opake.run", "program.py") == (0, "{'opake'}\n", "")


@pytest.mark.parametrize(
    "first", ["import opake", "from numpy.random import seed", "import numpy.random.mtrand"]
)
def test_the_order_of_imports_does_not_matter(tmp_path, first):
    code = f"{first}\nimport numpy as np, opake\nnp.random.seed(1)\n"
    code += "print(np.random.rand() == opake.default_rng(1).random())"
    assert python(tmp_path, "-m", "opake.run", "-c", code) == (0, "True\n", "")
    assert python(tmp_path, "-c", code) == (0, "False\n", "")


def test_numba_may_be_what_first_imports_numpy_random(tmp_path):
    code = "import numpy as np, numba\ndraw = lambda rng: rng.normal()\n"
    code += "print(numba.njit(draw)(np.random.default_rng(1)) == draw(np.random.default_rng(1)))"
    assert python(tmp_path, "-m", "opake.run", "-c", code) == (0, "True\n", "")
