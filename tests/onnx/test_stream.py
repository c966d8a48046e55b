"""The lowered transforms, on inputs that no seed would reach in a lifetime."""

import itertools

import numpy as np
import pytest
from onnx import GraphProto, helper

from opake.onnx import _expansions, _transforms
from opake.onnx._builder import Builder
from opake.onnx._graphs import Names
from tests import reference
from tests.onnx.models import LEVELS, assert_same, run_stock

pytestmark = pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)


def run(transform, arrays, level):
    builder = Builder(Names(GraphProto()))
    inputs = [builder.fresh(array.dtype) for array in arrays]
    outputs = transform(*inputs)
    ends = ([value.info() for value in values] for values in (inputs, outputs))
    graph = helper.make_graph(builder.nodes, "g", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return run_stock(model, {v.name: a for v, a in zip(inputs, arrays, strict=True)}, level)


def around(centres, reach, bits):
    steps = range(-reach, reach + 1)
    return sorted({(centre + step) % 2**bits for centre in centres for step in steps})


def binade_edges(bits):
    root_half = int(2**bits * 0.5**0.5)
    return [edge >> shift for edge in (2**bits, root_half) for shift in range(bits + 1)]


def test_blocks_past_two_to_the_32(level):
    blocks = np.uint64([0, 2**32 - 1, 2**32, 2**54 - 1])
    seed, offset = 2**64 - 1, 2**64 - 2
    arrays = [np.array(offset, np.uint64), blocks]
    words = run(lambda *values: _transforms.philox(seed, *values), arrays, level)
    assert_same(words, list(reference.block(seed, offset, blocks)))


def test_float32_normals_at_every_edge(level):
    firsts = around(binade_edges(32), 300, 32)
    seconds = around(range(0, 2**32, 2**29), 1, 32)
    a, b = np.uint64(list(itertools.product(firsts, seconds))).T
    u = reference.open_unit32(a, ((b & 255) + 0.5) * 2**-39)
    assert_same(run(_transforms.normal_pair32, [a, b], level), reference.box_muller(u, b >> 8))


def test_float64_normals_at_every_edge(level):
    near = [edge + step for edge in binade_edges(64) for step in (-2048, -1024, 0, 1024, 2048)]
    angles = around(range(0, 2**64, 2**61), 1, 64)
    first, angle = np.uint64(list(itertools.product(around(near, 2, 64), angles))).T
    words = [first >> 32, first & 0xFFFFFFFF, angle >> 32, angle & 0xFFFFFFFF]
    expected = reference.box_muller(reference.open_unit64(*words[:2]), angle >> 12)
    assert_same(run(_transforms.normal_pair64, words, level), expected)


@pytest.mark.parametrize("rows", [1, 7])
def test_running_sums_are_sequential(level, rows):
    gaps = np.random.default_rng(0).uniform(-45, 0, (rows, 20_000))
    gaps[0, :6] = np.nextafter(-43, -44), -np.inf, -1e300, -43, -5e-324, 0
    gaps[0, 6:68] = -np.log(2) * np.arange(62)
    weights = np.where(gaps < -43, 0, reference.exp(gaps))
    sums = np.array([list(itertools.accumulate(row)) for row in weights])
    both = run(
        lambda x: [
            _transforms.class_weights(x),
            _expansions.running_sums(_transforms.class_weights(x)),
        ],
        [gaps],
        level,
    )
    assert_same(both, [weights, sums])


def test_a_target_equal_to_a_sum_picks_the_next_class_with_weight(level):
    sums = np.array([[0, 0, 1, 1, 1, 2, 3, 3, 3.0]])
    targets = np.array([[0, 0.5, 1, 2, np.nextafter(3, 0)]])
    found = run(
        lambda *values: [_expansions.first_above(*values, values[0].shape(start=1))],
        [sums, targets],
        level,
    )
    assert_same(found, [np.int64([[2, 2, 5, 6, 6]])])
