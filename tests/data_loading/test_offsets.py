"""Offsets from ids: their values, their containers, and how well they are mixed."""

import runpy
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import opake.torch
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import offsets
from tests import reference
from tests.support.fresh_interpreter import run

INTEGERS = [5, -3, 0, 5, 127]
STRINGS = ["ada", "", "exactly8", "a name of more than twelve bytes", "ada", "é€😀\0x"]
BYTES = [each.encode() for each in STRINGS]
UUIDS = [uuid.UUID(int=n) for n in (1, 2**127 + 9, 1)]


def expected(ids):
    return [reference.offset_of(each) for each in ids]


@given(st.lists(st.integers() | st.text() | st.binary() | st.uuids(), min_size=1, max_size=4))
def test_the_values(parts):
    offset = offsets(*parts)
    assert (type(offset), offset) == (np.uint64, reference.offset_of(*parts))
    assert offsets(parts).tolist() == expected(parts)


def test_the_mixer_is_splitmix64():
    """This is that generator's published first output from the seed 0."""
    assert reference.ids._hash(0, 0, []) == 0xE220A8397B1DCDAF


def sliced(ids, kind=None):
    return pa.array([None, *ids], kind)[1:]


COMMON = [
    tuple,
    np.array,
    lambda ids: np.array(ids[::-1], object)[::-1],
    lambda ids: np.array(ids[::-1])[::-1],
    pd.Series,
    pd.Index,
    lambda ids: pd.Series(ids, dtype="category"),
    lambda ids: pd.Series(ids).convert_dtypes(),
    lambda ids: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ids))),
    pl.Series,
    sliced,
    lambda ids: pa.chunked_array([sliced(ids)[:2], sliced(ids)[2:2], sliced(ids)[2:]]),
    lambda ids: pa.array([None, *ids]).dictionary_encode("encode")[1:],
]
CONTAINERS = [
    *[
        (ids, make)
        for ids in (INTEGERS, STRINGS, BYTES, UUIDS)
        for make in COMMON[: 13 - (ids is UUIDS)]
    ],
    *[(INTEGERS, lambda ids, t=t: np.array(ids, t)) for t in ("i1", ">i2", "i4")],
    *[(STRINGS, lambda ids, t=t: np.array(ids, t)) for t in ("T", ">U40")],
    *[(STRINGS, lambda ids, t=t: sliced(ids, t)) for t in (pa.large_string(), pa.string_view())],
    *[(BYTES, lambda ids, t=t: sliced(ids, t)) for t in (pa.large_binary(), pa.binary_view())],
    ([b"ab", b"c\0"], lambda ids: sliced(ids, pa.binary(2))),
    (STRINGS, lambda ids: pl.Series(ids, dtype=pl.Categorical)),
    (INTEGERS, lambda ids: torch.tensor(ids, dtype=torch.int32)),
    (INTEGERS, lambda ids: list(torch.tensor(ids))),
    ([2**64 - 1, 3], lambda ids: np.array(ids, "u8")),
    ([9, 6, 3], lambda _: range(9, 0, -3)),
    *[([], make) for make in (list, np.array, pl.Series)],
]


@pytest.mark.parametrize(("ids", "make"), CONTAINERS)
def test_the_container_does_not_matter(ids, make):
    assert offsets(make(ids)).tolist() == expected(ids)


def test_columns_broadcast_and_are_left_as_they_were():
    steps = np.array([[1], [2]], "u8")
    grid = [[reference.offset_of(step, name, 7) for name in STRINGS] for step in (1, 2)]
    assert (offsets(steps, STRINGS, 7).tolist(), steps.tolist()) == (grid, [[1], [2]])
    with pytest.raises(ConfigurationError, match=r"columns\[1\]"):
        offsets([1, 2], [1, 2, 3])


def test_order_type_and_boundaries_matter():
    rows = [
        (1, 2),
        (2, 1),
        ("1", 2),
        (b"1", 2),
        (1, 2, 0),
        (1,),
        ("ab", "c"),
        ("a", "bc"),
        ("abc",),
    ]
    rows += [("abc\0",), ("",), (0,), (-1,), (2**64 - 1,), (UUIDS[0],)]
    assert len({offsets(*row) for row in rows}) == len(rows)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        *[(make([1, 2, None]), "2] is null") for make in (list, pd.Series, pl.Series, pa.array)],
        *[
            (make(["a", "b", None]), "2] is null")
            for make in (pd.Series, pl.Series, pd.Categorical)
        ],
        (pd.Series([1, 2, None], dtype="Int64"), "2] is null"),
        (pa.chunked_array([[1], [2, None]]), "2] is null"),
        (np.ma.array([1, 2], mask=[0, 1]), "1] is null"),
        ([[1, 2], [3, 4.0]], r"1]\[1] is a float"),
        ([1, True], "1] is a bool"),
        *[(make([1.0]), "0] is a float") for make in (np.array, torch.tensor, pl.Series)],
        *[(make([True]), "0] is a bool") for make in (np.array, pa.array)],
        (np.array(["a", "\ud800"]), "1] is a string with no UTF-8"),
        ([("a", 1), ("b", 2)], "0] is a tuple"),
        ([np.ma.array([1, 2], mask=[0, 1])], r"0]\[1] is null"),
        ([np.array(["2020-01-01"], "M8[ns]")], r"0]\[0] is a datetime64"),
        (pl.Series([0]).cast(pl.Date), "0] is a date"),
        (pa.array(pd.Series(pd.period_range("2020", periods=2))), "0] is of the type pandas"),
    ],
)
def test_an_error_gives_the_column_and_the_row(column, words):
    with pytest.raises(InputTypeError, match=rf"^columns\[1\]\[{words}"):
        offsets(0, column)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        *[(make({"a": [1]}), "is a table") for make in (pd.DataFrame, pl.DataFrame, pa.table)],
        (pd.NA, "is null"),
        (pd.Timestamp("2020"), "is a Timestamp"),
        ([[1], [2, 3]], "has rows of different lengths"),
    ],
)
def test_what_is_no_column_is_refused(column, words):
    with pytest.raises(InputTypeError, match=rf"^columns\[0\] {words}"):
        offsets(column)


@pytest.mark.parametrize(
    ("wrap", "item"),
    [
        *[(wrap, b"ab\0") for wrap in (bytearray, memoryview, np.bytes_, pa.scalar)],
        (pa.scalar, "ab"),
        (pa.scalar, 3),
    ],
)
def test_a_wrapped_id_is_one_id(wrap, item):
    assert [offsets(wrap(item)), *offsets([wrap(item)] * 2)] == expected([item] * 3)


def test_polars_own_forms_of_ids():
    assert offsets(pl.Series([2**70, 1], dtype=pl.Int128)).tolist() == expected([2**70, 1])
    assert offsets(pl.Series([each.bytes for each in UUIDS])).tolist() == expected(UUIDS)


SIDE = np.arange(1024)
PATTERNS = {
    "counters": lambda: offsets(np.arange(2**20)),
    "high counters": lambda: offsets(np.arange(2**20) << 43),
    "a shared prefix": lambda: offsets(
        np.strings.add("customer/europe/", np.arange(2**20).astype(str))
    ),
    "small pairs": lambda: offsets(SIDE[:, None], SIDE),
    "small triples": lambda: offsets(SIDE[:128, None, None], SIDE[:128, None], SIDE[:64]),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_patterned_ids_collide_as_random_words_do(name):
    words = PATTERNS[name]().ravel()
    assert len(np.unique(words)) == 2**20
    for half in (words >> 32, words & 2**32 - 1):  # 128 pairs are expected, give or take 11.
        assert 80 < 2**20 - len(np.unique(half)) < 180
    changes = words[1:] ^ words[:-1]
    counts = [np.count_nonzero(changes >> bit & 1) for bit in range(64)]
    assert stats.chi2.sf(sum((n - 2**19) ** 2 / 2**18 for n in counts), 64) > 1e-4


@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, lambda f: torch.vmap(f, (None, 0)), lambda f: torch.compile(f, fullgraph=True)],
)
def test_torch_has_the_same_bits(wrap):
    hashed, ids = wrap(lambda step, ids: opake.torch.offsets(step, ids)), [5, -3, 2**31 - 1] * 7
    for step in (3, 2**40, -9, 2**63 + 5):
        drawn = hashed(step, torch.tensor(ids, dtype=torch.int32)).numpy().view("u8")
        assert drawn.tolist() == [reference.offset_of(step, each) for each in ids]


def test_torch_keeps_the_device_and_refuses_floats():
    assert opake.torch.offsets(3, torch.empty(2, dtype=int, device="meta")).is_meta
    largest = torch.tensor([2**64 - 1], dtype=torch.uint64)
    assert opake.torch.offsets(largest).numpy().view("u8").tolist() == expected([2**64 - 1])
    with pytest.raises(InputTypeError, match=r"columns\[1\]"):
        opake.torch.offsets(3, torch.ones(2))


def test_no_dataframe_library_is_imported():
    code = "import sys, opake; opake.random.offsets(['a'], 1)\n"
    assert (
        run(code + "print({'pandas', 'polars', 'pyarrow'} & {*sys.modules})", prelude="") == "set()"
    )


def test_the_example_on_a_cluster(capsys):
    with Client(n_workers=2, processes=False, dashboard_address=None):
        runpy.run_path(str(Path(__file__).parents[2] / "examples/synthetic_table.py"))["main"]()
    assert capsys.readouterr().out.split()[-5::2] == ["True"] * 3
