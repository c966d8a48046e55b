"""Files that a release wrote. Never regenerate them: every later release must load them."""

import json
import pickle
from pathlib import Path

import numpy as np

import opake
from opake.random import RngKey
from tests import reference
from tests.draw_table import assert_same_bits

STORED = Path(__file__).parent / "data" / "stored"
AFTER_THREE_NORMALS = reference.normal(42, 7, range(3, 8))


def test_key_pickle():
    assert pickle.loads((STORED / "key-v1.pickle").read_bytes()) == RngKey(42)


def test_generator_pickle():
    rng = pickle.loads((STORED / "generator-v1.pickle").read_bytes())
    assert type(rng) is opake.Generator
    assert_same_bits(rng.standard_normal(5, np.float32), AFTER_THREE_NORMALS)
    second_child = opake.Philox4x32(key=42, offset=7).spawn(2)[1]
    assert rng.bit_generator.spawn(1)[0].state == second_child.state


def test_generator_state():
    rng = opake.default_rng()
    rng.bit_generator.state = json.loads((STORED / "philox-state-v1.json").read_text())
    assert_same_bits(rng.standard_normal(5, np.float32), AFTER_THREE_NORMALS)
