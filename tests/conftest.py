import pytest
from hypothesis import HealthCheck, settings

import opake
from opake import _engine

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=600)
settings.load_profile("seeded")


@pytest.fixture(params=_engine.supported_isas())
def isa(request):
    """Runs a test on every instruction set that this processor has."""
    previous = _engine.current_isa()
    _engine.use_isa(request.param)
    yield request.param
    _engine.use_isa(previous)


@pytest.fixture(autouse=True)
def _restore_threads():
    previous = opake.get_num_threads()
    yield
    opake.set_num_threads(previous)


def pytest_configure(config):
    for name in ("slow", "thread_unsafe"):
        config.addinivalue_line("markers", f"{name}: used by the tests imported from NumPy")
