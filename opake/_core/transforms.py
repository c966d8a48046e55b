"""The hand-tuned kernels behind the commonest draws, and the words that each one takes.

    uniform      low, high - low       normal     mean, std
    exponential  unused, scale         integers   low, high - low - 1 (unsigned, wrapped)
    bernoulli    the largest word that succeeds, the bits of the working value on success

Those are each family's two parameters. The float families skip them when they are 0 and 1. Two more
families change an array, which takes the place of their first parameter:

    dropout      the array, the scale of what is kept, the largest word that keeps
    rounding     the array, how many bits are dropped

`rare_bernoulli` also takes chances below 2**-20. For one of those, the second parameter has
RARE_MARK set, and from bit 1 up the word that ties. That word succeeds if its fellow on plane 1 is
below the first parameter.

The private families make noise under a secret key. Their further parameters are 64-bit scalars:

    grid   the array, the deviation, the address of the request's tally
    deep   the array, the deviation
    tally  the array, nothing, the address of the request's tally
"""

from typing import NamedTuple

RARE_MARK = 1 << 31
#: The mark and the word that ties. No type's 1 has any of these bits.
RARE_BITS = RARE_MARK | 0xFFF << 1

#: A deep normal's `u` is drawn again while its first word is below this, at most so many times.
TAIL_WORD, TAIL_TURNS = 256, 5
#: A tally is so many 64-bit integers, whose sum is the checksum.
TALLY_SLOTS = 256


class Transform(NamedTuple):
    family: str
    #: The working width in bits, or the 16-bit type to which each step is rounded.
    width: int | str
    #: For each element.
    words: int
    #: A sequential generator starts this transform at a multiple of so many words.
    alignment: int = 1
    #: Only two may differ between the elements.
    parameter_count: int = 2
    is_private: bool = False

    @property
    def name(self) -> str:
        return f"{self.family}_{self.width}"

    @property
    def working_size(self) -> int:
        return 8 if self.width == 64 else 4

    @property
    def standard_parameters(self) -> tuple[int, int] | None:
        """The bits of 0 and 1, if those leave the values as they are."""
        one = 0x3FF << 52 if self.width == 64 else 0x7F << 23
        return (0, one) if self.family in ("uniform", "normal", "exponential") else None


TRANSFORMS = {
    (each.family, each.width): each
    for each in (
        Transform("bits", 32, 1),
        Transform("bits", 64, 2),
        Transform("uniform", "float16", 1),
        Transform("uniform", "bfloat16", 1),
        Transform("uniform", 32, 1),
        Transform("uniform", 64, 2),
        Transform("normal", 32, 1, alignment=2),
        Transform("normal", 64, 2, alignment=4),
        Transform("exponential", 32, 1),
        Transform("exponential", 64, 2, alignment=2),
        Transform("bernoulli", 32, 1),
        Transform("bernoulli", 64, 1),
        Transform("integers", 32, 1),
        Transform("integers", 64, 1),
        Transform("wide_integers", 64, 2),  # where at least one span is past 2**32
        Transform("dropout", 32, 1, parameter_count=3),
        Transform("dropout", 64, 1, parameter_count=3),
        Transform("rounding", 32, 1),
        Transform("rare_bernoulli", 32, 1),
        Transform("rare_bernoulli", 64, 1),
        Transform("grid", 32, 1, parameter_count=3, is_private=True),
        Transform("grid", 64, 1, parameter_count=3, is_private=True),
        Transform("deep", 64, 1, is_private=True),
        Transform("tally", 32, 1, parameter_count=3, is_private=True),
        Transform("tally", 64, 1, parameter_count=3, is_private=True),
    )
}
