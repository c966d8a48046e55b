"""The stream's words as they are."""

from opake._core.control import Words
from opake._core.distribution import Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.transforms import TRANSFORMS


@distribution(
    types=("uint32", "uint64", "int32", "int64"),
    pinned=pinned({}, uint32="2a22f41a6eea91ee", uint64="c05dd832f1782fcd"),
)
def bits(element: ElementType, words: Words) -> Transformed:
    """Draw raw random bits.

    Examples
    --------
    >>> hex(bits(key(0)))
    '0x6627e8d5'
    """
    return Transformed(TRANSFORMS["bits", 8 * element.size])
