"""Each public draw has all that follows from a definition, and the formula language holds."""

import importlib
import inspect
import pickle
import re
from pathlib import Path

import pytest

import opake.random
from opake._backends.cpu import engine
from opake._core.control import first_accepted, replaced_if
from opake._core.distribution import Parameter, distribution
from opake._core.dtypes import TYPES
from opake._core.formula import require
from opake._distributions import PUBLIC
from tests import reference
from tests.support import draw_table

ROOT = Path(__file__).parents[2]

# Found by their form, so that a draw that was written by hand would show.
DRAWS = [
    name
    for name in opake.random.__all__
    if callable(function := getattr(opake.random, name))
    and {"shape", "region", "out"} <= inspect.signature(function).parameters.keys()
]


def test_the_draws_are_the_public_distributions():
    assert sorted(DRAWS) == sorted(PUBLIC)
    assert {"normal", "gamma"} <= set(DRAWS)


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_c_code_digests_rows_a_reference_and_docs(name):
    definition = PUBLIC[name]
    recipes = {engine.recipe_number(definition, TYPES[each]) for each in definition.types}
    assert len(recipes) == len(definition.types)
    assert definition.types[0] in [row.dtype for row in definition.pinned]
    assert name in dict(draw_table.ROWS)  # which the CPU's and the CUDA tests go through
    assert callable(getattr(reference, name))
    assert re.search(rf"^\| .*`{name}`", (ROOT / "docs" / "draws.md").read_text(), re.M)
    documented = re.findall(r"^(\w+) : ", getattr(opake.random, name).__doc__, re.M)
    assert documented == list(inspect.signature(getattr(opake.random, name)).parameters)


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_a_summary_and_an_example_of_its_own(name):
    own = PUBLIC[name].formula.__doc__
    assert own.startswith("Draw ")
    assert f"{name}(key(" in own.partition("Examples")[2]
    assert getattr(opake.random, name).__doc__.startswith(own.splitlines()[0])


@pytest.mark.parametrize("name", ["opake", "opake.random", "opake.distributed", "opake.onnx"])
def test_pickles_name_no_private_module(name):
    module = importlib.import_module(name)
    for member in filter(callable, map(vars(module).get, module.__all__)):
        assert b"._" not in pickle.dumps(member), member
        assert pickle.loads(pickle.dumps(member)) is member


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (lambda words, x: x if x < 1 else -x, TypeError, "not known while recording"),
        (lambda words, x: x + words.pair(), TypeError, "cannot add real and integer"),
        (lambda words, x: require(words.pair() > 0, ""), TypeError, "parameters alone"),
        (lambda words, x: replaced_if(x < 1, [x], lambda: [1]), TypeError, "other kinds"),
        (lambda words, x: words.parts(4)[1].pair(64), ValueError, "out of planes"),
        (
            lambda words, x: first_accepted(
                words, lambda own: [own.pair(2) > 0], [], pairs=2, attempts=9
            ),
            ValueError,
            "the next attempt",
        ),
    ],
)
def test_a_mistake_in_a_formula_stops_the_build(formula, error, message):
    define = distribution(Parameter("x", ""), types=("float64",))
    with pytest.raises(error, match=message):
        define(lambda element, words, x: formula(words, x)).record(TYPES["float64"])
