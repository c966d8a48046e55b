"""Threads share everything at once. tests/platforms also runs this without the GIL."""

import contextlib
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opake
from opake.dpsgd.sampling import PoissonSampler
from opake.random import WeightedTable, choice, fold_in, gamma, key, normal, poisson, secret_key
from tests import reference
from tests.support.fresh_interpreter import run

THREADS = 4


def together(*calls):
    """Each call's result, from threads that start at the same moment and switch often."""
    start, interval = threading.Barrier(len(calls)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: (start.wait(), call())[1], calls))
    finally:
        sys.setswitchinterval(interval)


def test_no_module_turns_the_gil_on():
    script = """
    import importlib, pathlib
    root = pathlib.Path(opake.__file__).parent
    compiled = [*root.rglob("*.so"), *root.rglob("*.pyd")]
    modules = [path.relative_to(root.parent) for path in compiled]
    for path in modules:
        importlib.import_module(".".join([*path.parent.parts, path.name.split(".")[0]]))
    print(len(modules) > 10, getattr(sys, "_is_gil_enabled", lambda: True)())
    """
    assert run(script) == f"True {not sysconfig.get_config_var('Py_GIL_DISABLED')}"


@pytest.mark.parametrize("size", [3, 5000, 2**19])
def test_keyed_draws_share_the_helper_threads(size):
    opake.set_num_threads(3)
    last = np.array([size - 1])

    def draws():
        found = set()
        for _ in range(min(500, 2**22 // size)):
            found.add((gamma(key(1), size, a=2.5)[-1], normal(key(1), size, offset=7)[-1]))
        return found

    expected = (
        reference.gamma(1, 0, last, "float32", a=2.5, scale=1)[0],
        reference.normal(1, 7, last)[0],
    )
    assert together(*[draws] * THREADS) == [{expected}] * THREADS


def test_kept_set_up_serves_one_thread_at_a_time():
    means, index = [0.5, 9.0, 31.0, 1000.0], np.arange(600)
    expected = {lam: reference.poisson(1, 0, index, "int64", lam=lam).tolist() for lam in means}

    def draws():
        calls = [(lam, size) for lam in means for size in (16, 600)] * 100
        return all(poisson(key(1), n, lam=lam).tolist() == expected[lam][:n] for lam, n in calls)

    assert all(together(*[draws] * THREADS))


@pytest.mark.parametrize("root", [key(1), secret_key()], ids=["plain", "secret"])
def test_keys_and_tables_are_only_read(root):
    weights = np.arange(1.0, 50)
    table = WeightedTable(weights)

    def draws(sample):
        keys = [fold_in(root, "test", step) for step in range(500)]
        return [(sample(each).tolist(), poisson(each, 2, lam=9).tolist()) for each in keys]

    alone = draws(lambda each: choice(each, len(weights), 9, weights=weights))
    shared = together(*[lambda: draws(lambda each: table.sample(each, 9))] * THREADS)
    assert shared == [alone] * THREADS


@pytest.mark.parametrize("size", [1, 3, 6000])
@pytest.mark.parametrize(
    ("method", "arguments"),
    [("random", ()), ("normal", (1, 2)), ("laplace", (1, 2)), ("integers", (0, 2**30))],
)
def test_a_shared_generator_neither_loses_nor_repeats_a_value(size, method, arguments):
    calls = min(2000, 120_000 // size)
    draw = getattr(opake.default_rng(1), method)
    parts = together(*[lambda: [draw(*arguments, size) for _ in range(calls)]] * THREADS)
    alone = getattr(opake.default_rng(1), method)(*arguments, THREADS * calls * size)
    assert np.array_equal(np.sort(parts, None), np.sort(alone))


def test_shuffles_of_one_list_keep_its_items_while_it_grows():
    items, padding = [object() for _ in range(500)], [None] * 100
    shuffled = items.copy()

    def shuffle():
        rng = opake.default_rng(1)
        for _ in range(3000):
            with contextlib.suppress(RuntimeError):  # which says that the length changed
                rng.shuffle(shuffled)

    def grow():
        for _ in range(30):
            shuffled.extend(padding)
            time.sleep(0.001)

    together(shuffle, shuffle, grow)
    assert set(shuffled) == {*items, None}


def test_shuffles_of_one_array_of_objects_keep_its_items():
    items = [object() for _ in range(500)]
    shuffled = np.array(items)

    def shuffle():
        rng = opake.default_rng(1)
        for _ in range(3000):
            rng.shuffle(shuffled[::-1])

    together(*[shuffle] * THREADS)
    assert set(shuffled) == set(items)


def test_each_batch_goes_to_one_thread():
    def sampler():
        return PoissonSampler(range(10**6), 1e-4, 400, key=key(1))

    batches = iter(sampler())
    parts = together(*[lambda: list(batches)] * THREADS)
    assert sorted(batch for part in parts for batch in part) == sorted(sampler())
