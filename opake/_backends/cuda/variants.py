"""What the host and the kernels agree on: which kernels exist, and what they are passed.

Every argument is 64 bits. A kernel takes the number of work items, the key's words, and a job.
"""

import functools
from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

from opake._backends.emitters.scalar_c import draw_function
from opake._core.control import Body
from opake._core.distribution import Distribution, Splits
from opake._core.dtypes import TYPES, ElementType
from opake._core.transforms import TRANSFORMS, Transform

#: An int on the host, and a register in a kernel.
T = TypeVar("T")

VECTOR_BYTES = 16

#: One contiguous launch stays within an aligned window of this many blocks. It can then count in
#: 32 bits, and the compiler lifts part of the first two rounds out of its loop.
WINDOW_BLOCKS = 2**30


class Variant(NamedTuple):
    """All that is fixed when a kernel is compiled."""

    #: A transform's family, or the name of `formula`.
    draw: str
    #: The name of the type, as `stored_type` or `formula_type` gives it.
    dtype: str
    #: For a transform, "standard" ignores the parameters, and "added" reads the first from an array
    #: like the result. A formula is "prepared" if the host has done its set-up, or else "raw".
    form: Literal["standard", "scaled", "added", "prepared", "raw"]
    #: How many axes a strided kernel takes. 0 is the contiguous kernel, which formulas lack.
    rank: int = 0
    #: Whether each pair of words starts one word late.
    shifted: bool = False
    cipher: str = "philox"
    formula: Distribution | None = None
    #: For a transform whose operands are on the GPU: whose set-up the kernel does for each element.
    prepares: Distribution | None = None
    #: For the offset and each operand, the type of the user's array that is read in place. It is ""
    #: for a number, and for an array whose items are already what the kernel needs.
    reads: tuple[str, ...] = ()
    #: As in `Request`.
    marks: bool = False
    is_sequential: bool = False

    @property
    def element(self) -> ElementType:
        return TYPES[self.dtype]

    @property
    def lanes(self) -> int:
        """How many elements a transform makes of one block. A formula makes one at a time."""
        return 1 if self.formula else 4 // self._transform.words

    @property
    def _transform(self) -> Transform:
        return TRANSFORMS[self.draw, 8 * self.element.working_size]

    @property
    def parameter_width(self) -> int:
        """In bits, for all of a transform's parameters but an addend."""
        return 64 if self._transform.is_private else 8 * self.element.working_size

    @property
    def chunk(self) -> int:
        """The fewest elements that are both whole blocks and whole vectors."""
        return max(self.lanes, VECTOR_BYTES // self.element.size)

    @property
    def operand_count(self) -> int:
        """How many values, each a scalar or an array, a strided kernel reads for an element."""
        if self.prepares:
            return len(self.prepares.operand_kinds)
        if self.formula is None:
            return self._transform.parameter_count
        if isinstance(self.formula.record(self.element).result, Splits):
            return 3  # the count, and the weights on the left and the right
        return len(self.formula.operand_kinds) if self.form == "raw" else 0

    @property
    def setup_count(self) -> int:
        prepared = self.formula and self.form == "prepared"
        return len(self.formula.record(self.element).setup) if self.formula and prepared else 0


@functools.cache
def stored_type(family: str, element: ElementType) -> str:
    """One name for all the types whose kernels would be the same."""
    only_bits = element.kind != "f" or (family.endswith("bernoulli") and element.size > 2)
    return f"uint{8 * element.size}" if only_bits else element.name


@functools.cache
def formula_type(distribution: Distribution, element: ElementType) -> str:
    """The same for a formula, whose kernel is told how to store when it is launched."""

    def code(name: str) -> str:
        body = distribution.record(TYPES[name]).result
        return draw_function(body) if isinstance(body, Body) else repr(body)

    own = code(element.name)
    return next(name for name in distribution.types if code(name) == own)


class ContiguousJob(NamedTuple, Generic[T]):
    """A work item is one chunk. `block`, `out` and an addend are those of the first whole one.

    Only the low word of `block` counts up from there.
    """

    offset: T
    block: T
    out: T
    #: How many elements come before the first whole chunk, and how many there are in all.
    head: T
    size: T
    parameters: Sequence[T]


class StridedJob(NamedTuple, Generic[T]):
    """A work item is `lanes` elements, which lie along one axis, the run.

    After these fields come places: one step along the run, and the place of item 0. Then come a
    length and a step for each axis, fastest first, and last of all a prepared formula's set-up.
    """

    block: T
    #: Bit 0 says that the offset is an address rather than a value, and the next, the operands.
    arrays: T
    run_length: T
    #: How a formula stores: a size in bytes, and the largest integer or whether it is bfloat16.
    stored_size: T
    storage_detail: T
    #: The bits that a bad parameter gives, where the variant marks those.
    marker: T


class Place(NamedTuple, Generic[T]):
    """Where a work item starts, or how far one step along an axis moves that."""

    along_run: T
    out: T
    element: T
    offset: T
    operands: Sequence[T]


#: How many arguments come before a place's operands.
PLACE_FIELDS = len(Place._fields) - 1
