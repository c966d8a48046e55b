"""Noise on a grid, below the level that needs optree, which a machine with a GPU may lack."""

import numpy as np
import pytest

from opake._privacy.additions import mechanism_key
from opake._privacy.gaussian import Part, with_gaussian_noise
from opake._privacy.targets import Target
from opake.exceptions import ConfigurationError
from tests.cuda.machine import on_gpu, read_back
from tests.reference import grid
from tests.support.draw_table import SECRET, assert_same_bits, key_for


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("dtype", "step"), [("float32", 1), ("float64", 2), ("float16", 1)])
def test_it_has_the_specified_values_and_refuses_a_second_input(dtype, step):
    values, key = np.linspace(-3, 3, 999).astype(dtype), key_for(SECRET)
    leaf = on_gpu(values, step)
    parts = [Part([Target(leaf, "grads", True)], mechanism_key(key, "opake.dpsgd.gaussian"), 1.5)]
    with_gaussian_noise(parts, 7, inplace=True)
    assert_same_bits(read_back(leaf), grid.gaussian(SECRET, 7, 0, values, 1.5))
    with pytest.raises(ConfigurationError, match="step 7"):
        with_gaussian_noise(parts, 7, inplace=True)
