"""CUDA graphs: what they capture, what is refused, and that opake never voids anyone's capture."""

import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opake
from opake._arrays import device_memory
from opake._core.cuda_driver import api
from opake._core.views import DEFAULT_STREAM
from opake.dpsgd.noise import gaussian_noise
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.random import add_normal, key, normal, uniform
from tests import reference
from tests.cuda.machine import Graph, Memory, new_stream
from tests.support.draw_table import assert_same_bits

KEY, INDEX = key(11), np.arange(100)
NORMALS = reference.normal(11, 0, INDEX)

pytestmark = pytest.mark.usefixtures("gpu")
either_kind = pytest.mark.parametrize("is_blocking", [False, True])


def zeros(stream=DEFAULT_STREAM):
    return Memory(np.zeros(100, np.float32), stream=stream).array((100,), "float32")


@pytest.fixture(params=["torch", "cupy"])
def make_current(request, monkeypatch):
    """Sets the current stream of a stand-in for that library. test_hardware.py has real ones."""

    def make(stream):
        library = types.SimpleNamespace(Tensor=(), ndarray=())
        library._C = types.SimpleNamespace(_cuda_getCurrentRawStream={0: stream}.get)
        library.cuda = types.SimpleNamespace(
            is_initialized=lambda: True,
            get_current_stream=lambda: types.SimpleNamespace(ptr=stream),
        )
        monkeypatch.setitem(sys.modules, request.param, library)
        return stream

    return make


@pytest.mark.parametrize(
    ("mode", "is_blocking", "call"),
    [
        ("RELAXED", False, api.cuCtxSynchronize),
        ("RELAXED", True, lambda: api.cuStreamSynchronize(DEFAULT_STREAM)),
        ("GLOBAL", False, lambda: api.cuMemAlloc(8)),
        ("THREAD_LOCAL", False, lambda: api.cuMemAlloc(8)),
    ],
)
def test_the_driver_voids_a_capture_as_its_manual_says(mode, is_blocking, call):
    graph = Graph(new_stream(is_blocking=is_blocking), mode)
    with pytest.raises(OpakeError, match="CAPTURE_INVALIDATED"), graph, graph.device:
        call()


@either_kind
def test_a_graph_captures_even_a_first_draw_but_no_array_parameters(is_blocking):
    stream = new_stream(is_blocking=is_blocking)
    out = zeros(stream)
    with Graph(stream) as graph:
        normal(KEY, out=out)
        with pytest.raises(ConfigurationError, match="graph cannot capture array parameters"):
            normal(KEY, out=out, std=np.ones(100))
    assert not out.owner.read().any()
    graph.replay()
    assert_same_bits(out.owner.read("float32"), NORMALS)


@either_kind
def test_a_draw_on_the_default_stream_joins_the_current_capture(make_current, is_blocking):
    own, foreign = uniform(KEY, 100, device="cuda"), zeros()
    before = own.copy_to_host()
    with Graph(make_current(new_stream(is_blocking=is_blocking))) as graph:
        normal(KEY, out=own)
        add_normal(KEY, foreign, inplace=True)
    assert_same_bits(own.copy_to_host(), before)
    assert not foreign.owner.read().any()
    graph.replay()
    assert_same_bits(own.copy_to_host(), NORMALS)
    assert_same_bits(foreign.owner.read("float32"), NORMALS)


def test_a_current_stream_that_is_not_captured_changes_nothing(fake, make_current):
    make_current(new_stream())
    normal(KEY, out=normal(KEY, 3, device="cuda"))
    assert [launch.stream for launch in fake.launches] == [DEFAULT_STREAM] * 2


def test_the_default_stream_is_refused_beside_a_blocking_capture_before_any_state_moves():
    own, generator = normal(KEY, 3, device="cuda"), opake.default_rng(1)
    before = generator.bit_generator.state
    with Graph(new_stream(is_blocking=True)):
        with pytest.raises(ConfigurationError, match="out is on the default stream"):
            generator.random(out=own)
        with pytest.raises(ConfigurationError, match="new array"):
            generator.random(3, device="cuda")
    assert generator.bit_generator.state == before


@either_kind
def test_what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on(make_current, is_blocking):
    own, stream = normal(KEY, 100, device="cuda"), new_stream(is_blocking=is_blocking)
    with Graph(make_current(stream)):
        for call in (lambda: normal(KEY, 3, device="cuda"), lambda: add_normal(KEY, own)):
            with pytest.raises(ConfigurationError, match="new array"):
                call()
        with pytest.raises(ConfigurationError, match="copy to the host"):
            own.copy_to_host()
        with pytest.raises(InputTypeError, match=r"mean.*copy to the host"):
            normal(KEY, mean=own)
        with pytest.raises(BufferError, match="capture"):
            own.__dlpack__(stream=stream)


def test_the_same_on_an_arrays_own_stream():
    values = zeros(stream := new_stream())
    with Graph(stream):
        with pytest.raises(ConfigurationError, match="new array"):
            add_normal(KEY, values)
        with pytest.raises(InputTypeError, match=r"mean.*copy to the host"):
            normal(KEY, mean=values)


def assert_noise_is_refused(leaf, capture, inplace):
    pytest.importorskip("optree")
    noise_fn, state = gaussian_noise(noise_multiplier=1.0, key=KEY)
    host = np.zeros(3)
    with (
        capture as graph,
        pytest.raises(ConfigurationError, match=r"grads\[1\].*graph|graph.*\[1\]"),
    ):
        noise_fn([host, leaf], state, inplace=inplace)
    graph.replay()
    assert not host.any()
    assert not normal(KEY, mean=leaf, std=0).any()
    noise_fn([host, leaf], state, inplace=True)
    assert normal(KEY, mean=leaf, std=0).all()


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("mode", ["GLOBAL", "THREAD_LOCAL", "RELAXED"])
def test_private_noise_refuses_a_captured_stream_before_any_leaf_changes(mode, inplace):
    stream = new_stream()
    assert_noise_is_refused(zeros(stream), Graph(stream, mode), inplace)


@pytest.mark.parametrize("leaf", ["own", "default stream", "another stream"])
def test_private_noise_refuses_the_current_capture_whatever_a_leafs_stream(make_current, leaf):
    """The replays would otherwise have no fresh noise at all."""
    if leaf == "own":
        array = normal(KEY, 100, std=0, device="cuda")
    else:
        array = zeros(DEFAULT_STREAM if leaf == "default stream" else new_stream())
    assert_noise_is_refused(array, Graph(make_current(new_stream())), True)


@either_kind
@pytest.mark.parametrize("has_pools", [True, False])
@pytest.mark.parametrize("is_shared", [False, True])
def test_dropping_an_array_voids_no_capture_and_loses_no_memory(
    fake, monkeypatch, is_shared, has_pools, is_blocking
):
    monkeypatch.setattr(device_memory, "_BATCH_ARRAYS", 1)
    fake.has_pools = has_pools
    array = normal(KEY, 100, device="cuda")
    if is_shared:
        array.__dlpack__()
    with Graph(new_stream(is_blocking=is_blocking)):
        del array
    normal(KEY, 1, device="cuda")
    fake.finish()
    assert not fake.allocations


def test_an_array_outlasts_a_replay_that_is_still_queued(fake, make_current):
    own = normal(KEY, 100, device="cuda")
    with Graph(make_current(new_stream())) as graph:
        normal(KEY, out=own)
    graph.launch()
    del own
    normal(KEY, 1, device="cuda").copy_to_host()  # runs the default stream alone
    fake.finish()
    assert not fake.errors


@pytest.mark.parametrize("has_pools", [True, False])
def test_another_threads_draws_void_no_capture(fake, has_pools):
    fake.has_pools = has_pools

    def draw(_):
        return normal(KEY, mean=INDEX, device="cuda").copy_to_host()

    with Graph(new_stream()), ThreadPoolExecutor(1) as pool:
        for values in pool.map(draw, range(2)):
            assert_same_bits(values, reference.normal(11, 0, INDEX, mean=INDEX))
