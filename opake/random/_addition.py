"""Noise that is added as it is drawn."""

from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from opake import _arrays
from opake._core.checks import check_broadcast, flag
from opake._core.eager import eager
from opake._core.keys import Key
from opake._core.views import View
from opake._distributions import DISTRIBUTIONS
from opake._planning.addition import plan_change
from opake._planning.destination import Destination
from opake._planning.operands import real_operand
from opake._planning.plan import run
from opake._planning.reader import Reader

if TYPE_CHECKING:
    import torch

_READER = Reader(DISTRIBUTIONS["add_normal"])

_Values = TypeVar("_Values")
_Array = TypeVar("_Array", bound=NDArray[Any])


@overload
def add_normal(
    key: Key, values: _Array, *, std: Any = 1, offset: Any = 0, inplace: bool = False
) -> _Array: ...
@overload
def add_normal(  # type: ignore[overload-overlap]
    key: Key, values: _Values, *, std: Any = 1, offset: Any = 0, inplace: Literal[True]
) -> _Values: ...
@overload
def add_normal(
    key: Key, values: "torch.Tensor", *, std: Any = 1, offset: Any = 0, inplace: bool = False
) -> "torch.Tensor": ...
@overload
def add_normal(
    key: Key, values: object, *, std: Any = 1, offset: Any = 0, inplace: bool = False
) -> Any: ...
@eager
def add_normal(
    key: Key, values: Any, *, std: Any = 1, offset: Any = 0, inplace: bool = False
) -> Any:
    """Add ``std * normal(key, values.shape, offset=offset)`` to `values` in one pass.

    No array of noise is made. 16-bit values are added in float32 and rounded once.

    Parameters
    ----------
    key : RngKey or SecretKey
        The same key always gives the same result.
    values : NumPy array, torch tensor or CUDA array of floats
        What the noise is added to.
    std : float or array, default 1
        The noise's standard deviation, which is not negative.
    offset : int or array of ints, default 0
        Picks an independent stream. An array has the shape of `values`' leading axes, and gives
        each row the noise that it would get alone with its own offset.
    inplace : bool, default False
        Change `values` itself, and allocate nothing.

    Returns
    -------
    array
        `values`, or a new array of its library, type and device. Autograd does not track it:
        `opake.torch.add_normal` gives the same values and carries gradients.

    Examples
    --------
    >>> import numpy as np
    >>> noisy = add_normal(key(0), np.ones(8, np.float32), std=0.5)
    >>> bool((noisy == normal(key(0), 8, mean=1, std=0.5)).all())
    True
    """
    out = values if flag(inplace, "inplace") else None
    if (noisy := _READER.keyed(key, None, None, offset, None, out, values, std)) is not None:
        return noisy
    addend = (_arrays.writable if inplace else _arrays.readable)(values, "values")
    place = Destination(addend)
    deviation, offset = (
        real_operand(place.resident(std, "std"), "std"),
        place.resident(offset, "offset"),
    )
    if isinstance(deviation, View):
        check_broadcast("std", deviation.shape, addend.shape)
    planned = plan_change(DISTRIBUTIONS["add_normal"], key, addend, deviation, offset, "values")
    return run(planned, addend if inplace else _arrays.allocate_like(addend))
