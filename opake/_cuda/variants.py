"""What the host and the kernels agree on: which kernels exist, and what they are passed.

Every argument is 64 bits. A kernel takes the number of work items, and then a job.
"""

import functools
from typing import Generic, Literal, NamedTuple, TypeVar

from opake._dtypes import TYPES, ElementType
from opake._request import Draw

#: An int on the host, and a register in a kernel.
T = TypeVar("T")

VECTOR_BYTES = 16

#: One contiguous launch stays within an aligned window of this many blocks. It can then count in
#: 32 bits, and the compiler lifts part of the first two rounds out of its loop.
WINDOW_BLOCKS = 2**30


class Variant(NamedTuple):
    """All that is fixed when a kernel is compiled."""

    draw: Draw
    #: The name of the type, as `stored_type` gives it.
    dtype: str
    #: "standard" ignores the parameters. "added" reads the first from an array like the result.
    form: Literal["standard", "scaled", "added"]
    #: How many axes a strided kernel takes. 0 is the contiguous kernel.
    rank: int = 0
    #: Whether each pair of words starts one word late.
    shifted: bool = False

    @property
    def element(self) -> ElementType:
        return TYPES[self.dtype]

    @property
    def lanes(self) -> int:
        """How many elements one Philox block makes."""
        return 2 if self.element.size == 8 and self.draw not in ("integers", "bernoulli") else 4

    @property
    def chunk(self) -> int:
        """The fewest elements that are both whole blocks and whole vectors."""
        return max(self.lanes, VECTOR_BYTES // self.element.size)


@functools.cache
def stored_type(draw: Draw, element: ElementType) -> str:
    """One name for all the types whose kernels would be the same."""
    only_bits = element.kind != "f" or (draw == "bernoulli" and element.size > 2)
    return f"uint{8 * element.size}" if only_bits else element.name


class ContiguousJob(NamedTuple, Generic[T]):
    """A work item is one chunk. `block`, `out` and an addend are those of the first whole one.

    Only the low word of `block` counts up from there.
    """

    seed: T
    offset: T
    block: T
    out: T
    first: T
    second: T
    #: How many elements come before the first whole chunk, and how many there are in all.
    head: T
    size: T


class StridedJob(NamedTuple, Generic[T]):
    """A work item is one block, whose elements lie along one axis, the run.

    The `Place` of item 0 follows, and then a length and a `Place` for each axis, fastest first.
    """

    seed: T
    block: T
    #: Bits 0, 1 and 2 say that `offset`, `first` and `second` are addresses rather than values.
    arrays: T
    run_length: T
    run_out: T
    run_first: T
    run_second: T


class Place(NamedTuple, Generic[T]):
    """Where a work item starts, or how far one step along an axis moves that."""

    out: T
    element: T
    offset: T
    first: T
    second: T
    along_run: T
