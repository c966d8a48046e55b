"""The Generator beside NumPy's: signatures, return types, errors and warnings."""

import collections
import inspect
import itertools
import re
import warnings

import numpy as np
import pytest

import opake
from opake import Generator, Philox4x32, PortableGenerator, default_rng, portable_rng
from opake.exceptions import ConfigurationError, InputTypeError
from tests.reference.generator import FORMULAS

OWN = [name for name in vars(Generator) if not name.startswith("_")]
KINDS = TypeError, np.exceptions.AxisError, ValueError, OverflowError, IndexError, Exception


def behaviour(rng, call):
    before = rng.bit_generator.state
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(rng)
            seen = type(result), np.shape(result), getattr(result, "dtype", None)
        except Exception as error:
            seen = next(kind for kind in KINDS if isinstance(error, kind))
            assert type(rng) is not Generator or rng.bit_generator.state == before
    return seen, {warning.category for warning in caught}


def assert_like_numpy(call, label=None):
    assert behaviour(default_rng(1), call) == behaviour(np.random.default_rng(1), call), label


@pytest.mark.parametrize("method", OWN)
def test_signatures_are_numpys(method):
    documented = re.search(r"\((.*?)\)\n", getattr(np.random.Generator, method).__doc__, re.S)[1]
    numpys = eval(f"(lambda self, {documented}: 0)", {"np": np})
    ours, numpys = (
        [(each.name, each.default) for each in inspect.signature(function).parameters.values()]
        for function in (getattr(Generator, method), numpys)
    )
    assert ours[: len(numpys)] == numpys
    added = list(inspect.signature(getattr(Generator, method)).parameters.values())[len(numpys) :]
    assert all(each.kind is each.KEYWORD_ONLY for each in added)


SIZES = [None, (), 0, 3, (2, 3), [2, 3], np.int8(3), (3, 1), (0, 3), -1, (1,) * 12]


@pytest.mark.parametrize("method", FORMULAS)
def test_shapes_and_types_of_a_formula(method):
    values = list(FORMULAS[method].values())
    forms = [
        lambda x: x,
        lambda x: np.array(x),
        lambda x: [x] * 3,
        lambda x: np.full((2, 1), x),
        lambda x: np.full(2, x),
        lambda x: np.full(0, x),
    ]
    for first, rest, size in itertools.product(forms, forms[::2], SIZES):
        given = [form(x) for form, x in zip([first, rest, rest], values, strict=False)]
        assert_like_numpy(lambda rng: getattr(rng, method)(*given, size), (given, size))  # noqa: B023
    for size in (2.0, "a", [[2]]):
        assert_like_numpy(lambda rng: getattr(rng, method)(*values, size), size)  # noqa: B023


LARGE_VALUES = [10**9, 1e19, np.array([1e19])]
ODD_VALUES = [
    *LARGE_VALUES,
    *(0, -0.0, 1, True, -1, 0.5, 1.5, 10**400, np.float32(0.5), np.uint8(1)),
    *("a", 1j, [[1], [1, 2]], [0.5, -0.0], [1, 0], np.array([1j])),
    *(np.array([0.5, -0.0], "f4"), np.array([1], ">i4"), np.array([1], "u8"), np.array([True])),
]


@pytest.mark.parametrize("method", FORMULAS)
def test_each_parameter_takes_what_numpy_takes(method):
    for place, value in itertools.product(range(len(FORMULAS[method])), ODD_VALUES):
        given = list(FORMULAS[method].values())
        given[place] = value
        if method == "zipf" and any(value is each for each in LARGE_VALUES):
            assert np.all(default_rng(1).zipf(value) == 1)  # NumPy 2.0 never returns
            continue
        assert_like_numpy(lambda rng: getattr(rng, method)(*given), given)  # noqa: B023


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("high", "integers(0, np.nan)"),
        ("low", "integers([0, np.nan], 5)"),
        ("p", "choice(2, p=[np.nan, 1])"),
        ("p", "choice(99, p=[np.nan] + [1 / 98] * 98)"),
        ("p", "choice(99, p=[-1, 2] + [0] * 97)"),
        ("scale", "normal(np.nan, -1)"),
        ("scale", "normal(0, 1e300, dtype='f4')"),
        ("loc", "normal(1e300, dtype='f4')"),
        ("size", "normal(size=-1)"),
        ("length", "bytes(-1)"),
        ("lam", "poisson(1e19)"),
        ("shape", "gamma(-np.inf)"),
    ],
)
def test_other_errors_name_the_argument(name, expression):
    with pytest.raises(ConfigurationError, match=rf"^{name} "):
        eval(f"rng.{expression}", {"np": np, "rng": default_rng(1)})


ODD_CALLS = """
random(-1) | random(2.5) | random(dtype=int) | random(dtype='>f8') | random(dtype=None)
random(out=np.empty(3, 'f4')) | random(out=np.empty(6)[::2]) | random(out=np.frombuffer(bytes(8)))
random(out=np.empty(())) | random(4, out=np.empty(3)) | random((3,), out=np.empty(3))
standard_normal(dtype='float32') | standard_normal(dtype='nonsense')
standard_exponential(2, method='inv') | uniform(1, 0) | uniform(0, np.inf)
uniform(-1e308, 1e308) | uniform([0, 2], 1) | uniform(np.float32(0), np.array(2))
normal(0, -1) | normal(0, -0.0) | normal(0, [1, -1]) | normal(np.nan, np.nan, 2) | normal(None)
normal('a') | normal(1j) | normal(10**400) | normal([1, 2], [1, 2, 3]) | normal([1, 2], size=1)
normal([1, 2], size=-2) | normal([1], size=()) | normal([1, 2], size=(0, 2)) | normal([], 1)
normal(True, size=()) | lognormal(0, -1) | lognormal([1, 800]) | exponential(-1)
exponential([[1], [2]], (2, 3)) | integers(5, dtype=[])
standard_gamma(2, dtype="f4") | standard_gamma([2], dtype=np.float32) | standard_gamma(2, dtype=int)
standard_gamma(2, dtype=None) | standard_gamma(2, out=np.empty(3, "f4"))
standard_gamma([1, 2], out=np.empty(3))
standard_gamma([1, 2], out=np.empty((3, 2))) | standard_gamma(2, 4, out=np.empty(3))
standard_gamma(2, out=np.empty(6)[::2]) | standard_gamma(2, out=np.empty(()))
standard_gamma(2, out=np.frombuffer(bytes(8)))
negative_binomial(2**62, 0.1) | negative_binomial(1e12, 0.5) | negative_binomial([1, 2], 1e-30)
integers(0) | integers(5, 5) | integers(5, 5, size=0) | integers(5, 5, endpoint=True)
integers(5.5) | integers(2**63) | integers(2**63 + 1) | integers(-(2**63), 2**63)
integers(-(2**63), -(2**63)) | integers(-1, 5, dtype=np.uint32) | integers(5, size=-1)
integers(5, size=()) | integers(5, size=2.0) | integers(5, dtype=float) | integers(5, dtype=">i4")
integers(5, dtype="i2") | integers(5, dtype="q") | integers(2, dtype=bool)
integers(2, dtype=np.bool) | integers(3, dtype=bool) | integers(True)
integers(np.uint8(5), dtype=int) | integers(np.array(5)) | integers([5]) | integers([5.5, 3.5])
integers([[1], [2]], [5, 6, 7]) | integers([1, 2], [5, 6, 7]) | integers([1, 2], 9, (3, 2))
integers([1, 2], 9, 3) | integers([1, 9], 9) | integers([], 9) | integers(None) | integers("a")
integers(np.array([3, 0])) | integers(np.array([3, 0]), endpoint=True) | integers(np.array([], int))
integers([3, 300], dtype="u1") | integers([3, 256], dtype="u1") | integers([1, 2**64], dtype="u8")
integers(np.array([True]), 3) | integers([2, 2], dtype=bool) | integers(np.array([2**63], "u8"))
bytes(0) | bytes(5) | bytes(np.int8(5)) | bytes("a")
choice(5) | choice(np.int8(5)) | choice(5, ()) | choice(5, 0) | choice(0, 0) | choice(0)
choice(-1) | choice(5.0) | choice("abc") | choice([]) | choice([], 0) | choice([], (0, 2))
choice(5, -1) | choice([1.5, 2.5]) | choice([1.5, 2.5], ()) | choice([None, 1], ())
choice(["a", "b"], (2, 2)) | choice(np.eye(3)) | choice(np.eye(3), ())
choice(np.ones((2, 3)), 4, axis=1) | choice([1], axis=1) | choice(5, replace=False)
choice(5, (), False) | choice(5, (2, 2), False) | choice(5, 6, False) | choice(5, 0, False)
choice(0, 0, False) | choice(5, 2.0) | choice(2**62, 3, False, shuffle=False)
choice(2, p=[0.5, 0.5]) | choice(2, (), p=[0.5, 0.5]) | choice(2, 0, p=[1, 0]) | choice(2, p=1)
choice(2, p=[1]) | choice(2, p=[[0.5, 0.5]]) | choice(2, p=[0.5, 0.5001]) | choice(2, p=[2, -1])
choice(2, p=np.float32([0.5, 0.5001])) | choice(2, p=np.float16([0.5, 0.51])) | choice(2, p="ab")
choice(2, p=[np.inf, 0]) | choice(2, 2, False, [1, 0]) | choice(2, None, False, [1, 0])
choice(2, p=[1, -0.0]) | choice(2, p=np.array([0.5, 9, 0.5])[::2]) | choice(2, p=[1j, 0])
shuffle([]) | shuffle(np.arange(0)) | shuffle(np.frombuffer(bytes(16))) | shuffle(np.array(1))
shuffle(np.arange(3), 1) | shuffle(np.eye(3), -1) | shuffle([1, 2], 1) | shuffle((1, 2))
shuffle(3) | shuffle(bytearray(3)) | shuffle(collections.deque([1, 2])) | shuffle({0: 1, 1: 2})
shuffle("ab")
permutation(0) | permutation(-1) | permutation(np.int8(3)) | permutation(2.0) | permutation("ab")
permutation([]) | permutation([[1, 2]], 1) | permutation([1], 1) | permutation(np.ma.ones(3))
permutation(2**70) | permutation((1.5, 2)) | permutation(np.array(3))
permuted([1, 2]) | permuted([]) | permuted([[1, 2]], axis=-1) | permuted([1], axis=1)
permuted([1, 2], out=np.empty(2)) | permuted([1.5], out=np.empty(1, int)) | permuted([1], out=[0])
permuted([1, 2], out=np.empty(3)) | permuted([1.0], out=np.frombuffer(bytes(8)))
multivariate_normal([0], [[1]]) | multivariate_normal([0], [[1]], 0) | multivariate_normal(0, 1)
multivariate_normal([0], [[1]], [2, 3]) | multivariate_normal([0], [[1]], -1)
multivariate_normal([0, 0], [[1]]) | multivariate_normal([0], [[-1]])
multivariate_normal([1j], [[1]]) | multivariate_normal([0], [[-1]], check_valid="raise")
multivariate_normal([0], [[1]], method="qr") | multivariate_normal([0], [[-1]], method="cholesky")
multivariate_normal([0], [[1]], 2, "never")
multivariate_normal([0], [[-1]], 2, "ignore", method="eigh")
multivariate_normal([0], [[0]], np.int8(2))
"""


@pytest.mark.parametrize("expression", re.split(r" \| |\n", ODD_CALLS.strip()))
def test_return_types_errors_and_warnings_are_numpys(expression):
    names = {"np": np, "collections": collections}
    assert_like_numpy(lambda rng: eval(f"rng.{expression}", names | {"rng": rng}))


def test_portable_rng_takes_what_leads_to_a_philox():
    expected = PortableGenerator(Philox4x32(5)).gamma(2)
    holders = np.random.RandomState(Philox4x32(5)), opake.default_rng(5)
    for seed in (5, [5], np.random.SeedSequence(5), Philox4x32(5), *holders):
        assert portable_rng(seed).gamma(2) == expected
    existing = portable_rng()
    assert portable_rng(existing) is existing
    assert opake.default_rng(existing) is existing
    assert isinstance(existing, opake.Generator)


def test_other_bit_generators_are_refused():
    for seed in (np.random.PCG64(1), np.random.default_rng(1), np.random.RandomState(1)):
        with pytest.raises(InputTypeError, match=r"^seed's bit generator must be a Philox4x32"):
            portable_rng(seed)
    with pytest.raises(InputTypeError, match=r"^bit_generator must be a Philox4x32"):
        PortableGenerator(np.random.PCG64(1))
    with pytest.raises(TypeError):
        PortableGenerator.__new__(PortableGenerator).gamma(2)
