import sys

import pytest

from tests.platforms.installs import copy_checkout, run


@pytest.fixture(scope="session")
def sdist(tmp_path_factory):
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    run(sys.executable, "-m", "build", "--sdist", cwd=checkout)
    (archive,) = checkout.glob("dist/*.tar.gz")
    return archive


@pytest.fixture(scope="session")
def wheel(sdist, tmp_path_factory):
    """Built from the sdist, against the newest NumPy."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=folder)
    (archive,) = folder.glob("*.whl")
    return archive
