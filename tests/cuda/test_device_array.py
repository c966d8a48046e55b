"""The result of device="cuda": copying it, sharing it, and how long its memory lasts."""

import copy
import pickle
import sys
import types
import weakref

import numpy as np
import pytest
from cuda.core.utils import StridedMemoryView

from opake._arrays import device_memory, dlpack
from opake.exceptions import ConfigurationError, OpakeError
from opake.random import add_normal, bernoulli, key, normal
from tests import reference
from tests.cuda.machine import Foreign, new_stream
from tests.support.draw_table import TYPES, assert_same_bits

KEY = key(11)
NORMALS = reference.normal(11, 0, reference.indices((3, 5)))


def on_stream(array, stream):
    """Another library's view of `array`, with its own stream."""
    interface = array.__cuda_array_interface__
    return Foreign(None, "float32", data=interface["data"], shape=array.shape, stream=stream)


@pytest.mark.usefixtures("gpu")
def test_it_describes_itself_and_converts_to_numpy():
    array = normal(KEY, (3, 5), device="cuda:0")
    assert (array.shape, array.dtype, array.device) == ((3, 5), np.float32, "cuda:0")
    assert repr(array) == "<opake array of shape (3, 5), float32, on cuda:0>"
    assert_same_bits(np.asarray(array), NORMALS)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(array, copy=False)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_its_address_is_never_duplicated(duplicate):
    with pytest.raises(TypeError, match="copy_to_host"):
        duplicate(normal(KEY, 3, device="cuda"))


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)])
@pytest.mark.parametrize("dtype", [name for name in TYPES["bernoulli"] if name != "bfloat16"])
def test_nvidias_reader_sees_the_same_array_through_both_protocols(fake, shape, dtype):
    array = bernoulli(KEY, shape, p=0.5, dtype=dtype, device="cuda:1")
    view = StridedMemoryView.from_dlpack(array, stream_ptr=1)
    assert (view.shape, view.dtype, view.readonly) == (shape, np.dtype(dtype), False)
    assert (view.is_device_accessible, view.device_id) == (True, 1)
    assert [view.ptr] == list(fake.allocations)
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "data": (0 if 0 in shape else view.ptr, False),
        "shape": shape,
        "strides": None,
        "typestr": np.dtype(dtype).str,
        "stream": 1,
    }


@pytest.mark.parametrize("max_version", [None, (1, 0)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch_wraps_it_and_keeps_it_alive(fake, monkeypatch, dtype, max_version):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(device_memory, "_BATCH_ARRAYS", 1)
    monkeypatch.setattr(dlpack, "CUDA", 1)  # the fake's memory is the host's, which torch can read
    array = normal(KEY, (3, 5), dtype=dtype, device="cuda")
    tensor = torch.from_dlpack(array.__dlpack__(max_version=max_version))
    del array
    normal(KEY, 1, device="cuda")
    fake.finish()
    assert [tensor.data_ptr()] == list(fake.allocations)
    assert tensor.dtype == getattr(torch, dtype)
    expected = reference.normal(11, 0, reference.indices((3, 5)), dtype)
    assert_same_bits(tensor.float().numpy(), expected)
    del tensor
    normal(KEY, 1, device="cuda")
    fake.finish()
    assert not fake.allocations


@pytest.mark.usefixtures("gpu")
def test_a_capsule_that_nobody_takes_lets_go():
    array = normal(KEY, 3, device="cuda")
    capsule, alive = array.__dlpack__(), weakref.ref(array)
    del array
    assert alive() is not None
    del capsule
    assert alive() is None


@pytest.mark.usefixtures("gpu")
def test_the_consumers_stream_waits_for_the_draw():
    array, stream = normal(KEY, (3, 5), device="cuda"), new_stream()
    array.__dlpack__(stream=stream)
    assert_same_bits(normal(KEY, mean=on_stream(array, stream), std=0), NORMALS)


def test_memory_that_was_never_shared_is_freed_without_waiting(fake):
    add_normal(KEY, normal(KEY, out=normal(KEY, 15, device="cuda")))
    assert not [call for call in fake.calls if "Synchronize" in call]
    fake.finish()
    assert not fake.allocations


@pytest.mark.parametrize("has_pools", [True, False])
@pytest.mark.parametrize(
    ("limit", "value"), [("_BATCH_ARRAYS", 3), ("_BATCH_BYTES", 180), ("memory_size", 180)]
)
def test_shared_memory_is_freed_in_batches_after_any_streams_work(
    fake, monkeypatch, has_pools, limit, value
):
    monkeypatch.setattr(fake if limit == "memory_size" else device_memory, limit, value)
    fake.has_pools = has_pools
    for _ in range(3):
        array = normal(KEY, 15, device="cuda")
        normal(KEY, out=on_stream(array, new_stream()))
        del array
    assert ("cuCtxSynchronize" in fake.calls, len(fake.allocations)) == (False, 3)
    normal(KEY, 1, device="cuda").copy_to_host()  # runs the default stream alone
    fake.finish()
    assert (fake.errors, fake.allocations) == ([], {})


@pytest.mark.parametrize("failing", ["cuMemFreeAsync", "cuCtxSynchronize"])
def test_memory_that_could_not_be_freed_is_reported_and_tried_again(fake, monkeypatch, failing):
    monkeypatch.setattr(device_memory, "_BATCH_ARRAYS", 1)
    fake.failures["cuMemFreeAsync"] = 719
    normal(KEY, 3, device="cuda")
    fake.failures = {failing: 719}
    with pytest.raises(OpakeError, match="LAUNCH_FAILED"):
        normal(KEY, 3, device="cuda")
    fake.failures = {}
    normal(KEY, 3, device="cuda")
    fake.finish()
    assert not fake.allocations


def test_a_gpu_without_memory_pools_serves_arrays_and_uploads(fake):
    fake.has_pools = False
    means = np.arange(15.0).reshape(3, 5)
    normal(KEY, mean=means, device="cuda")  # dropped while its work is still queued
    values = normal(KEY, mean=means, device="cuda").copy_to_host()
    assert_same_bits(values, reference.normal(11, 0, reference.indices((3, 5)), mean=means))
    assert not fake.allocations
    with pytest.raises(MemoryError):
        normal(KEY, 2**45, device="cuda")


@pytest.mark.usefixtures("gpu")
def test_requests_that_dlpack_cannot_serve():
    array = normal(KEY, 3, device="cuda:0")
    for options in ({"copy": True}, {"dl_device": (1, 0)}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError):
            array.__dlpack__(**options)
    with pytest.raises(ConfigurationError, match="stream"):
        array.__dlpack__(stream=-7)
    assert array.__dlpack__(copy=False, dl_device=(2, 0), stream=-1)


@pytest.mark.usefixtures("gpu")
def test_jax_is_offered_a_capsule_that_keeps_the_memory(monkeypatch):
    taking = types.SimpleNamespace(from_dlpack=lambda array: array.__dlpack__())
    monkeypatch.setitem(sys.modules, "jax.dlpack", taking)
    array = normal(KEY, 3, device="cuda")
    _wrapped, alive = array.__jax_array__(), weakref.ref(array)
    del array
    assert alive() is not None
