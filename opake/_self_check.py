"""Digests of every public distribution. A machine that matches them has the stream."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.dtypes import TYPES
from opake._core.keys import RngKey
from opake._core.views import View, row_major
from opake._distributions import PUBLIC
from opake._distributions.normal import add_normal
from opake._planning.plan import Plan, plan, run

SEED = 0x0123456789ABCDEF
OFFSET = 0xFEDCBA9876543210
COUNT = 10007


class Row(NamedTuple):
    draw: str
    dtype: str
    examples: Sequence[Mapping[str, Any]]
    digest: str


PINNED = tuple([Row(name, *row) for name, each in PUBLIC.items() for row in each.pinned])


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def matches(row: Row, device: str = "cpu") -> bool:
    """Whether each shape of kernel that can make the row's values gives its digest."""
    ways = zip(*[_each_way(row, example, device) for example in row.examples], strict=True)
    return all(digest(b"".join(map(np.ndarray.tobytes, way))) == row.digest for way in ways)


def _each_way(row: Row, example: Mapping[str, Any], device: str) -> Iterator[NDArray[Any]]:
    distribution, key = PUBLIC[row.draw], RngKey(SEED)
    scalars = [example[parameter.name] for parameter in distribution.parameters]
    flat = plan(distribution, scalars, key, COUNT, row.dtype, OFFSET)
    yield _drawn(flat, device)

    # Array parameters and offsets, into a transposed array.
    arrays = [np.repeat([value], COUNT, axis=0) for value in scalars]
    strided = plan(distribution, arrays, key, COUNT, row.dtype, np.full(2, OFFSET, np.uint64))
    yield from _drawn(strided, device, transposed=True)

    if row.draw == "normal" and example["mean"] == 0:
        yield _drawn(flat, device, added_std=example["std"])
        yield from _drawn(strided, device, transposed=True, added_std=example["std"])


def _storage(planned: Plan, device: str, transposed: bool) -> View:
    # NumPy cannot name bfloat16 without an extra, but unsigned integers hold any type's bits.
    size, shape = planned.element.size, planned.shape[:: -1 if transposed else 1]
    storage = _arrays.allocate(shape, TYPES[f"uint{8 * size}"], device)
    strides = row_major(shape, size)[::-1] if transposed else None
    return replace(storage, shape=planned.shape, strides=strides, type=planned.element)


def _drawn(
    planned: Plan, device: str, transposed: bool = False, added_std: float | None = None
) -> NDArray[Any]:
    out = _storage(planned, device, transposed)
    if added_std is not None:
        run(replace(planned, request=replace(planned.request, operands=(0.0, 0.0))), out)
        request = replace(planned.request, distribution=add_normal, operands=(out, added_std))
        planned = replace(planned, request=request)
    run(planned, out)
    values = _arrays.to_host(out.owner, "result")
    return values.T if transposed else values


def shifted_pairs_match(device: str = "cpu") -> bool:
    """A generator may stand in the middle of a pair. The words themselves have a digest."""

    def drawn(draw: str, dtype: str, count: int, shift: int) -> NDArray[Any]:
        defaults = [parameter.default for parameter in PUBLIC[draw].parameters]
        planned = plan(PUBLIC[draw], defaults, RngKey(SEED), count, dtype, OFFSET)
        planned.request.shift = shift
        return _drawn(planned, device).astype(np.uint64)

    first, second = drawn("bits", "uint32", COUNT, 0)[1:].reshape(-1, 2).T
    units = (first >> 5 << 26 | second >> 6) / 2**53
    return np.array_equal(
        [drawn("bits", "uint64", len(first), 1), drawn("uniform", "float64", len(first), 1)],
        [first << 32 | second, units.view(np.uint64)],
    )


def mismatches(device: str = "cpu") -> list[str]:
    wrong = [f"{row.draw} {row.dtype}" for row in PINNED if not matches(row, device)]
    return list(dict.fromkeys(wrong)) + ["shifted pairs"] * (not shifted_pairs_match(device))
