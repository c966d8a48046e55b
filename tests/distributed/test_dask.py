"""dask_array against the reference, in one process and on a cluster that loses a worker."""

import functools
import math
import os
import signal
import subprocess
import sys
import time

import dask
import dask.array as da
import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest
import torch
from dask.distributed import Client, LocalCluster, wait
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import opake.random
from opake.distributed import dask_array
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, categorical, exponential, integers, key, normal, permutation
from tests import reference
from tests.support import draw_table
from tests.support.draw_table import Case, assert_same_bits


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@st.composite
def chunkings(choose, shape):
    """Uneven chunks, some of them empty."""
    cuts = [sorted(choose(st.lists(st.integers(0, n), max_size=2))) for n in shape]
    return tuple(tuple(np.diff([0, *cut, n]).tolist()) for cut, n in zip(cuts, shape, strict=True))


@pytest.mark.parametrize("draw", draw_table.TYPES)
@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_any_chunking_equals_the_reference(draw, data):
    dtype = data.draw(st.sampled_from(draw_table.TYPES[draw]))
    shape = tuple(data.draw(st.lists(st.integers(0, 9), max_size=3)))
    several = st.lists(draw_table.seeds, max_size=4).map(reference.u64)
    offset = data.draw(draw_table.offsets | several)
    case = Case(draw, dtype, data.draw(draw_table.seeds), shape, offset, None, {})
    arrays = draw_table.array_parameters(draw, dtype, np.shape(offset) + shape)
    case.parameters = data.draw(arrays | draw_table.scalar_parameters(draw, dtype))
    chunks = data.draw(chunkings(case.result_shape()) | st.sampled_from(["auto", -1, 4]))
    options = {"chunks": chunks, "dtype": dtype, "offset": offset, **case.parameters}
    lazy = dask_array(getattr(opake.random, draw), key(case.seed), shape, **options)
    assert (lazy.shape, lazy.dtype) == (case.result_shape(), dtype)
    assert not isinstance(chunks, tuple) or lazy.chunks == chunks
    assert_same_bits(lazy.compute(), case.expected())


@given(
    rows=st.slices(7) | st.integers(-7, 6) | st.just([5, 0, 5]),
    columns=st.slices(10) | st.integers(-10, 9) | st.none(),
    array_std=st.booleans(),
)
def test_slices_of_the_lazy_array_are_right(rows, columns, array_std):
    assume(not (isinstance(rows, list) and columns is None))  # Dask fails on this for any array
    std = np.arange(1.0, 11) if array_std else 2
    lazy = dask_array(normal, key(1), (7, 10), chunks=(3, 4), std=std)
    whole = reference.normal(1, 0, reference.indices((7, 10)), std=std)
    assert_same_bits(lazy[rows, columns].compute(), whole[rows, columns])


@pytest.mark.parametrize("index", [(), 1, -1, (2, -1), (slice(None, None, -2), 3)])
def test_the_source_serves_any_index_that_dask_may_fuse_into_a_read(index):
    std, offset = np.arange(1.0, 6), np.arange(3)
    graph = dask_array(normal, key(1), 5, std=std, offset=offset).dask
    (source,) = [value for name, value in graph.items() if isinstance(name, str)]
    assert_same_bits(source[index], reference.normal(1, offset[:, None], range(5), std=std)[index])


def test_only_the_chunks_that_are_needed_are_drawn():
    sizes = []

    def counted(*args, **options):
        values = normal(*args, **options)
        sizes.append(values.size)
        return values

    lazy = dask_array(counted, key(1), (10**7, 10**7), chunks=1000)
    assert sum(sizes) == 0
    corner = lazy[-1, -3:].compute()
    assert_same_bits(corner, reference.normal(1, 0, 10**14 - np.array([3, 2, 1])))
    assert sum(sizes) <= 1000**2


def test_parameters_may_be_lists_and_tensors():
    high = [5, 2**63 + 1, 2**64 - 1]
    lazy = dask_array(integers, key(1), (4, 3), chunks=2, high=high, dtype=torch.uint64)
    expected = reference.integers(1, 0, reference.indices((4, 3)), "uint64", high=high)
    assert_same_bits(lazy.compute(), expected)
    lazy = dask_array(normal, key(1), 3, chunks=2, mean=torch.arange(3.0), std=range(3))
    assert_same_bits(lazy.compute(), reference.normal(1, 0, range(3), mean=range(3), std=range(3)))


def test_changing_an_argument_after_the_call_changes_nothing():
    std, offset = np.ones(4), np.zeros(1, np.uint64)
    lazy = dask_array(normal, key(1), 4, std=std, offset=offset)
    std += 1
    offset += 1
    assert_same_bits(lazy.compute()[0], reference.normal(1, 0, range(4)))


def test_keywords_bound_by_partial_are_split_like_any_others():
    draw = functools.partial(normal, offset=5, mean=[0, 10])
    expected = reference.normal(1, 5, reference.indices((2, 2)), mean=[0, 10])
    assert_same_bits(dask_array(draw, key(1), (2, 2), chunks=1).compute(), expected)


def test_names_differ_when_any_argument_differs():
    square = np.arange(16.0).reshape(4, 4)
    changes = [
        {},
        {"draw": exponential},
        {"draw": functools.partial(normal, std=12)},
        {"draw": functools.partial(normal, std=13)},
        {"key": key(2)},
        {"shape": (4, 5)},
        {"chunks": 4},
        {"dtype": "float16"},
        {"dtype": "bfloat16"},
        *[{"offset": offset} for offset in (1, [0], [1], [[1]])],
        *[{"draw": integers, "high": [n, 1, 2, 2**64], "dtype": "uint64"} for n in (1, 2)],
        *[
            {name: value}
            for name in ("mean", "std")
            for value in (2, 2 + 2**-50, 0.0, -0.0, square, square.T, square[:1], square[:1].T)
        ],
    ]
    usual = {"draw": normal, "key": key(1), "shape": (4, 4), "chunks": 2}
    names = [dask_array(**usual | change).name for change in changes]
    assert len(set(names)) == len(changes)
    assert names == [dask_array(**usual | change).name for change in changes]


def test_names_are_the_same_in_another_process():
    program = (
        "from opake.distributed import dask_array; from opake.random import key, normal;"
        "print(dask_array(normal, key(1), 2, std=[1, 2], mean=3).name)"
    )
    name = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    assert name == dask_array(normal, key(1), 2, mean=3, std=[1, 2]).name


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("draw", ["normal", None, permutation, categorical, np.random.normal], InputTypeError),
        ("key", [1], InputTypeError),
        ("key", [RngKey(1, "other")], ConfigurationError),
        ("shape", [None, 4.0], InputTypeError),
        ("shape", [-1, (2**30, 2**30)], ConfigurationError),
        ("chunks", [None, 0, -2, 1.5, "many", (2, 2, 2), object(), math.nan], ConfigurationError),
        ("chunks", [((1, 1), 6), ((5, -1), 6), ((math.nan,), (6,))], ConfigurationError),
        ("dtype", ["int32", "nothing"], InputTypeError),
        ("offset", [0.5, None], InputTypeError),
        ("offset", [2**64, [0, 2**64]], ConfigurationError),
        ("std", [-1, [1, 1, 1, 1, 1, math.nan], [1, 1], np.ones((1, 4, 6))], ConfigurationError),
        ("std", ["1", None, [[1], [1, 2]], da.ones(6)], InputTypeError),
        ("scale", [1], InputTypeError),
        ("region", [slice(2)], InputTypeError),
        ("out", [np.zeros((4, 6))], InputTypeError),
        ("device", ["cuda"], InputTypeError),
    ],
)
def test_bad_arguments_fail_at_the_call(name, values, error):
    for value in values:
        with pytest.raises(error, match=name):
            dask_array(**{"draw": normal, "key": key(1), "shape": (4, 6), name: value})


def test_a_missing_parameter_fails_at_the_call():
    with pytest.raises(InputTypeError, match="high"):
        dask_array(integers, key(1), 4)


def test_a_cluster_that_loses_a_worker_and_its_chunks_gives_the_same_array(tmp_path):
    shape, std, gate = (300, 401), np.linspace(1, 2, 401), tmp_path / "open"

    def held_back(*args, region=None, **options):
        deadline = time.monotonic() + 120
        while region and region[0].start >= 150 and not gate.exists():
            assert time.monotonic() < deadline
            (tmp_path / str(os.getpid())).touch()
            time.sleep(0.02)
        return normal(*args, region=region, **options)

    lazy = [
        dask_array(held_back, key(1), shape, chunks=(50, 97), std=std),
        dask_array(normal, key(1), shape, chunks=(77, 60)),
    ]
    workers = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "memory_limit": 0}
    local = {"host": "127.0.0.1", "local_directory": tmp_path, "scheduler_port": 0}
    # Even with no dashboard, the scheduler serves HTTP, and by default on a fixed port.
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(**workers, **local, **quiet) as cluster,
        Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        finished = client.persist(lazy[1])
        wait(finished, timeout=120)
        running = client.persist(lazy[0])
        try:
            deadline = time.monotonic() + 120
            while not all((tmp_path / str(pid)).exists() for pid in pids.values()):
                assert time.monotonic() < deadline
                time.sleep(0.02)
            # The victim is in the middle of one chunk, and holds the only copy of others.
            holders = client.who_has(finished)
            (victim,) = next(iter(holders.values()))
            os.kill(pids[victim], signal.SIGKILL)
        finally:
            gate.touch()
        while victim in client.nthreads():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        results = [client.compute(array).result(timeout=120) for array in (running, finished)]
    for result, scale in zip(results, (std, 1), strict=True):
        assert_same_bits(result, reference.normal(1, 0, reference.indices(shape), std=scale))


def test_a_function_that_adds_an_axis_is_refused_at_once():
    def shares(key, shape, **place):
        return opake.random.dirichlet(key, shape, alpha=[1, 2], **place)

    with pytest.raises(InputTypeError, match="adds an axis"):
        dask_array(shares, key(0), 4)


def test_counts_that_numpy_would_read_as_floats():
    n = [2**62 + 1, np.uint64(3)]
    assert dask_array(opake.random.binomial, key(0), 2, n=n, p=1).compute().tolist() == n
