import os

import pytest

from tests.cuda import fake_driver, machine


def pytest_configure(config):
    config.addinivalue_line("markers", "on_gpu: runs on a real GPU where there is one")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        if fixtures & {"gpu", "real_gpu"} and "fake" not in fixtures:
            item.add_marker("on_gpu")


@pytest.fixture(scope="session")
def kernel_directory(tmp_path_factory):
    """The parts of tools/gpu_check.sh share one."""
    return os.environ.get("OPAKE_TEST_CACHE_DIR") or tmp_path_factory.mktemp("kernels")


@pytest.fixture(autouse=True)
def _private_cache(kernel_directory, monkeypatch):
    monkeypatch.setenv("OPAKE_CACHE_DIR", str(kernel_directory))


@pytest.fixture
def fake():
    """The fake driver, for what only it can show or be made to do."""
    if machine.real_gpu_count() is not None:
        pytest.skip("the fake driver cannot be loaded beside the real one")
    yield machine.use_driver(fake_driver.FakeDriver())
    used = fake_driver.active
    try:
        used.finish()
    finally:
        machine.use_driver(None)
    assert not used.errors, used.errors[0]
    assert not used.contexts
    assert used.capture_mode == fake_driver.GLOBAL


@pytest.fixture
def gpu(request):
    """A real GPU if there is one, and otherwise the fake driver."""
    if not machine.real_gpu_count():
        request.getfixturevalue("fake")


@pytest.fixture
def real_gpu():
    if not machine.real_gpu_count():
        pytest.skip("needs a GPU: run `make gpu-check` on one")
