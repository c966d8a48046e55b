"""The C engine on both architectures, from both compilers, on processors that QEMU emulates."""

import ast
import functools
import inspect
import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opake
from opake import _self_check
from opake._backends import cpu
from opake._backends.emitters.c_sources import write_headers
from opake._distributions import DISTRIBUTIONS, PUBLIC
from opake.random import _addition
from tests import reference
from tests.platforms.driver import Driver
from tests.platforms.installs import ROOT, run
from tests.random.test_known_answers import reference_digest
from tests.reference.generator import Reader
from tests.support.draw_table import (
    FLOATS,
    FORMULAS,
    TUNED,
    Case,
    assert_same_bits,
    examples,
    offsets,
    seeds,
    widest_type,
)

SEED, OFFSET = _self_check.SEED, _self_check.OFFSET


class Processor(NamedTuple):
    architecture: str
    model: str
    isas: list[str]


# QEMU has no AVX-512. test_builds.py runs both compilers' on a machine that has it.
PROCESSORS = {
    "armv8.0": Processor("aarch64", "cortex-a53", ["neon", "portable"]),
    "sse2": Processor("x86_64", "Opteron_G1", ["portable"]),
    "avx": Processor("x86_64", "SandyBridge", ["portable"]),
    "avx2": Processor("x86_64", "Haswell", ["avx2", "portable"]),
}
COMPILERS = {"gcc": "{}-linux-gnu-gcc", "clang": "clang --target={}-linux-gnu"}
TARGETS = [
    (compiler, processor, isa)
    for compiler in COMPILERS
    for processor, isa in [
        ("armv8.0", "neon"),
        ("armv8.0", "portable"),
        ("sse2", "portable"),
        ("avx2", "avx2"),
    ]
]


def flags_from_setup():
    for statement in ast.parse((ROOT / "setup.py").read_text()).body:
        if isinstance(statement, ast.Assign) and statement.targets[0].id == "COMPILE_FLAGS":
            return ast.literal_eval(statement.value)
    raise LookupError("setup.py sets no COMPILE_FLAGS")


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    @functools.cache
    def compiled(compiler, architecture):
        program = tmp_path_factory.mktemp(f"{compiler}-{architecture}") / "driver"
        sources = [Path(__file__).with_name("driver.c"), *ROOT.glob("_ext/*/*.c")]
        write_headers(DISTRIBUTIONS.values(), program.parent)
        command = [*COMPILERS[compiler].format(architecture).split(), *flags_from_setup()]
        run(
            *command,
            "-Wall",
            "-static",
            "-I",
            ROOT / "_ext",
            "-I",
            program.parent,
            *sources,
            "-lm",
            "-o",
            program,
        )
        return program

    def start(compiler, processor):
        architecture, model, _ = PROCESSORS[processor]
        command = [f"qemu-{architecture}", "-cpu", model, compiled(compiler, architecture)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    return start


@pytest.fixture(scope="module", params=TARGETS, ids="-".join)
def driver(request, start):
    compiler, processor, isa = request.param
    with start(compiler, processor) as process:
        driver = Driver(process)
        driver.call("use_isa", driver.supported_isas().index(isa))
        yield driver


@pytest.fixture
def draws_by_driver(driver, monkeypatch):
    monkeypatch.setattr(cpu, "fill", driver.fill)
    # The reader would run these draws in this process.
    monkeypatch.setattr(_addition, "_READER", SimpleNamespace(keyed=lambda *_: None))
    for name in PUBLIC:
        monkeypatch.setattr(opake.random, name, inspect.unwrap(getattr(opake.random, name)))
    before = driver.fills
    yield
    assert driver.fills > before, "the draws never reached the driver"


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("processor", PROCESSORS)
def test_dispatch_offers_what_the_processor_runs(start, compiler, processor):
    with start(compiler, processor) as process:
        assert Driver(process).supported_isas() == PROCESSORS[processor].isas


@pytest.mark.usefixtures("draws_by_driver")
def test_the_tuned_draws_digests_whatever_the_rounding_mode(driver, monkeypatch):
    rows = [row for row in _self_check.PINNED if row.draw in TUNED]
    monkeypatch.setattr(_self_check, "PINNED", rows)
    assert driver.call("round_upward", True) == 0
    wrong = _self_check.mismatches()
    driver.call("round_upward", False)
    assert wrong == []


@pytest.mark.usefixtures("draws_by_driver")
@pytest.mark.parametrize("draw", FORMULAS)
def test_the_formulas_digests(monkeypatch, draw):
    """Emulated arithmetic is slow, so these are the reference's digests of shorter draws."""
    monkeypatch.setattr(_self_check, "COUNT", 199)
    for row in _self_check.PINNED:
        if row.draw == draw and (row.dtype == widest_type(draw) or draw in ("gamma", "poisson")):
            assert _self_check.matches(row._replace(digest=short_digest(row.draw, row.dtype)))


@functools.cache
def short_digest(draw, dtype):
    return reference_digest(_self_check.Row(draw, dtype, examples(draw), ""))


@pytest.mark.usefixtures("draws_by_driver")
@pytest.mark.parametrize("count", [5, 20000], ids=["scalar code", "a table"])
def test_poisson(count):
    case = Case("poisson", "int64", SEED, (count,), OFFSET, (slice(None),), {"lam": 10})
    assert_same_bits(case.run(), case.expected())


@pytest.mark.usefixtures("draws_by_driver")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(131, 301), (3, 5000), (5000, 3)])
def test_transposed_outputs(dtype, shape):
    case = Case("normal", dtype, SEED, shape, OFFSET, None, {})
    assert_same_bits(case.run(out=np.empty(shape, dtype, "F")), case.expected())


@pytest.mark.usefixtures("draws_by_driver")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [1e-310, 1e-40, 1e-6, 1, 1e4])
def test_add_normal_from_subnormals_to_overflow(dtype, scale):
    index = np.arange(5000)
    values = reference.normal(1, 0, index, dtype, std=scale).astype(dtype)
    expected = reference.normal(SEED, 0, index, dtype, values, 3 * scale)
    actual = opake.random.add_normal(opake.random.key(SEED), values, std=3 * scale)
    assert_same_bits(actual, expected)


@given(seed=seeds, offset=offsets, n=st.integers(257, 5000) | st.integers(257, 2**56))
def test_permutation(driver, seed, offset, n):
    positions = range(n - 1, -1, -3)[:1000]
    actual = np.empty(len(positions), np.int64)
    driver.call("permute", seed, offset, n, positions.start, positions.step, actual)
    assert_same_bits(actual, reference.permutation(seed, offset, n, list(positions)))


def test_exp_from_underflow_to_overflow(driver):
    values = np.append(np.linspace(-750, 715, 20011), [-np.inf, np.inf])
    expected = reference.exp(values)
    driver.call("exponentiate", values)
    assert_same_bits(values, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("classes", [1, 7, 1001])
def test_categorical(driver, dtype, classes):
    logits = reference.normal(1, 0, np.arange(classes), dtype, std=2)
    logits[1::5], logits[2::5] = -np.inf, -44
    samples = reference.uniform(SEED, OFFSET, np.arange(3001), "float64")
    assert driver.call("categorical", logits, logits.itemsize, samples)
    assert_same_bits(
        samples.view(np.int64), reference.categorical(SEED, OFFSET, logits, samples.shape)
    )


@pytest.mark.parametrize("logits", [[0, np.nan], [0, np.inf], [-np.inf, -np.inf]])
def test_categorical_refuses_bad_logits(driver, logits):
    assert not driver.call("categorical", np.array(logits), 8, np.zeros(1))


@pytest.mark.parametrize("block", [0, 2**32 - 100])
def test_sequential_words(driver, block):
    driver.call("stream_open", SEED, OFFSET, block, 2)
    pairs = 2 * block + 1 + 3 * np.arange(200)
    words, wide, doubles = [], [], np.empty((pairs.size, 1))
    for double in doubles:
        words.append(driver.call("stream_next32") << 32 | driver.call("stream_next32"))
        wide.append(driver.call("stream_next64"))
        driver.call("stream_next_double", double)
    assert words == reference.bits(SEED, OFFSET, pairs, "uint64").tolist()
    assert wide == reference.bits(SEED, OFFSET, pairs + 1, "uint64").tolist()
    assert_same_bits(doubles[:, 0], reference.uniform(SEED, OFFSET, pairs + 2, "float64"))


@pytest.fixture
def reader(driver):
    """The reference, over the words that the driver is about to read."""
    driver.call("stream_open", SEED, OFFSET, 0, 1)
    return Reader(SEED, OFFSET, 1)


@pytest.mark.parametrize(
    ("dtype", "span"),
    [
        ("int8", 101),
        ("int16", 30000),
        ("int32", 1000),
        ("int32", 2**31 + 1),
        ("int64", 1000),
        ("int64", 2**32),
        ("int64", 3 << 61),
    ],
)
def test_sequential_integers(driver, reader, dtype, span):
    actual = np.empty(5000, dtype)
    driver.call("integers", -7, span - 1, actual.itemsize, actual.size, actual)
    assert_same_bits(actual, reader.integers(-7, span - 7, actual.size, dtype))


def test_sequential_shuffle(driver, reader):
    actual = np.arange(5000)
    driver.call("shuffle", actual, actual.itemsize, actual.size)
    assert_same_bits(actual, reader.permutation(actual.size))


def test_the_whole_package_on_an_old_processor():
    # Nehalem is the oldest that NumPy runs on. Its BLAS must not be set to a newer one.
    oldest = {"x86_64": ("Nehalem", ["portable"]), "aarch64": ("cortex-a53", ["neon", "portable"])}
    model, isas = oldest[platform.machine()]
    python = [f"qemu-{platform.machine()}", "-cpu", model, sys.executable]
    check = "-m", "tests.platforms.check_digests", *TUNED, "gamma"
    checked = run("env", "-u", "OPENBLAS_CORETYPE", *python, *check)
    assert checked.split() == isas
