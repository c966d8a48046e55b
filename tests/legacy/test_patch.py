"""The patch reaches unchanged code, and leaves nothing behind."""

import copy
import pickle

import emcee
import numpy as np
import pytest
import torch
from numpy.random import randn as early_randn
from numpy.random import seed as early_seed
from scipy import stats
from sklearn import datasets, ensemble, model_selection, utils

import opake
from tests import reference
from tests.support.draw_table import assert_same_bits
from tests.support.fresh_interpreter import run

KEY_OF_7 = int(np.random.SeedSequence(7).generate_state(1, np.uint64)[0])
NORMALS = reference.normal(KEY_OF_7, 0, range(4), "float64")


@pytest.fixture
def patched():
    with opake.patch_numpy():
        yield


@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.randn(4),
        lambda: np.random.RandomState(7).randn(4),
        lambda: np.random.default_rng(7).normal(size=4),
        lambda: utils.check_random_state(None).randn(4),
        lambda: stats.norm().rvs(4),
        lambda: stats.norm.rvs(size=4, random_state=7),
    ],
)
def test_each_way_in_gets_our_values(draw):
    np.random.seed(7)
    assert_same_bits(draw(), NORMALS)


def test_it_nests_and_undoes_itself_exactly():
    np.random.seed(1)
    np.random.randn()
    names, state, source = (
        dict(vars(np.random)),
        np.random.get_state(),
        np.random.get_bit_generator(),
    )
    outer = opake.patch_numpy()
    with opake.patch_numpy():
        np.random.seed(7)
    assert np.random.randn() == NORMALS[0]
    np.random.set_bit_generator(np.random.PCG64(1))
    outer.undo()
    outer.undo()
    assert {n: id(x) for n, x in vars(np.random).items()} == {n: id(x) for n, x in names.items()}
    assert np.random.get_bit_generator() is source
    np.testing.assert_equal(np.random.get_state(), state)


@pytest.mark.parametrize("normals", [0, 3])
def test_an_earlier_seed_fixes_the_values_and_a_second_patch_does_not_repeat_them(normals):
    def two_patches():
        np.random.seed(1)
        np.random.randn(normals)
        for _ in range(2):
            with opake.patch_numpy():
                yield np.random.rand()

    first, second = two_patches()
    assert first != second
    assert [*two_patches()] == [first, second]


def test_names_that_were_taken_on_either_side_follow_the_seed():
    with opake.patch_numpy():
        late = np.random.randn, np.random.RandomState, np.random.default_rng, stats.norm()
        drawn = [
            (seed(7), early_randn())[1] for seed in (np.random.seed, np.random.seed, early_seed)
        ]
        assert len(set(drawn)) == 1
        assert np.random.sample() != np.random.sample()
    np.random.seed(7)
    expected = np.random.RandomState(7).randn(3).tolist()
    assert [late[0](), np.random.randn(), late[3].rvs()] == expected
    assert (type(late[1]()), type(late[2]())) == (np.random.RandomState, np.random.Generator)


def test_a_named_bit_generator_is_kept():
    def draws():
        state, rng = (
            np.random.RandomState(np.random.MT19937(1)),
            np.random.default_rng(np.random.SFC64(1)),
        )
        return state.randn(), rng.normal()

    expected = draws()
    with opake.patch_numpy():
        assert draws() == expected


def test_instances_and_subclasses():
    early = np.random.RandomState(1)
    with opake.patch_numpy():

        class Own(np.random.RandomState):
            pass

        late = np.random.RandomState(1)
        assert all(isinstance(each, np.random.RandomState) for each in (early, late, Own(1)))
        assert not isinstance(late, Own)
        assert Own(7).randn() == NORMALS[0]
    assert isinstance(late, np.random.RandomState)


def test_pickles_load_without_the_patch():
    with opake.patch_numpy():
        np.random.seed(7)
        states = np.random.RandomState(7), np.random.mtrand._rand, copy.copy(np.random.mtrand._rand)
        data = [pickle.dumps(each.randn) for each in (*states, np.random)]
        seed = pickle.dumps(np.random.seed)
    for each in data:
        assert_same_bits(pickle.loads(each)(4), NORMALS)
    assert pickle.loads(seed) is np.random.seed


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, _):
        return np.random.rand()


@pytest.mark.usefixtures("patched")
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_a_loader_s_workers_have_their_own_repeatable_seeds():
    def epoch():
        seeded = torch.Generator().manual_seed(0)
        return [*torch.utils.data.DataLoader(Noise(), None, num_workers=2, generator=seeded)]

    assert len(set(drawn := epoch())) == 4
    assert epoch() == drawn


JITTED = """
def draw():
    np.random.seed(1)
    np.random.shuffle(np.arange(1))
    return np.random.randn(), np.random.randint(0, 9, 3).sum(), np.random.ranf()
"""


@pytest.mark.parametrize("first", ["", "numba.njit(draw)()"])
def test_numba_still_compiles_numpys_functions(first):
    lines = [
        *["import numba, numpy as np, opake", JITTED, "expected = draw()", first],
        "with opake.patch_numpy(): during = numba.njit(draw)()",
        "print(during == numba.njit(draw)(), during[0] == expected[0])",
    ]
    assert run("\n".join(lines), prelude="") == "True True"


@pytest.mark.usefixtures("patched")
def test_scikit_learn_learns_and_repeats():
    def scores():
        rows, labels = datasets.make_blobs(300, 5, centers=3, random_state=0)
        forest = ensemble.RandomForestClassifier(5, random_state=0)
        folds = model_selection.ShuffleSplit(3, random_state=0)
        return model_selection.cross_val_score(forest, rows, labels, cv=folds).tolist(), rows.sum()

    assert min(scores()[0]) > 0.9
    assert scores() == scores()


@pytest.mark.usefixtures("patched")
def test_scipy_s_bootstrap_agrees_with_the_standard_error():
    np.random.seed(0)
    sample = stats.poisson(5).rvs(400)
    error = stats.bootstrap([sample], np.mean, n_resamples=2000).standard_error
    assert error == pytest.approx(stats.sem(sample), rel=0.1)


@pytest.mark.usefixtures("patched")
def test_emcee_finds_a_normal_and_repeats():
    def chain():
        np.random.seed(0)
        sampler = emcee.EnsembleSampler(20, 1, lambda x: -(x[:, 0] ** 2) / 2, vectorize=True)
        sampler.run_mcmc(np.random.randn(20, 1), 500)
        return sampler.get_chain()

    assert chain().std() == pytest.approx(1, abs=0.15)
    assert_same_bits(chain(), chain())
