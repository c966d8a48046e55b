"""The element types, whichever library names them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opake._core.optional import require
from opake._core.unreadable import is_tensor
from opake.exceptions import ConfigurationError, InputTypeError


@dataclass(frozen=True, slots=True, eq=False)
class ElementType:
    name: str
    kind: str  # as NumPy's: "f", "i", "u" or "b"
    size: int
    #: Only an operand can be in the other byte order.
    swapped: bool = False

    #: The kind as the C engine knows it, which is "B" for bfloat16.
    letter: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "letter", "B" if self.name == "bfloat16" else self.kind)

    @property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            bfloat16: type[np.generic] = require("ml_dtypes", "bfloat16").bfloat16
            return np.dtype(bfloat16)
        return _NUMPY_TYPES[self.name]

    @property
    def working_size(self) -> int:
        """The bytes in which an element is computed, which are never fewer than four."""
        return max(self.size, 4)


# By name, since int64 has two codes, and some libraries know only the one that NumPy prefers.
_NUMPY_TYPES = {each.name: np.dtype(each.name) for each in map(np.dtype, "?bBhHiIlLqQefd")}
TYPES = {name: ElementType(name, t.kind, t.itemsize) for name, t in _NUMPY_TYPES.items()}
TYPES["bfloat16"] = ElementType("bfloat16", "f", 2)

# A dtype's `name` takes longer to build than a small draw takes to run.
_BY_SCALAR_TYPE = {np.dtype(code).type: TYPES[np.dtype(code).name] for code in "?bBhHiIlLqQefd"}

_REAL_TYPES = {np.dtype(kind): each for kind, each in _BY_SCALAR_TYPE.items() if each.kind != "b"}

#: The usual ways to name NumPy's own types.
SPELLINGS: dict[object, ElementType] = {
    spelling: TYPES[dtype.name]
    for dtype in map(np.dtype, "?bBhHiIlLqQefd")
    for spelling in (dtype, dtype.type, dtype.name, dtype.char, dtype.str, dtype.str[1:])
}
SPELLINGS |= {
    name: TYPES[np.dtype(name).name] for name in (float, int, bool, "float", "double", "single")
}

#: Holds another library's bfloat16 items as they are, where NumPy has no such type.
BFLOAT16_BITS = np.dtype([("bfloat16", np.uint16)])


def element_type(dtype: Any, name: str = "dtype") -> ElementType:
    """The type for a NumPy dtype, anything that names one, or a torch dtype."""
    if isinstance(dtype, (type, str, np.dtype)) and dtype in SPELLINGS:
        return SPELLINGS[dtype]
    if is_tensor(dtype):  # even printing it would read its memory
        raise InputTypeError(f"{name} must name a NumPy or torch type, not be a tensor")
    if type(dtype).__module__ == "torch":
        found = TYPES.get(str(dtype).removeprefix("torch."))
    elif isinstance(dtype, str) and dtype in TYPES:
        return TYPES[dtype]
    else:
        try:
            dtype = np.dtype(dtype)
        except (TypeError, ValueError, SyntaxError):
            raise InputTypeError(f"{name} must name a NumPy or torch type, not {dtype!r}") from None
        if not dtype.isnative:
            raise ConfigurationError(f"{name} must be in native byte order, not {dtype.str}")
        found = _BY_SCALAR_TYPE.get(dtype.type) or TYPES.get(dtype.name)
    if found is None:
        raise InputTypeError(f"{name} is {dtype}, which opake does not draw")
    return found


def item_type(dtype: np.dtype[Any]) -> ElementType | None:
    """The type of an operand's items, if they are real numbers of any byte order and width."""
    if found := _REAL_TYPES.get(dtype):
        return found
    if dtype.kind in "fiu":
        return ElementType(dtype.name, dtype.kind, dtype.itemsize, not dtype.isnative)
    is_bfloat16 = dtype == BFLOAT16_BITS or dtype.type.__name__ == "bfloat16"
    return TYPES["bfloat16"] if is_bfloat16 else None
