"""Values that were computed outside this project, and the digests that freeze the rest."""

import json
from pathlib import Path

import numpy as np
import pytest
import randomgen
from hypothesis import given

import opake
from opake import _self_check
from opake.random import bits, fold_in, key, uniform
from tests import reference
from tests.support.draw_table import offsets, seeds

ANSWERS = json.loads((Path(__file__).parents[1] / "data" / "known-answers.json").read_text())


def joined(low, high):
    return high << 32 | low


@pytest.mark.parametrize("row", ANSWERS["philox"])
def test_random123_blocks(isa, row):
    seed, block, offset = (
        joined(*row["key"]),
        joined(*row["counter"][:2]),
        joined(*row["counter"][2:]),
    )
    stream = opake.Philox4x32(key=seed, offset=offset).advance(4 * block)
    assert stream.random_raw(4).tolist() == row["words"]
    assert stream.advance(-4).fill(np.empty(4, np.uint32)).tolist() == row["words"]
    assert reference.block(seed, offset, block).tolist() == row["words"]


@pytest.mark.parametrize("row", ANSWERS["fold_in"])
def test_folded_keys(row):
    assert fold_in(key(row["seed"]), *row["data"]).seed == row["folded"]


@pytest.mark.parametrize("row", ANSWERS["draws"], ids=lambda row: row["draw"])
def test_draws(isa, row):
    options = {name: row[name] for name in ("dtype", "low", "high", "p", "offset") if name in row}
    region = slice(row["first"], row["first"] + 10)
    drawn = getattr(opake.random, row["draw"])(key(row["seed"]), 2**40, region=region, **options)
    if "ulps" in row:
        assert (abs(drawn - row["values"]) <= row["ulps"] * np.spacing(abs(drawn))).all()
    else:
        assert drawn.tolist() == row["values"]


@pytest.mark.parametrize("row", ANSWERS["onnx_random_uniform"])
def test_uniforms_are_those_of_the_onnx_proposal(isa, row):
    options = {name: row[name] for name in ("dtype", "low", "high", "offset") if name in row}
    assert (
        uniform(key(row["seed_int64"]), row["shape"], **options).ravel().tolist() == row["values"]
    )


@given(seed=seeds, offset=offsets)
def test_words_are_randomgens(isa, seed, offset):
    counter = ((offset << 64) - 1) % 2**128  # randomgen increments before its first block
    outside = randomgen.Philox(key=seed, counter=counter, number=4, width=32)
    np.testing.assert_array_equal(bits(key(seed), 2001, offset=offset), outside.random_raw(2001))


def reference_digest(row):
    index, draw = np.arange(_self_check.COUNT), getattr(reference, row.draw)
    place = _self_check.SEED, _self_check.OFFSET, index, row.dtype
    expected = np.concatenate([draw(*place, **example).ravel() for example in row.examples])
    if row.dtype == "bfloat16":
        expected = expected.view(np.uint16)[1::2]
    return _self_check.digest(expected.tobytes())


@pytest.mark.parametrize("row", _self_check.PINNED, ids=lambda row: f"{row.draw}-{row.dtype}")
def test_pinned_digests(each_isa, row):
    assert reference_digest(row) == row.digest
    for _ in each_isa():
        assert _self_check.matches(row)
