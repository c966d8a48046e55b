"""The element-wise draws."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from opake import _arrays, _dispatch
from opake._checks import Integer, ShapeLike, flag, unsigned64
from opake._eager import eager
from opake._key import RngKey, philox_key
from opake._request import Request
from opake.random import _parameters
from opake.random._elementwise import Distribution, draw
from opake.random._selection import Region

Function = TypeVar("Function", bound=Callable[..., Any])

_FLOATS = ("float32", "float64", "float16", "bfloat16")
_INTEGERS = ("int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8")

_BITS = Distribution("bits", _parameters.bits, "", ("uint32", "uint64", "int32", "int64"))
_UNIFORM = Distribution("uniform", _parameters.uniform, "low and high", _FLOATS, (0, 1))
_NORMAL = Distribution("normal", _parameters.normal, "mean and std", _FLOATS, (0, 1))
_ADDED_NORMAL = Distribution("normal", _parameters.added_normal, "std", _FLOATS)
_EXPONENTIAL = Distribution("exponential", _parameters.exponential, "scale", _FLOATS, (1,))
_BOUNDED = Distribution("integers", _parameters.integers, "low and high", _INTEGERS)
_BERNOULLI = Distribution("bernoulli", _parameters.bernoulli, "p", ("bool", *_INTEGERS, *_FLOATS))

_SHARED_DOC = """
Parameters
----------
key : RngKey
    The same key always gives the same values.
shape : int or tuple of ints, optional
    The logical array's shape. It defaults to `out`'s, or else to that of the distribution's
    parameters, which may be arrays that broadcast against the result.
dtype : NumPy dtype, its name, or torch dtype, optional
    It defaults to `out`'s.
offset : int or array of ints, default 0
    Picks one of the key's 2**64 independent streams. An array's shape goes in front of the
    result's, and row ``r`` equals the call with ``offset[r]``.
region : slice or tuple of slices, optional
    Draw only this part of the logical array, at the cost of that part alone. Array parameters
    broadcast against the part, not against the whole.
out : NumPy array, torch tensor or CUDA array, optional
    Filled in place and returned. It may have any strides.
device : {"cpu", "cuda", "cuda:N"}, optional
    Where to put a new result. It defaults to `out`'s, or else to the CPU.

Returns
-------
array
    `out`, a new NumPy array, or a new CUDA array.
"""


def _public_draw(function: Function) -> Function:
    function.__doc__ = f"{inspect.getdoc(function)}\n{_SHARED_DOC}"
    return eager(function)


@_public_draw
def bits(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw raw random bits, as uint32 (the default) or uint64, or as their signed twins."""
    return draw(_BITS, (), key, shape, dtype, offset, region, out, device)


@_public_draw
def uniform(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    low: Any = 0,
    high: Any = 1,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw floats uniformly from `low` to `high`, as float32 by default.

    With the default bounds, every value is below 1. With others, rounding can yield `high`.
    """
    return draw(_UNIFORM, (low, high), key, shape, dtype, offset, region, out, device)


@_public_draw
def normal(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    mean: Any = 0,
    std: Any = 1,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw normal floats with the given `mean` and standard deviation, as float32 by default."""
    return draw(_NORMAL, (mean, std), key, shape, dtype, offset, region, out, device)


@_public_draw
def exponential(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    scale: Any = 1,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw exponential floats whose mean is `scale`, as float32 by default."""
    return draw(_EXPONENTIAL, (scale,), key, shape, dtype, offset, region, out, device)


@_public_draw
def integers(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    low: Any = 0,
    high: Any,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw integers from `low` up to but excluding `high`, without bias, as int64 by default.

    The values do not depend on the type.
    """
    return draw(_BOUNDED, (low, high), key, shape, dtype, offset, region, out, device)


@_public_draw
def bernoulli(
    key: RngKey,
    shape: ShapeLike | None = None,
    *,
    p: Any,
    dtype: Any = None,
    offset: Any = 0,
    region: Region | None = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Draw True with probability `p`, as bool by default, or as 1 and 0 in any other type.

    `p` is rounded down to a multiple of 2**-32.
    """
    return draw(_BERNOULLI, (p,), key, shape, dtype, offset, region, out, device)


@eager
def add_normal(
    key: RngKey, values: Any, *, std: Any = 1, offset: Integer = 0, inplace: bool = False
) -> Any:
    """Add ``std * normal(key, values.shape, offset=offset)`` to `values` in one pass.

    No array of noise is made. 16-bit values are added in float32 and rounded once.

    Parameters
    ----------
    key : RngKey
    values : NumPy array, torch tensor or CUDA array of floats
    std : float or array, default 1
    offset : int, default 0
    inplace : bool, default False
        Change `values` itself, and allocate nothing.

    Returns
    -------
    array
        `values`, or a new array of its library, type and device. Autograd does not track it.
    """
    seed, stream = philox_key(key), unsigned64(offset, "offset")
    inplace = flag(inplace, "inplace")
    addend = (_arrays.writable if inplace else _arrays.readable)(values, "values")
    _ADDED_NORMAL.check_type(addend.type, "values' dtype")
    kind, parameters = _ADDED_NORMAL.prepare(addend.type, std)
    if parameters:
        _ADDED_NORMAL.check_broadcast(parameters, addend.shape)
    destination = addend if inplace else _arrays.allocate_like(addend)
    return _dispatch.run(Request(kind, seed, stream, parameters, addend=addend), destination)
