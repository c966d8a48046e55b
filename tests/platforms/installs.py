"""Builds and installs the project away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

EXTENSION_TESTS = [
    "tests/random/test_*.py",
    "tests/generator/test_*.py",
    "tests/planning/test_*.py",
]
#: Each needs a library that those environments lack, or values that NumPy may change.
LEFT_OUT = [
    "test_upgrade_step.py",
    "test_torch*.py",
    "test_consumers.py",
    "test_inputs.py",
    "test_natural_calls.py",
    "test_typing.py",
]


def run(*command, cwd=ROOT, **variables):
    """The output of a command that must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=cwd, env=os.environ | variables, input="", capture_output=True, text=True
    )
    assert result.returncode == 0, f"{words}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def copy_checkout(to):
    """Everything that git does not ignore, committed or not."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, to / name)
    return to


def new_venv(path, *requirements, python=sys.executable):
    """The interpreter of a new environment, filled by the pip that came with it."""
    run(python, "-m", "venv", path)
    interpreter = path / "bin" / "python"
    run(interpreter, "-m", "pip", "install", "--no-cache-dir", *requirements, cwd=path)
    return interpreter


def conda_environment(path, *arguments):
    """Packages from conda-forge, which may be for another system."""
    systems = {"CONDA_OVERRIDE_WIN": "10", "CONDA_OVERRIDE_OSX": "12.0"}
    create = ["micromamba", "create", "--yes", "--channel", "conda-forge"]
    run(*create, "--prefix", path, *arguments, **systems)
    return path


def readme_example():
    return re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


def copy_without_package(to):
    """A place to run the tests from, where only an installed opake can be imported."""
    shutil.rmtree(copy_checkout(to) / "opake")
    return to


def selection(patterns, without, cwd):
    """pytest's arguments for the tests that match, less LEFT_OUT and the words in `without`."""
    matches = [sorted(cwd.glob(pattern)) for pattern in patterns]
    assert all(matches), f"one of {patterns} matches no file"
    files = [file for match in matches for file in match]
    wanted = " and ".join(f"not {word}" for word in ["test_a_torch_export", *without])
    return ["-k", wanted, *[str(file) for file in files if not any(map(file.match, LEFT_OUT))]]


def run_tests(python, *patterns, cwd, without=(), **variables):
    """Prints the tally."""
    # A sanitizer's report would be lost if pytest held on to stderr.
    options = ["-q", "--capture=sys", *selection(patterns, without, cwd)]
    output = run(python, "-m", "pytest", *options, cwd=cwd, **variables)
    print(output.splitlines()[-1])
