"""gaussian_noise on CUDA leaves: on a GPU if there is one, and otherwise on the fake driver."""

import numpy as np
import pytest

from opake.exceptions import ConfigurationError
from tests.cuda.conftest import _private_cache, fake, gpu, kernel_directory  # noqa: F401
from tests.cuda.machine import Memory
from tests.dpsgd.test_noise import expected, gradient, noised
from tests.support.draw_table import assert_same_bits

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_leaves_stay_on_their_device_and_get_the_noise_of_the_cpu(dtype):
    values = gradient((300,), dtype)
    memory = Memory(values)
    grads = {"host": values.copy(), "device": memory.array((300,), dtype)}
    noisy = noised(grads)
    assert hasattr(noisy["device"], "__cuda_array_interface__")
    assert_same_bits(noisy["device"].copy_to_host(), expected(values, 0))
    assert_same_bits(noisy["host"], expected(values, 1))
    assert_same_bits(memory.read(dtype), values)
    assert noised(grads, inplace=True) is grads
    assert_same_bits(memory.read(dtype), expected(values, 0))


def test_overlapping_leaves_are_refused_before_any_changes():
    host, memory = np.zeros(3), Memory(np.zeros(8, np.float32))
    grads = [host, memory.array((5,), "float32"), memory.array((4,), "float32", start=16)]
    with pytest.raises(ConfigurationError, match=r"grads\[1\] and grads\[2\] share memory"):
        noised(grads, inplace=True)
    assert not host.any()
    assert not memory.read().any()
