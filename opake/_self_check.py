"""Digests of every public distribution. A machine that matches them has the stream."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

from opake import _arrays
from opake._core.dtypes import TYPES
from opake._core.keys import RngKey
from opake._distributions import PUBLIC
from opake._planning.plan import plan, run

SEED = 0x0123456789ABCDEF
OFFSET = 0xFEDCBA9876543210
COUNT = 10007


class Row(NamedTuple):
    draw: str
    dtype: str
    examples: Any
    digest: str


PINNED = tuple([Row(name, *row) for name, each in PUBLIC.items() for row in each.pinned])


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def drawn_bytes(row: Row, device: str = "cpu") -> bytes:
    distribution, parts = PUBLIC[row.draw], []
    for example in row.examples:
        values = [example[parameter.name] for parameter in distribution.parameters]
        planned = plan(distribution, values, RngKey(SEED), COUNT, row.dtype, OFFSET)
        # NumPy cannot name bfloat16 without an extra, but unsigned integers hold any type's bits.
        storage = _arrays.allocate(planned.shape, TYPES[f"uint{8 * planned.element.size}"], device)
        run(planned, replace(storage, type=planned.element))
        parts.append(_arrays.to_host(storage.owner, "result").tobytes())
    return b"".join(parts)
