"""Tensors and other containers are shuffled as a NumPy array of their items would be."""

import collections

import numpy as np
import pytest
import torch

import opake
from opake.exceptions import ConfigurationError, InputTypeError

MAKERS = {
    "default": opake.default_rng,
    "foreign": lambda seed: opake.default_rng(np.random.PCG64(seed)),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("shape", [(10,), (1,), (0,), (4, 0), (5, 3), (2, 1, 4)])
def test_tensors(make, dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape)
    tensor = torch.tensor(array).to(dtype)
    ours, plain = make(1), make(1)
    for axis in range(-1, len(shape)):
        assert ours.permutation(tensor, axis).tolist() == plain.permutation(array, axis).tolist()
        expected = plain.permuted(array, axis=axis)
        assert ours.permuted(tensor, axis=axis).tolist() == expected.tolist()
        assert tensor.tolist() == array.tolist()
        ours.shuffle(tensor, axis)
        plain.shuffle(array, axis)
        assert tensor.tolist() == array.tolist()
    for axis in (None, 0):
        assert ours.permuted(tensor, axis=axis, out=tensor) is tensor
        assert tensor.tolist() == plain.permuted(array, axis=axis, out=array).tolist()
    assert sorted(tensor.flatten().tolist()) == list(range(array.size))


def test_a_view_of_a_tensor_is_shuffled_alone(make):
    tensor, array = torch.arange(60).reshape(6, 10), np.arange(60).reshape(6, 10)
    make(1).shuffle(tensor.T[::2])
    make(1).shuffle(array.T[::2])
    assert tensor.tolist() == array.tolist() != np.arange(60).reshape(6, 10).tolist()


def test_a_tensor_that_cannot_be_served_moves_no_state(make):
    rng, freed = make(1), torch.arange(1000)
    freed.untyped_storage().resize_(0)
    for bad in (freed, torch.ones(3, requires_grad=True), torch.ones(1).expand(3)):
        with pytest.raises(ConfigurationError, match=r"^x"):
            rng.shuffle(bad)
        with pytest.raises(ConfigurationError, match=r"^out"):
            rng.permuted(torch.zeros(bad.shape, dtype=bad.dtype), out=bad)
    for method in (rng.permutation, rng.permuted):
        with pytest.raises(InputTypeError, match=r"^x "):
            method(freed)
    with pytest.raises(InputTypeError, match=r"^out "):
        rng.permuted(np.arange(3), out=torch.arange(3))
    with pytest.raises(InputTypeError, match=r"^out "):
        rng.permuted(torch.arange(3.0), out=torch.arange(3))
    with pytest.raises(np.exceptions.AxisError):
        rng.shuffle(torch.arange(3), 1)
    assert rng.random() == make(1).random()


def containers(folder):
    mapped = np.memmap(folder / "rows", np.int32, "w+", shape=(9, 2))
    mapped[...] = np.arange(18).reshape(9, 2)
    masked = np.ma.masked_less(np.arange(18).reshape(9, 2) * 5 % 18, 4)
    return mapped, masked, masked[:, 0].copy(), collections.deque(range(9)), bytearray(range(9))


def listed(items):
    return items.tolist() if isinstance(items, np.ndarray) else list(items)


def test_other_containers(make, tmp_path):
    for items in containers(tmp_path):
        before = listed(items)
        make(1).shuffle(items)
        assert listed(items) == [before[place] for place in make(1).permutation(9)]
