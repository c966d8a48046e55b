"""permutation against the reference, and where keyed shuffles tend to be weak."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, key, permutation
from tests import reference
from tests.support.draw_table import assert_same_bits, offsets, seeds

SIGNIFICANCE = 1e-5

# Both sides of the switch from sorting, and the shapes of network that waste most and least.
EDGES = [0, 1, 2, 255, 256, 257, 272, 511, 512, 513, 1023, 1024, 1025, 4097]


@pytest.mark.parametrize("n", EDGES)
def test_whole_permutations_equal_the_reference(isa, n):
    order = permutation(key(n), n, offset=-1)
    assert_same_bits(order, reference.permutation(n, -1, n, np.arange(n)))
    np.testing.assert_array_equal(np.sort(order), np.arange(n))


@given(seed=seeds, offset=offsets, n=st.integers(0, 3000), data=st.data())
def test_any_slice_equals_the_reference(isa, seed, offset, n, data):
    region = data.draw(st.slices(n))
    expected = reference.permutation(seed, offset, n, np.arange(n)[region])
    assert_same_bits(permutation(key(seed), n, offset=offset, region=region), expected)


@pytest.mark.parametrize("width", range(9, 57))
def test_every_width_of_network_equals_the_reference(isa, width):
    for n in (2 ** (width - 1) + 1, 2**width - 3, 2**width):
        for region in (slice(-130, None), slice(None, None, -(n // 70))):
            expected = reference.permutation(7, 2**63, n, np.array(range(n)[region]))
            assert_same_bits(permutation(key(7), n, offset=2**63, region=region), expected)


@pytest.mark.parametrize("n", [0, 5, 300])
@pytest.mark.parametrize("streams", [[[1, 2**64 - 1], [-5, 1]], np.zeros((0, 2), int)])
def test_an_array_of_offsets_gives_a_row_for_each(n, streams):
    rows = [reference.permutation(7, s, n, np.arange(n)[1::2]) for row in streams for s in row]
    expected = np.array(rows, np.int64).reshape(len(streams), 2, n // 2)
    assert_same_bits(permutation(key(7), n, offset=streams, region=slice(1, None, 2)), expected)


@pytest.mark.parametrize("n", [5, 300])
def test_an_integer_region_gives_one_position(n):
    expected = [reference.permutation(7, offset, n, np.array([n - 2]))[0] for offset in (0, 1)]
    assert_same_bits(permutation(key(7), n, region=-2), expected[0])
    assert_same_bits(permutation(key(7), n, region=-2, offset=[0, 1]), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_no_value(threads):
    opake.set_num_threads(threads)
    n = 2**19 + 1
    expected = reference.permutation(7, 0, n, np.arange(n)[::-1])
    assert_same_bits(permutation(key(7), n, region=slice(None, None, -1)), expected)


def test_a_batch_of_a_huge_epoch_takes_only_its_own_memory():
    tracemalloc.start()
    try:
        batch = permutation(key(7), 10**12, region=slice(10**11, 10**11 + 4096))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * batch.nbytes
    assert_same_bits(batch, reference.permutation(7, 0, 10**12, 10**11 + np.arange(4096)))


def many(n, count, varying, region=None):
    """Neighbouring seeds and offsets are the hardest case for a weak key schedule."""
    if varying == "offsets":
        return permutation(key(n), n, offset=np.arange(count), region=region)
    return np.array([permutation(key(seed), n, region=region) for seed in range(count)])


def assert_equally_often(values, kinds):
    counts = np.unique(values, return_counts=True)[1]
    assert len(counts) == kinds
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("n", range(2, 7))
@pytest.mark.parametrize(("varying", "count"), [("keys", 15_000), ("offsets", 300_000)])
def test_all_orders_of_a_few_items_come_equally_often(n, varying, count):
    assert_equally_often(many(n, count, varying) @ n ** np.arange(n), math.factorial(n))


@pytest.fixture(
    scope="module",
    params=[(n, varying) for n in (100, 257, 512, 1000) for varying in ("keys", "offsets")],
    ids=str,
)
def orders(request):
    n, varying = request.param
    return many(n, 8000, varying)


def test_every_item_visits_every_position_equally_often(orders):
    count, n = orders.shape
    visits = np.bincount((orders + n * np.arange(n)).ravel(), minlength=n * n)
    # Rows and columns have fixed sums.
    statistic = ((visits - count / n) ** 2).sum() / (count / n) * (n - 1) / n
    assert SIGNIFICANCE < stats.chi2.sf(statistic, (n - 1) ** 2) < 1 - SIGNIFICANCE


def test_neighbours_in_a_row_or_a_column_of_the_network_are_unrelated(orders):
    n = orders.shape[1]
    for distance in (1, 2, 16, 32, n // 2):
        first, second = orders[:, :-distance], orders[:, distance:]
        counts = np.bincount(((second - first) % n).ravel())[1:]
        assert stats.chisquare(counts).pvalue > SIGNIFICANCE
        # A Feistel network with too few rounds keeps pairs in one column too often.
        same_column = sum(size * (size - 1) for size in np.bincount(np.arange(n) % 16))
        matches = int((first % 16 == second % 16).sum())
        test = stats.binomtest(matches, first.size, same_column / (n * (n - 1)))
        assert test.pvalue > SIGNIFICANCE


def cycle_counts(orders):
    """Each item learns the least item of its cycle, by jumps that double in length."""
    n = orders.shape[1]
    least, jump = np.arange(orders.size), (orders + n * np.arange(len(orders))[:, None]).ravel()
    for _ in range(n.bit_length()):
        least, jump = np.minimum(least, least[jump]), jump[jump]
    return (least == np.arange(orders.size)).reshape(orders.shape).sum(axis=1)


def test_parity_cycles_and_fixed_points_are_those_of_a_uniform_shuffle(orders):
    count, n = orders.shape
    cycles = cycle_counts(orders)
    assert_equally_often(cycles % 2, 2)
    chances = 1 / np.arange(1, n + 1)
    error = math.sqrt((chances * (1 - chances)).sum() / count)
    assert abs(cycles.mean() - chances.sum()) < 4.5 * error
    fixed = np.bincount(np.minimum((orders == np.arange(n)).sum(axis=1), 4))
    poisson = [*stats.poisson.pmf(range(4), 1), stats.poisson.sf(3, 1)]
    assert stats.chisquare(fixed, count * np.array(poisson)).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("n", [257, 2**16, 10**6, 10**12, 2**56])
@pytest.mark.parametrize("varying", ["keys", "offsets"])
def test_the_first_items_come_in_every_relative_order(n, varying):
    ranks = np.argsort(many(n, 12_000, varying, slice(5)))
    assert_equally_often(ranks @ 5 ** np.arange(5), 120)


@pytest.mark.parametrize("n", [10**9, 10**12, 2**56])
@pytest.mark.parametrize("step", ["1", "one row"])
def test_successive_items_of_one_huge_permutation_are_unrelated(n, step):
    stride = 1 if step == "1" else 2 ** ((n - 1).bit_length() // 2)
    items = permutation(key(7), n, region=slice(0, 30_000 * stride, stride))
    for digits in (items % 16, items // (n // 16)):
        assert_equally_often(16 * digits[0::2] + digits[1::2], 256)


@pytest.mark.parametrize("n", [1, 256, 257, 10**9, 2**56])
@pytest.mark.parametrize("shape", [(0,), (2, 0), (1,), (3, 700)])
def test_an_array_of_positions_indexes_the_permutation(isa, n, shape):
    positions = np.random.default_rng(n).integers(-n, n, shape).T
    before = positions.copy()
    rows = [reference.permutation(7, s, n, positions.ravel() % n) for s in (3, 4)]
    expected = np.reshape(rows, (2, *positions.shape))
    assert_same_bits(permutation(key(7), n, offset=[3, 4], region=positions), expected)
    assert_same_bits(positions, before)


@pytest.mark.parametrize("n", [200, 300_000])
def test_positions_may_be_any_kind_of_integers(n):
    opake.set_num_threads(2)
    order = permutation(key(7), n)
    narrow = np.array([-128, 127, 0], np.int8)
    for positions in ([5, -1, 5], range(9, 0, -2), narrow, np.arange(n, dtype=">u4")[::-1]):
        assert_same_bits(permutation(key(7), n, region=positions), order[positions])


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("key", [7, None], InputTypeError),
        ("key", [RngKey(7, "other")], ConfigurationError),
        ("n", [5.0, True, "5", (5,), np.arange(5)], InputTypeError),
        ("n", [-1, 2**56 + 1, 10**5000], ConfigurationError),
        ("offset", [1.5, None, [0.5]], InputTypeError),
        ("offset", [2**64, [-(2**63) - 1]], ConfigurationError),
        ("region", [slice(0.5), "all", [1.0], [True], np.ones(5, bool), ([1],)], InputTypeError),
        ("region", [[0, 1000], [-1001], [2**70], np.array([2**64 - 1])], ConfigurationError),
        ("region", [1000, slice(0, 5, 0), (slice(1), slice(1))], ConfigurationError),
    ],
)
@pytest.mark.parametrize("n", [5, 1000])
def test_bad_arguments_are_refused_by_name(name, values, error, n):
    for value in values:
        with pytest.raises(error, match=rf"\b{name}\b"):
            permutation(**{"key": key(7), "n": n, name: value})
