"""The changelog's step gives a program the values that it got from `default_rng` in 0.1."""

import json
from pathlib import Path

import numpy as np

import opake
from tests.stored.mixed_program import CALLS, results

RECORDING = json.loads((Path(__file__).parents[1] / "data/stored/default-rng-0.1.json").read_text())

#: The changelog says to go on calling these on opake's generator.
UNCHANGED = {
    *("random", "uniform", "standard_normal", "normal", "lognormal"),
    *("standard_exponential", "exponential", "multivariate_normal"),
}


def test_the_program_calls_every_method():
    methods = {name for name in dir(np.random.Generator) if not name.startswith("_")}
    assert {name for name, *_ in CALLS} == methods - {"bit_generator"}


def test_every_call_gives_its_recorded_value_and_position():
    rng = opake.default_rng(2026)
    old = np.random.Generator(rng.bit_generator)
    replayed = results(lambda name: getattr(rng if name in UNCHANGED else old, name))
    for (name, values), (_, recorded, position) in zip(replayed, RECORDING, strict=True):
        # NumPy's methods go through the C library and BLAS, whose last bits vary.
        exact = name in UNCHANGED - {"multivariate_normal"}
        np.testing.assert_allclose(values, recorded, 0 if exact else 1e-13, err_msg=name)
        assert rng.bit_generator.state["state"]["position"] == position, name
