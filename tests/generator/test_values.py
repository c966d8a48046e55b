"""The Generator's values, against its specification."""

import copy
import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opake
from opake import Generator, Philox4x32, PortableGenerator, default_rng, portable_rng
from opake.random import key
from tests import reference
from tests.reference.generator import FORMULAS, KEYED_NAMES, Reader
from tests.support.draw_table import INTEGERS, assert_same_bits, seeds


def both(seed=42, offset=7, position=0):
    """The subclass differs only in `lognormal`, which is then a keyed formula like the others."""
    rng = PortableGenerator(Philox4x32(key=seed, offset=offset).advance(position))
    return rng, Reader(seed, offset, position)


def position_of(rng):
    return rng.bit_generator.state["state"]["position"]


def weights(count, zeros=3):
    raw = (np.arange(count) * 7 % 11 + 1.0) ** 3 * (np.arange(1, count + 1) % zeros > 0)
    return raw / raw.sum()


def outcome(rng, method, arguments, options):
    arguments = copy.deepcopy(arguments)
    result = getattr(rng, method)(*arguments, **options)
    return arguments[0] if method == "shuffle" else result


def assert_agree(rng, reader, method, *arguments, **options):
    actual, expected = (outcome(each, method, arguments, options) for each in (rng, reader))
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert position_of(rng) == reader.position


def test_no_method_of_numpys_is_inherited_unfrozen():
    methods = {name for name in dir(np.random.Generator) if not name.startswith("_")}
    assert methods - vars(Generator).keys() == {"bit_generator", "spawn"}
    assert methods & vars(PortableGenerator).keys() == {"lognormal"}
    assert DIGESTS.keys() == methods - {"bit_generator"}


@pytest.mark.parametrize("method", FORMULAS)
def test_a_formula_is_the_keyed_draw(method):
    drawn = getattr(portable_rng(key(5)), method)(*FORMULAS[method].values(), size=2**17 + 1)
    keyed = getattr(opake.random, KEYED_NAMES.get(method, method))
    assert_same_bits(drawn, keyed(key(5), 2**17 + 1, dtype=drawn.dtype, **FORMULAS[method]))


@pytest.mark.parametrize("method", FORMULAS)
def test_a_formula_gives_the_same_values_however_it_is_called(method, each_isa):
    values = list(FORMULAS[method].values())
    start = 2**34 - 99  # odd, and just before the block number's low word carries
    expected = getattr(both(position=start)[1], method)(*values, size=5072)
    for _ in each_isa():
        rng = both(position=start)[0]
        draw = getattr(rng, method)
        parts = [
            [draw(*values) for _ in range(3)],
            draw(*values, size=5),
            draw(*values, size=(4, 4)),
            draw(*[np.full(12, value) for value in values], size=12),
            draw(*[[value] * 3 for value in values], size=(4, 3)),
            draw(*[np.full((4, 1), value) for value in values], size=[4, 3]),
            draw(*[np.full(24, value)[::2] for value in values], size=12),
            draw(*values, size=5000),
        ]
        assert_same_bits(np.concatenate([*map(np.ravel, parts)]), expected)
        assert position_of(rng) == start + 1 + 2 * 5072


def test_standard_gamma_in_float32_and_into_out():
    rng, reader = both()
    assert rng.standard_gamma(0.3, dtype="f4") == float(reader.standard_gamma(0.3, dtype="float32"))
    assert_agree(rng, reader, "standard_gamma", [0.3, 5.0], size=(9, 2), dtype="float32")
    out = np.empty((3, 5), order="F")
    assert rng.standard_gamma(2.0, out=out) is out
    assert_same_bits(out.T, reader.standard_gamma(2.0, size=(5, 3)))
    shapes = np.arange(1.0, 9001.0)
    expected = reader.standard_gamma(shapes[::-1])
    assert_same_bits(rng.standard_gamma(shapes[::-1], out=shapes), expected)


SPANS = [1, 2, 129, 1000, 2**22 - 1, 2**24, 2**31 + 1, 2**32, 2**32 + 1, 2**63 + 1, 2**64]


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_integers_of_every_span(dtype, each_isa):
    lowest, highest = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for span in sorted({min(span, highest - lowest + 1) for span in SPANS}):
        low = max(lowest, highest - span - 2)
        expected = both(position=3)[1].integers(low, low + span, 2400, dtype)
        for _ in each_isa():
            rng = both(position=3)[0]
            parts = [rng.integers(low, low + span, size, dtype) for size in (3, 5, None, 2371)]
            parts.append(rng.integers([low] * 20, low + span - 1, dtype=dtype, endpoint=True))
            assert_same_bits(np.hstack(parts), expected)
            assert position_of(rng) == 2403


def test_short_spans_are_the_keyed_integers():
    drawn = default_rng(key(5)).integers(-5, 2**31, 2**22 + 999)
    assert_same_bits(drawn, opake.random.integers(key(5), len(drawn), low=-5, high=2**31))


@pytest.mark.parametrize("start", [0, 2**34 - 999, 2**58 - 999, 2**66 - 999])
def test_integers_whose_spans_are_mixed(start, isa):
    rng, reader = both(position=start)
    highs = [min(span, 2**64 - 1) for span in SPANS]
    assert_agree(rng, reader, "integers", 0, np.array(highs * 900, np.uint64), dtype="uint64")
    assert_agree(rng, reader, "integers", [[0], [1]], highs, dtype="uint64", endpoint=True)
    assert_agree(rng, reader, "integers", -(2**62), np.array(highs[:-2] * 99), dtype=np.int64)
    assert_agree(rng, reader, "integers", np.array([1, 2**62])[::-1], 2**63, size=(3, 2))


DECKS = [
    np.arange(2000),
    np.arange(70, dtype=np.uint8),
    np.arange(700, dtype=np.float32)[::-3],
    np.arange(900).reshape(30, 30),
    np.arange(120, dtype=np.int16).reshape(4, 5, 6),
    np.arange(120).reshape(4, 5, 6).T,
    np.arange(3000).reshape(1000, 3),
    np.array(["a", "bb", "ccc"] * 9),
    np.array([1, "b", None] * 5, object),
    np.arange(1),
    np.arange(0),
    np.empty((3, 0)),
]


@pytest.mark.parametrize("deck", DECKS, ids=lambda deck: f"{deck.dtype}{deck.shape}")
def test_shuffles_along_every_axis(deck, isa):
    rng, reader = both(position=1)
    for axis in range(-1, deck.ndim):
        for method in ("shuffle", "permutation", "permuted"):
            assert_agree(rng, reader, method, deck, axis=axis)
    assert_agree(rng, reader, "permuted", deck)


def test_shuffles_in_place_touch_only_their_view():
    rng, reader = both()
    actual, expected = np.arange(600).reshape(20, 30), np.arange(600).reshape(20, 30)
    for view in (np.s_[3, ::-2], np.s_[::2, 5], np.s_[2:9], np.s_[::3, 1:]):
        rng.shuffle(actual[view])
        reader.shuffle(expected[view])
        rng.permuted(actual[view], axis=0, out=actual[view])
        expected[view] = reader.permuted(expected[view], axis=0)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("population", [1, 900, 5405, 5406, 10**6, 2**32 + 300, 2**63])
def test_distinct_choices(population):
    assert_agree(*both(), "choice", population, min(population, 900), False)


def test_a_sample_is_the_start_of_a_permutation():
    whole = default_rng(1).permutation(2**22 + 999)
    for count in (5000, 2**19, 2**21):
        assert_same_bits(default_rng(1).choice(len(whole), count, False), whole[:count])


@pytest.mark.parametrize("classes", [1, 2, 7, 64, 3001])
def test_weighted_choices(classes):
    rng, reader = both(position=1)
    p = weights(classes)
    for size in (1, 3, 5, 100, 20_000):
        assert_agree(rng, reader, "choice", classes, size, p=p)
    assert rng.choice(classes, p=p) == reader.choice(classes, 1, p=p)[0]
    assert_agree(rng, reader, "choice", classes, min(np.count_nonzero(p), 300), False, p)


def test_weights_of_very_different_sizes():
    p = np.array([0, 1e-300, 0.5, 0, 5e-324, 1e-20, 0.5, 1e-200, 0])
    assert_agree(*both(), "choice", 9, 6, False, p)
    assert default_rng(1).choice(9, 6, False, p)[2:].tolist() == [5, 7, 1, 4]
    crowded = np.concatenate([np.full(5000, 1e-7), [1 - 5e-4], np.zeros(5000)])
    assert_agree(*both(), "choice", len(crowded), 30_000, p=crowded)


def test_choices_take_slices_along_the_axis():
    items = np.arange(24).reshape(2, 3, 4)
    rng, reader = both()
    expected = items.take(reader.choice(4, 4, False).reshape(2, 2), 2)
    assert_same_bits(rng.choice(items, (2, 2), False, axis=2, shuffle=False), expected)


@pytest.mark.parametrize("method", ["cholesky", "svd", "eigh"])
def test_multivariate_normal_is_a_factor_times_our_normals(method):
    mean, cov = np.array([1.0, -2.0, 0.5]), np.array([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 2]])
    drawn = default_rng(key(3)).multivariate_normal(mean, cov, (3, 5000), method=method)
    normals = reference.normal(3, 0, np.arange(45_000), "float64").reshape(-1, 3)
    factor = np.linalg.lstsq(normals, drawn.reshape(-1, 3) - mean)[0].T
    np.testing.assert_allclose(normals @ factor.T + mean, drawn.reshape(-1, 3), atol=1e-10)
    np.testing.assert_allclose(factor @ factor.T, cov, atol=1e-10)


def call(method, *arguments, **options):
    return st.tuples(st.just(method), st.tuples(*arguments), st.fixed_dictionaries(options))


counts = st.sampled_from([0, 1, 2, 3, 17, 801])
calls = st.one_of(
    st.sampled_from(list(FORMULAS)).flatmap(
        lambda name: call(name, *map(st.just, FORMULAS[name].values()), size=st.integers(1, 9))
    ),
    call("random", counts),
    call("standard_normal", st.integers(1, 5)),
    call("integers", st.just(0), st.sampled_from(SPANS[:-2]), counts),
    call("bytes", counts),
    call("permutation", counts),
    call("shuffle", st.just(list(range(20)))),
    call("choice", st.just(10**4), counts, st.booleans()),
    call("choice", st.just(40), st.integers(0, 9), st.booleans(), st.just(weights(40))),
)


@settings(max_examples=80)
@given(seeds, st.sampled_from([0, 1, 2, 3, 2**34 - 99]), st.lists(calls, min_size=3, max_size=8))
def test_any_sequence_follows_the_specification_and_uses_no_word_twice(seed, start, sequence):
    rng, reader = both(seed, 2**63 + 5, start)
    for number, (method, arguments, options) in enumerate(sequence):
        assert_agree(rng, reader, method, *arguments, **options)
        if number % 3 == 0:
            rng = pickle.loads(pickle.dumps(rng))
        elif number % 3 == 1:
            state, rng = rng.bit_generator.state, portable_rng(0)
            rng.bit_generator.state = state
    assert len(set(reader.used)) == len(reader.used)


@pytest.mark.parametrize("kind", [Generator, PortableGenerator])
def test_copies_and_children_keep_the_class(kind):
    rng = kind(Philox4x32(1))
    rng.standard_normal()
    others = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng), copy.copy(rng), *rng.spawn(2)]
    assert {type(other) for other in others} == {kind}
    assert others[0].normal() == others[1].normal() == rng.normal()
    children = [default_rng(seed).gamma(2) for seed in np.random.SeedSequence(1).spawn(2)]
    assert [child.gamma(2) for child in others[3:]] == children


def test_the_stored_pickle():
    stored = Path(__file__).parents[1] / "data" / "stored" / "portable-generator-v1.pickle"
    rng, reader = pickle.loads(stored.read_bytes()), Reader(42, 7)
    assert type(rng) is PortableGenerator
    reader.integers(0, 10, 5), reader.standard_normal(3)
    assert_agree(rng, reader, "standard_normal", 2)
    assert_agree(rng, reader, "gamma", 2.5, 1.0, size=4)
    assert rng.spawn(1)[0].bit_generator.state == Philox4x32(key=42, offset=7).spawn(2)[1].state


@pytest.mark.parametrize(
    "draw", [lambda rng, n: rng.gamma(2, size=n), lambda rng, n: rng.integers(2**62, size=n)]
)
def test_threads_neither_lose_nor_repeat_values(draw):
    rng, sizes = default_rng(1), [1, 7, 5000, 2**17 + 1] * 8
    with ThreadPoolExecutor(4) as pool:
        drawn = np.concatenate(list(pool.map(lambda n: draw(rng, n), sizes)))
    assert_same_bits(np.sort(drawn), np.sort(draw(default_rng(1), sum(sizes))))


def test_the_callers_rounding_mode_changes_nothing(directed_rounding):
    p, large = weights(1000), 2**60 + 1

    def draws():
        rng = default_rng(1)
        scalars = [rng.gamma(0.3), rng.standard_gamma(2.5, dtype="f4"), rng.laplace(large)]
        arrays = rng.laplace([large]), rng.choice(1000, 9999, p=p), rng.choice(1000, 99, False, p)
        return scalars, [array.tolist() for array in arrays]

    with directed_rounding():
        actual = draws()
    assert actual == draws()


PINNED_CALLS = {
    **{name: [(*values.values(), 300)] for name, values in FORMULAS.items()},
    **{name: [(300,)] for name in ("random", "standard_normal", "standard_exponential")},
    "uniform": [(-1, 2, 300)],
    "normal": [(1, 2, 300)],
    "exponential": [(2, 300)],
    "integers": [(-3, span - 3, 300) for span in SPANS[:-1]] + [(0, 2, 300, "bool")],
    "bytes": [(301,), (2,)],
    "choice": [(500, 300, replace, p) for replace in (True, False) for p in (None, weights(500))],
    "shuffle": [(np.arange(300),), (np.arange(300).reshape(3, 100), 1)],
    "permutation": [(300,)],
    "permuted": [(np.arange(300).reshape(3, 100),)],
    # Any linear algebra is exact on these, so that only the normals are pinned.
    "multivariate_normal": [([0, 0], [[1, 0], [0, 4]], 150)],
    "spawn": [(3,)],
    "dirichlet": [([0.001, 1.0, 2.5], 100)],
    "multinomial": [(1000, [0.01, 0.6, 0.39], 100)],
    "multivariate_hypergeometric": [([5, 700, 300], 400, 100)],
}
DIGESTS = {
    "beta": "ca0d3bacae6cbd6f",
    "binomial": "a3f187a4e7c475a0",
    "bytes": "d1b2ee1e4da212b5",
    "chisquare": "ea4b410955c07738",
    "choice": "e7345fe6b28d55af",
    "dirichlet": "1c6de391b0c2f9f9",
    "exponential": "511a52a4d61b3f3b",
    "f": "7abfef5fca165947",
    "gamma": "01ed1a7246d2bc15",
    "geometric": "5165e1aee3522fb4",
    "gumbel": "026ed0edf7b8852f",
    "hypergeometric": "33179f29265ad189",
    "integers": "0d03adfa53fac28f",
    "laplace": "1062a529a08e1615",
    "logistic": "9411ca1654e53519",
    "lognormal": "c9c608115741b27e",
    "logseries": "71ceacc052ba2ea7",
    "multinomial": "bddf40647abb6372",
    "multivariate_hypergeometric": "9d288de528411b1d",
    "multivariate_normal": "b50c7cd1910545b7",
    "negative_binomial": "71089f88bce169f5",
    "noncentral_chisquare": "ec8de7289a781cd6",
    "noncentral_f": "3ad3fa53bd369481",
    "normal": "9eb9383a3c46f661",
    "pareto": "9f27864b921cfb7d",
    "permutation": "a10bd0d20e9525e9",
    "permuted": "a10bd0d20e9525e9",
    "poisson": "ef42ba525142cb0a",
    "power": "112b6dfef968d91b",
    "random": "2b00fee8a8d85940",
    "rayleigh": "13f14ead15129ef7",
    "shuffle": "b0bfddb30c8794d9",
    "spawn": "b68db93ac1882bea",
    "standard_cauchy": "29c75e1a087b7a26",
    "standard_exponential": "663e02db75e6ee41",
    "standard_gamma": "6bc61a8cfc1c8b66",
    "standard_normal": "497a1be03323190b",
    "standard_t": "917e8323aae2b7e9",
    "triangular": "bea22124401eea18",
    "uniform": "22f4026017b98c3c",
    "vonmises": "7fd17d4f1c9b37dc",
    "wald": "96770d18823c0a2c",
    "weibull": "57ced71a7131b632",
    "zipf": "a9d670b4a8ed9985",
}


def digest_of(method):
    rng, digest = both(position=1)[0], hashlib.sha256()
    options = {"method": "cholesky"} if method == "multivariate_normal" else {}
    for arguments in PINNED_CALLS[method]:
        result = outcome(rng, method, arguments, options)
        if method == "spawn":
            result = [child.random() for child in result]
        digest.update(np.asarray(result).tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("method", PINNED_CALLS)
def test_digests(method, isa):
    assert digest_of(method) == DIGESTS[method]
