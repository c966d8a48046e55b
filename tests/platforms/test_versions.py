"""The installed package on the oldest and newest Python and NumPy, and the oldest torch."""

import re
import sys
import tomllib

from tests.platforms.installs import (
    EXTENSION_TESTS,
    ROOT,
    conda_environment,
    copy_without_package,
    new_venv,
    run,
    run_tests,
)

GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
TOOLS = [*GROUPS["core-test"], "onnx", "onnxruntime"]
FOLDERS = "arrays", "auditing", "cpu", "distributions", "onnx", "stored"
TESTS = [*EXTENSION_TESTS, *[f"tests/{folder}/test_*.py" for folder in FOLDERS]]
VERSIONS = "import sys, numpy; print(sys.version.split()[0], numpy.__version__)"


def run_core_tests(python, folder, *without):
    """Returns the versions of Python and NumPy on which they passed."""
    # Its values cannot depend on Python or NumPy, and test_known_answers.py has their digests.
    (copy_without_package(folder) / "tests/random/test_conformance.py").unlink()
    run_tests(python, *TESTS, cwd=folder, without=without)
    versions = run(python, "-c", VERSIONS, cwd=folder).split()
    print("Python {}, NumPy {}".format(*versions))
    return versions


def test_the_oldest_numpy_runs_a_wheel_built_against_the_newest(wheel, tmp_path):
    python = new_venv(tmp_path / "venv", wheel, "numpy==2.0.0", "gevent", *TOOLS)
    _, numpy_version = run_core_tests(python, tmp_path / "checkout")
    assert numpy_version == "2.0.0"


def test_free_threaded_python_3_14_with_the_newest_numpy(sdist, tmp_path):
    """tests/cpu/test_shared_state.py checks there that the GIL stays off."""
    base = conda_environment(tmp_path / "base", "python-freethreading=3.14") / "bin/python"
    python = new_venv(tmp_path / "venv", sdist, *TOOLS, python=base)
    assert run(python, "-c", "import sys; print(sys._is_gil_enabled())") == "False\n"
    # gevent has no free-threaded build.
    python_version, _ = run_core_tests(python, tmp_path / "checkout", "gevent")
    assert python_version.startswith("3.14.")


def test_the_oldest_torch_runs_the_manual_and_the_operators(wheel, tmp_path):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    oldest, minor = extras["torch"][0].removeprefix("torch>="), sys.version_info.minor
    packages = f"python=3.{minor}", f"pytorch-cpu={oldest}", "pip"
    python = conda_environment(tmp_path / "base", *packages) / "bin/python"
    run(python, "-m", "pip", "install", "--no-cache-dir", wheel, *GROUPS["core-test"])
    folder = copy_without_package(tmp_path / "checkout")
    assert run(python, "-c", "import torch; print(torch.__version__)").startswith(f"{oldest}.")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/torch.md").read_text(), re.DOTALL)
    run(python, "-c", "\n".join(examples), cwd=folder)
    files = [f"tests/torch_operators/test_{name}.py" for name in ("values", "init", "sampling")]
    run(python, "-m", "pytest", *files, cwd=folder)
    eager = "tests/torch_operators/test_keyed.py", "-k", "not compile"
    run(python, "-m", "pytest", *eager, cwd=folder)
