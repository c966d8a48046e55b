"""Unchanged code, with the patch and without it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats
from sklearn import datasets, ensemble, model_selection, random_projection

import opake
from benchmarks.timing import Job

SIZE = 2**20

with opake.patch_numpy():
    PATCHED = dict(vars(np.random))


def under_the_patch(call: Callable[[], object]) -> None:
    """Turning the patch on and off is counted against it."""
    with opake.patch_numpy():
        call()


def functions() -> Iterator[Job]:
    for label, name, arguments, target in [
        ("randn", "randn", (SIZE,), 5),
        ("gamma(2.5)", "gamma", (2.5, 1, SIZE), 4),
        ("poisson(5)", "poisson", (5, SIZE), 15),
    ]:
        ours, peer = partial(PATCHED[name], *arguments), getattr(np.random, name)
        peers = {"NumPy": partial(peer, *arguments)}
        yield Job(
            f"np.random.{label}", SIZE, partial(under_the_patch, ours), peers, {"NumPy": target}
        )


def scalar_calls() -> Iterator[Job]:
    ours, theirs, items = opake.RandomState(0), np.random.RandomState(0), np.arange(10)
    for name, arguments in {
        **{"rand": (), "randn": (), "random": (), "normal": (1, 2), "uniform": (1, 2)},
        **{"exponential": (2,), "gamma": (2.5,), "poisson": (5,), "binomial": (10, 0.3)},
        **{"randint": (10,), "choice": (items,), "shuffle": (items,), "permutation": (10,)},
    }.items():
        own, peer = (partial(getattr(state, name), *arguments) for state in (ours, theirs))
        yield Job(f"RandomState.{name}, scalar", 1, own, {"NumPy": peer}, {"NumPy": 1})


def libraries() -> Iterator[Job]:
    wide, (rows, labels) = np.zeros((2, 4096)), datasets.make_classification(500, random_state=0)
    for name, (call, target) in {
        "make_blobs": (lambda: datasets.make_blobs(20_000, 50, random_state=0), 3),
        "scipy.stats.poisson(5).rvs": (lambda: stats.poisson(5).rvs(SIZE), 8),
        "scipy.stats.gamma(2.5).rvs": (lambda: stats.gamma(2.5).rvs(SIZE), 0),
        "GaussianRandomProjection": (
            lambda: random_projection.GaussianRandomProjection(256).fit(wide),
            0,
        ),
        "train_test_split": (lambda: model_selection.train_test_split(np.arange(SIZE)), 0),
        "RandomForestClassifier": (
            lambda: ensemble.RandomForestClassifier(20, random_state=0).fit(rows, labels),
            0,
        ),
    }.items():
        targets = {"NumPy": target} if target else {}
        yield Job(name, 1, partial(under_the_patch, call), {"NumPy": call}, targets)


def jobs() -> Iterator[Job]:
    yield from functions()
    yield from scalar_calls()
    yield from libraries()
