"""What `opake.torch` asks of a GPU: its own transforms, and offsets that stay there."""

import numpy as np
import pytest

from opake import _arrays
from opake._distributions import DISTRIBUTIONS
from opake._planning.addition import plan_change
from opake._planning.plan import plan, run
from opake.random import key
from tests import reference
from tests.cuda.machine import Graph, Memory, new_stream, storable
from tests.support.draw_table import FLOATS, assert_same_bits

pytestmark = pytest.mark.usefixtures("gpu")


def view(memory, shape, dtype):
    return _arrays.writable(memory.array(shape, dtype))


def changed(name, values, dtype, operand, offset):
    memory = Memory(storable(values, dtype))
    array = view(memory, values.shape, dtype)
    run(plan_change(DISTRIBUTIONS[name], key(7), array, operand, offset, "x"), array)
    return memory.read(storable(0, dtype).dtype).reshape(values.shape)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0.0, 0.75, 1.0])
def test_dropout(dtype, p):
    values = np.arange(-101, 100, dtype=np.promote_types("f4", dtype.strip("b"))).reshape(3, 67)
    flat = reference.dropout(7, 5, reference.indices(201).reshape(3, 67), values, p)
    assert_same_bits(changed("dropout", values, dtype, p, 5), storable(flat, dtype))
    step = view(Memory(np.array(5)), (), "int64")
    assert_same_bits(changed("dropout", values, dtype, p, step), storable(flat, dtype))
    rows = reference.dropout(7, [[4], [-1], [9]], reference.indices(67), values, p)
    offsets = view(Memory(np.array([4, -1, 9])), (3,), "int64")
    assert_same_bits(changed("dropout", values, dtype, p, offsets), storable(rows, dtype))


@pytest.mark.parametrize(("dtype", "dropped"), [("float16", 13), ("bfloat16", 16)])
def test_stochastic_rounding(dtype, dropped):
    values = np.random.default_rng(0).integers(2**32, size=9001, dtype=np.uint32).view(np.float32)
    values[:2] = np.inf, -0.0
    expected = reference.stochastic_round(7, 2, reference.indices(9001), values, dtype)
    rounded = changed("stochastic_round", values, "float32", dropped, 2)
    assert_same_bits(rounded, np.where(np.isfinite(values), expected, values))


@pytest.mark.parametrize(
    ("draw", "given"), [("normal", {"mean": 0.5, "std": 2.0}), ("gamma", {"a": 2.5, "scale": 2.0})]
)
def test_a_replayed_graph_reads_its_offset_afresh(draw, given):
    stream = new_stream()
    step, out = (
        Memory(np.array([3]), stream=stream),
        Memory(np.zeros(50, np.float32), stream=stream),
    )
    offset, array = view(step, (), "int64"), view(out, (50,), "float32")

    def draw_and_move():
        run(plan(DISTRIBUTIONS[draw], [*given.values()], key(7), offset=offset, out=array), array)
        run(plan(DISTRIBUTIONS["integers"], [8, 9], key(0), out=offset), offset)

    with Graph(stream) as graph:
        draw_and_move()
    for number in (3, 8):
        graph.replay()
        expected = getattr(reference, draw)(7, number, reference.indices(50), "float32", **given)
        assert_same_bits(out.read(np.float32), expected)


def test_an_offset_on_the_gpu_goes_with_parameters_on_the_host():
    rates, out = np.linspace(0, 50, 40_000), Memory(np.zeros((2, 40_000), np.int64))
    offsets, array = view(Memory(np.array([4, 9])), (2,), "int64"), view(out, (2, 40_000), "int64")
    rates = np.stack([rates, rates[::-1]])  # more than one piece
    run(plan(DISTRIBUTIONS["poisson"], [rates], key(7), offset=offsets, out=array), array)
    expected = reference.poisson(7, [[4], [9]], reference.indices(40_000), "int64", lam=rates)
    assert_same_bits(out.read(np.int64), expected.ravel())
