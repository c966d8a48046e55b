"""A generator on a GPU gives the CPU's values, and leaves the CPU's state."""

import pickle
import sys
import types

import numpy as np
import pytest

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests.cuda.machine import on_gpu, read_back
from tests.reference.generator import FORMULAS, Reader
from tests.support.draw_table import assert_same_bits

pytestmark = pytest.mark.usefixtures("gpu")

RAMP = np.arange(1.0, 8.0)
CALLS = [
    *[(name, [*given.values(), 7], {}) for name, given in FORMULAS.items()],
    *[(name, [7], {}) for name in ("random", "standard_normal", "standard_exponential")],
    ("normal", [RAMP, 2], {}),
    ("normal", [np.r_[np.nan, RAMP]], {}),
    ("exponential", [], {}),
    ("lognormal", [RAMP], {"dtype": "float16"}),
    ("uniform", [1, 3, 7], {"dtype": "float16"}),
    ("dirichlet", [RAMP, 3], {}),
    ("multinomial", [50, RAMP / 28, 3], {}),
    ("multivariate_hypergeometric", [[5, 9, 2], 7, 3], {}),
    ("multivariate_normal", [[0, 1], np.eye(2), 3], {}),
    ("integers", [10, None, 7], {}),
    ("integers", [0, 1, 7, bool, True], {}),
    ("integers", [-(2**63), 2**62, 70], {}),
    ("integers", [0, 2**64 - 1, 7, "uint64", True], {}),
    ("integers", [-5, 2 ** np.arange(60)], {}),
    ("integers", [-5, np.arange(9), (2, 9), "int8", True], {}),
    ("choice", [10**12, 7], {}),
    ("choice", [RAMP.astype("f4"), (2, 3)], {"p": RAMP / 28}),
    ("choice", [9, 4, False], {}),
    ("choice", [np.eye(3), 4], {}),
    ("choice", [[True, False], 4], {}),
    ("integers", [0, None, 0], {}),
    ("permutation", [[True, False, False]], {}),
    ("permutation", [9], {}),
    ("permuted", [np.eye(3)], {}),
]


@pytest.mark.parametrize(("name", "arguments", "named"), CALLS, ids=[each[0] for each in CALLS])
def test_each_method(name, arguments, named):
    there, here = opake.default_rng(3, device="cuda"), opake.default_rng(3)
    assert there.bytes(3) == here.bytes(3)
    drawn = getattr(there, name)(*arguments, **named)
    assert_same_bits(drawn.copy_to_host(), getattr(here, name)(*arguments, **named))
    assert there.bit_generator.state == here.bit_generator.state


def test_calls_may_change_places():
    rng, reader = opake.default_rng(key(3), device="cuda"), Reader(3)
    assert_same_bits(rng.gamma(2.5, 1, 3, device="cpu"), reader.gamma(2.5, 1, size=3))
    assert_same_bits(rng.poisson(on_gpu(RAMP)).copy_to_host(), reader.poisson(RAMP))
    out = rng.integers(on_gpu(2 ** np.arange(60)), out=on_gpu(np.zeros(60, int)))
    assert_same_bits(read_back(out), reader.integers(0, 2 ** np.arange(60)))
    assert_same_bits(rng.random(out=np.empty(3)), reader.random(3))
    assert_same_bits(rng.choice(on_gpu(RAMP, 2), 5).copy_to_host(), RAMP[reader.integers(0, 7, 5)])


def test_numpys_rules_hold_for_parameters_on_the_gpu():
    rng, twin = opake.default_rng(3, device="cuda"), opake.default_rng(3)
    with pytest.raises(ConfigurationError, match=r"scale.*-0\.0"):
        rng.normal(0, on_gpu([1, -0.0]))
    with pytest.raises(InputTypeError, match="dtype"):
        rng.choice(["a", "b"])
    with pytest.raises(InputTypeError, match="dtype"):
        rng.permutation(["a", "b"])
    with pytest.raises(ConfigurationError, match="high"):
        rng.integers(300, dtype="uint8")
    np.testing.assert_array_equal(rng.gamma(on_gpu([np.nan, 2])), twin.gamma([np.nan, 2]))


def test_children_and_pickles_keep_the_device():
    rng = opake.default_rng(3, device="cuda:0")
    (child,), copy = rng.spawn(1), pickle.loads(pickle.dumps(rng))
    assert_same_bits(child.random(3).copy_to_host(), opake.default_rng(3).spawn(1)[0].random(3))
    assert_same_bits(copy.random(3).copy_to_host(), opake.default_rng(3).random(3))


def test_cupys_device_gives_arrays_from_cupy_and_never_waits(fake, monkeypatch):
    class Device(types.SimpleNamespace):
        __module__, id = "cupy.cuda.device", 0
        __enter__ = __exit__ = lambda *_: None

    made = [on_gpu(np.zeros(3)) for _ in range(2)]
    cupy = types.SimpleNamespace(ndarray=(), empty=lambda *_, pool=iter(made): next(pool))  # noqa: B008
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=0))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    rng, fake.calls = opake.default_rng(key(3), device=Device()), []
    assert [rng.random(3), rng.random(3)] == made
    assert not [call for call in fake.calls if "Synchronize" in call or "Alloc" in call]
    assert_same_bits(np.r_[*map(read_back, made)], Reader(3).random(6))


def test_a_lone_value_acts_as_a_number():
    rng = opake.default_rng(key(3), device="cuda")
    assert float(rng.random()) == Reader(3).unit()
    assert (bool(rng.binomial(1, 0)), rng.integers(1) == 0, len(rng.random(3))) == (False, True, 3)
