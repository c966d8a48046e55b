import contextlib
import ctypes
import gc
import platform

import pytest
from hypothesis import HealthCheck, settings

import opake
from opake._backends.cpu import engine
from opake._privacy import pace, reuse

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

# With torch, JAX and Numba loaded, Python's usual pace of collection takes a tenth of the run.
gc.set_threshold(50_000)


@pytest.fixture(params=engine.supported_isas())
def isa(request):
    """Runs a test on every instruction set that this processor has."""
    previous = engine.current_isa()
    engine.use_isa(request.param)
    yield request.param
    engine.use_isa(previous)


@pytest.fixture
def each_isa():
    """The same within one test, as a loop, so that the expected values are worked out once."""

    def in_turn():
        for name in engine.supported_isas():
            engine.use_isa(name)
            yield name

    previous = engine.current_isa()
    yield in_turn
    engine.use_isa(previous)


@pytest.fixture(params=["downward", "upward"])
def directed_rounding(request):
    """A context manager that sets the C library's rounding mode, and checks that it was kept."""
    codes = {
        "x86_64": {"downward": 0x400, "upward": 0x800},
        "aarch64": {"downward": 0x800000, "upward": 0x400000},
    }
    libm = ctypes.CDLL("libm.so.6")

    @contextlib.contextmanager
    def mode():
        one, tiny = 1.0, 2.0**-60
        libm.fesetround(codes[platform.machine()][request.param])
        try:
            yield
            assert one + tiny != one - tiny, "the caller's mode was not put back"
        finally:
            libm.fesetround(0)

    return mode


@pytest.fixture(autouse=True)
def _restore_threads():
    previous = opake.get_num_threads()
    yield
    opake.set_num_threads(previous)


@pytest.fixture(autouse=True)
def _forget_used_noise_and_samplers():
    """Tests share their secret keys, as no two runs may."""
    reuse.LEDGERS.clear()
    pace._recent.paces.clear()


def pytest_configure(config):
    for name in ("slow", "thread_unsafe"):
        config.addinivalue_line("markers", f"{name}: used by the tests imported from NumPy")
