"""The compiled path for small, plain calls gives what the general one does, errors included."""

import inspect

import numpy as np
import pytest

import opake.random
from opake.random import RngKey, key
from tests.support.draw_table import TYPES, assert_same_bits, examples, repeated

KEY = key(11)
SHAPES = [None, None, (), 1, 5, np.int64(8), (8,), (3, 8), (8, 3), 0, -1, True, (2,) * 9, 4097]
DTYPES = [None] * 9 + ["f4", float, np.dtype("f2"), np.int32, "uint64", bool, ">f4", "bfloat16", []]
OUTS = [None] * 9 + [np.zeros(8), np.zeros((3, 8), "f4"), np.zeros(16)[::2], np.zeros((), "i8")]


def forms(value):
    arrays = [repeated(value, shape) for shape in ((), 1, 8, (3, 8))]
    return [*[value] * 9, arrays[0][()], *arrays, arrays[2].astype("f4"), -1, 3, np.nan, True]


def outcome(function, *arguments, out, **options):
    try:
        return function(*arguments, out=out if out is None else out.copy(), **options)
    except (TypeError, ValueError) as error:
        return repr(error)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", TYPES)
def test_both_paths_agree(name):
    draw, rng, drawn = getattr(opake.random, name), np.random.default_rng(0), 0

    def pick(items):
        return items[rng.integers(len(items))]

    for _ in range(400):
        options = {each: pick(forms(value)) for each, value in pick(examples(name)).items()}
        options |= {
            "dtype": pick(DTYPES),
            "out": pick(OUTS),
            "offset": pick([0, -1, 2**63, np.int64(4)]),
        }
        arguments = pick([KEY] * 20 + [RngKey(1, "other"), 7]), pick(SHAPES)
        small, general = (outcome(f, *arguments, **options) for f in (draw, inspect.unwrap(draw)))
        if isinstance(general, str):
            assert small == general
        else:
            assert_same_bits(small, general)
            drawn += 1
    assert drawn > 20


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((KEY, 3), {}, "missing 1 required keyword-only argument: 'a'"),
        ((KEY, 3), {"a": 1, "rate": 2}, "unexpected keyword argument 'rate'"),
        ((KEY, 3), {"a": 1, "shape": 3}, "multiple values for argument 'shape'"),
        ((KEY, 3, 2.5), {}, "positional"),
        ((), {"a": 1}, "'key'"),
    ],
)
def test_wrong_calls_are_pythons_usual_errors(arguments, options, message):
    with pytest.raises(TypeError, match=rf"^gamma\(\) .*{message}"):
        opake.random.gamma(*arguments, **options)
