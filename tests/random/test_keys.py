import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RESERVED_TAGS, RngKey, fold_in, key, normal, random_key, split
from tests import reference
from tests.support.draw_table import seeds

foldable = (
    st.integers(-(2**300), 2**300)
    | st.sampled_from([2**127, -(2**127) - 1, 2**128 - 1])
    | st.text()
)


def test_a_key_is_an_immutable_value():
    assert RngKey(seed=42) == key(42) == key(np.uint8(42)) != key(43)
    assert key(42).impl == "opake_threefry_like"
    assert len({key(42), key(42), pickle.loads(pickle.dumps(key(42)))}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        key(42).seed = 1


@given(st.integers(-(2**200), 2**200))
def test_seeds_are_reduced_modulo_2_to_the_64(seed):
    assert key(seed).seed == RngKey(seed).seed == seed % 2**64


def test_random_keys_use_all_64_bits():
    drawn = [random_key().seed for _ in range(100)]
    assert len(set(drawn)) == 100
    assert max(drawn).bit_length() == 64


@given(seeds, foldable, foldable)
def test_values_fold_one_after_another(seed, a, b):
    assert fold_in(key(seed), a, b) == fold_in(fold_in(key(seed), a), b)
    assert fold_in(key(seed), a, b).seed == reference.fold_in(reference.fold_in(seed, a), b)


def test_types_and_boundaries_are_kept_apart():
    data = [(1,), ("1",), ("a", "b"), ("ab",), ("a|sb",), (-1,), (2**64 - 1,), ("",)]
    assert len({fold_in(key(0), *values) for values in data}) == len(data)
    assert fold_in(key(0), np.int16(-1), np.str_("a")) == fold_in(key(0), -1, "a")


def test_split_folds_each_index():
    assert split(key(9), 3) == tuple(RngKey(reference.fold_in(9, j)) for j in range(3))
    assert len(split(key(9))) == 2


def test_another_impl_is_inherited_but_cannot_be_drawn_from():
    derived = split(fold_in(RngKey(1, "other"), 2))[0]
    assert derived.impl == "other"
    with pytest.raises(ConfigurationError, match="impl"):
        normal(derived, 3)


def test_reserved_tags_cover_the_mechanisms():
    assert {"opake.dpsgd.gaussian", "opake.dpsgd.poisson", "opake.paired.first"} <= RESERVED_TAGS
    assert all(tag.startswith("opake.") for tag in RESERVED_TAGS)


@pytest.mark.parametrize("value", [True, np.True_, 1.0, None, b"1", [1], np.timedelta64(1, "s")])
def test_other_types_are_refused(value):
    calls = {
        "seed": lambda: key(value),
        "data": lambda: fold_in(key(0), value),
        "num": lambda: split(key(0), value),
        "rng_key": lambda: fold_in(value, 1),
    }
    for name, call in calls.items():
        with pytest.raises(InputTypeError, match=name):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: split(key(0), 0), "num"),
        (lambda: split(key(0), 2**20 + 1), "fold_in"),
        (lambda: fold_in(key(0)), "data"),
        (lambda: fold_in(key(0), "\ud800"), "UTF-8"),
    ],
)
def test_bad_values_are_refused(call, message):
    with pytest.raises(ConfigurationError, match=message):
        call()
