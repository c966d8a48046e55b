"""The win_amd64 wheel: built by Windows' pip, installed and run, all under Wine."""

import platform
import tarfile

import pytest

from opake._backends.cpu import engine
from tests.platforms.installs import copy_without_package, readme_example
from tests.platforms.wine import WindowsPython

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="Wine emulates no processor")

THREADED_DRAW = """
import time
import numpy as np, opake
from opake.random import key, normal
from tests import reference

def others_time():
    return time.process_time() - time.thread_time()

opake.set_num_threads(2)
index = np.arange(0, 2**24, 4099)
expected = reference.normal(1, 0, index, "float64")
for pause in (0, 1.5):  # the helper has left by the second round, and must start again
    time.sleep(pause)
    before = others_time()
    for _ in range(40):
        values = normal(key(1), 2**24, dtype="float64")
    print(others_time() - before > 0.05, (values[index] == expected).all())
"""


@pytest.fixture(scope="module")
def python(sdist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    python = WindowsPython(folder, "3.14")
    python.add(
        "setuptools",
        "Cython",
        "numpy",
        "ml_dtypes",
        "pytest",
        "colorama",
        "hypothesis",
        "mpmath",
        "scipy",
    )
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    pip, offline = ["-m", "pip"], ["--no-deps", "--no-index"]
    with python.zig_from_linux() as variables:
        source = "./" + sdist.name.removesuffix(".tar.gz")
        python(*pip, "wheel", *offline, "--no-build-isolation", source, cwd=folder, **variables)
    (wheel,) = folder.glob("opake_rng-*-cp314-cp314-win_amd64.whl")
    python(*pip, "install", *offline, wheel.name, cwd=folder)
    return python


@pytest.fixture(scope="module")
def tests(tmp_path_factory):
    return copy_without_package(tmp_path_factory.mktemp("tests"))


def test_the_digests_on_every_instruction_set(python, tests):
    checked = python("-m", "tests.platforms.check_digests", cwd=tests)
    assert checked.split() == list(engine.supported_isas())


def test_a_helper_thread_takes_part_of_a_large_draw(python, tests):
    assert python("-c", THREADED_DRAW, cwd=tests).split() == ["True"] * 4


def test_the_readme_example(python, tests):
    example = readme_example() + "print(noise.shape)"
    assert python("-W", "error", "-c", example, cwd=tests) == "(3, 128)\n"
