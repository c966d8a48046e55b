"""The element types, whichever library names them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._optional import require
from opake.exceptions import ConfigurationError, InputTypeError


@dataclass(frozen=True, slots=True, eq=False)
class ElementType:
    name: str
    kind: str  # as NumPy's: "f", "i", "u" or "b"
    size: int

    @property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            bfloat16: type[np.generic] = require("ml_dtypes", "bfloat16").bfloat16
            return np.dtype(bfloat16)
        return _NUMPY_TYPES[self.name]

    @property
    def working_size(self) -> int:
        """Narrower types are computed in four bytes."""
        return max(self.size, 4)


_NUMPY_TYPES = {np.dtype(code).name: np.dtype(code) for code in "?bBhHiIlLqQefd"}
TYPES = {name: ElementType(name, t.kind, t.itemsize) for name, t in _NUMPY_TYPES.items()}
TYPES["bfloat16"] = ElementType("bfloat16", "f", 2)

# A dtype's `name` takes longer to build than a small draw takes to run.
_BY_SCALAR_TYPE = {np.dtype(code).type: TYPES[np.dtype(code).name] for code in "?bBhHiIlLqQefd"}


def element_type(dtype: Any, name: str = "dtype") -> ElementType:
    """The type for a NumPy dtype, anything that names one, or a torch dtype."""
    if isinstance(dtype, type) and dtype in _BY_SCALAR_TYPE:
        return _BY_SCALAR_TYPE[dtype]
    if isinstance(dtype, np.dtype) and dtype.isnative and dtype.type in _BY_SCALAR_TYPE:
        return _BY_SCALAR_TYPE[dtype.type]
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


def rounded(values: NDArray[np.float64], to: ElementType) -> NDArray[np.floating[Any]]:
    """A copy of `values`, rounded once to a float type and held in its working type."""
    with np.errstate(all="ignore"):
        if to.name == "bfloat16":
            # ml_dtypes goes through float32 and so rounds twice.
            last_place = np.maximum(np.frexp(values)[1], -125) - 8
            values = np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place)
        elif to.name == "float16":
            return np.array(values.astype(np.float16), np.float32)
        return np.array(values, np.float64 if to.size == 8 else np.float32)
