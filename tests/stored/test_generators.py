"""Generators that a release pickled, in every form. Each stream is key 42's at offset 7."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import opake
from tests import reference
from tests.stored import subclasses
from tests.support.draw_table import assert_same_bits

STORED = Path(__file__).parents[1] / "data" / "stored"
FORMS = pickle.loads((STORED / "generator-forms-v1.pickle").read_bytes())


def loaded(form):
    return pickle.loads(FORMS[form])


@pytest.mark.parametrize(
    ("form", "kind"), [("subclass", subclasses.Named), ("slotted subclass", subclasses.Slotted)]
)
def test_a_subclass_keeps_its_attributes_and_its_spare_normal(form, kind):
    rng = loaded(form)
    assert (type(rng), rng.name) == (kind, "walker")
    assert_same_bits(rng.standard_normal(5), reference.normal(42, 7, range(3, 8), "float64"))


@pytest.mark.parametrize(
    "form", ["bit generator", "bit generator's subclass", "NumPy's on Philox4x32", "RandomState"]
)
def test_whatever_holds_a_philox(form):
    expected = reference.uniform(42, 7, range(3, 8), "float64")
    assert_same_bits(opake.default_rng(loaded(form)).random(5), expected)


def test_a_generator_on_another_bit_generator():
    rng, numpys = loaded("on PCG64"), np.random.default_rng(42)
    numpys.standard_normal(3)
    assert type(rng) is opake.Generator
    assert_same_bits(rng.gamma(2.5, size=5), numpys.gamma(2.5, size=5))


def test_bound_methods():
    normals = reference.normal(42, 7, range(5), "float64")
    assert_same_bits(loaded("own method")(size=5), reference.exp(normals))
    keyed = reference.lognormal(42, 7, np.arange(5), "float64")
    assert_same_bits(loaded("portable method")(size=5), keyed)
    rng = opake.Generator(opake.Philox4x32(key=42, offset=7))
    assert_same_bits(loaded("inherited method")(2.5, size=5), rng.gamma(2.5, size=5))
