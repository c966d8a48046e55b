# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa: E501
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import ShapeLike
from opake._core.keys import RngKey
from opake._planning.selection import Region
from opake.random._addition import add_normal as add_normal

_Host: TypeAlias = Literal["cpu"] | None
_Item = TypeVar("_Item", bound=np.generic)
_Named: TypeAlias = type[_Item] | np.dtype[_Item]
_Out = TypeVar("_Out")

class _Place(TypedDict, total=False):
    offset: Any
    region: Region | None

__all__ = ["add_normal", "bernoulli", "bits", "exponential", "gamma", "integers", "normal", "uniform"]

class _bernoulli(_Place):
    p: Any

@overload
def bernoulli(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_bernoulli]) -> NDArray[np.bool]: ...
@overload
def bernoulli(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_bernoulli]) -> NDArray[_Item]: ...
@overload
def bernoulli(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_bernoulli]) -> NDArray[Any]: ...
@overload
def bernoulli(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_bernoulli]) -> Any: ...
@overload
def bernoulli(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_bernoulli]) -> _Out: ...

class _bits(_Place):
    pass

@overload
def bits(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_bits]) -> NDArray[np.uint32]: ...
@overload
def bits(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_bits]) -> NDArray[_Item]: ...
@overload
def bits(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_bits]) -> NDArray[Any]: ...
@overload
def bits(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_bits]) -> Any: ...
@overload
def bits(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_bits]) -> _Out: ...

class _exponential(_Place):
    scale: NotRequired[Any]

@overload
def exponential(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_exponential]) -> NDArray[np.float32]: ...
@overload
def exponential(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_exponential]) -> NDArray[_Item]: ...
@overload
def exponential(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_exponential]) -> NDArray[Any]: ...
@overload
def exponential(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_exponential]) -> Any: ...
@overload
def exponential(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_exponential]) -> _Out: ...

class _gamma(_Place):
    a: Any
    scale: NotRequired[Any]

@overload
def gamma(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_gamma]) -> NDArray[np.float32]: ...
@overload
def gamma(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_gamma]) -> NDArray[_Item]: ...
@overload
def gamma(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_gamma]) -> NDArray[Any]: ...
@overload
def gamma(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_gamma]) -> Any: ...
@overload
def gamma(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_gamma]) -> _Out: ...

class _integers(_Place):
    low: NotRequired[Any]
    high: Any

@overload
def integers(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_integers]) -> NDArray[np.int64]: ...
@overload
def integers(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_integers]) -> NDArray[_Item]: ...
@overload
def integers(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_integers]) -> NDArray[Any]: ...
@overload
def integers(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_integers]) -> Any: ...
@overload
def integers(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_integers]) -> _Out: ...

class _normal(_Place):
    mean: NotRequired[Any]
    std: NotRequired[Any]

@overload
def normal(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_normal]) -> NDArray[np.float32]: ...
@overload
def normal(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_normal]) -> NDArray[_Item]: ...
@overload
def normal(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_normal]) -> NDArray[Any]: ...
@overload
def normal(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_normal]) -> Any: ...
@overload
def normal(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_normal]) -> _Out: ...

class _uniform(_Place):
    low: NotRequired[Any]
    high: NotRequired[Any]

@overload
def uniform(key: RngKey, shape: ShapeLike | None = None, *, dtype: None = None, out: None = None, device: _Host = None, **rest: Unpack[_uniform]) -> NDArray[np.float32]: ...
@overload
def uniform(key: RngKey, shape: ShapeLike | None = None, *, dtype: _Named[_Item], out: None = None, device: _Host = None, **rest: Unpack[_uniform]) -> NDArray[_Item]: ...
@overload
def uniform(key: RngKey, shape: ShapeLike | None = None, *, dtype: object, out: None = None, device: _Host = None, **rest: Unpack[_uniform]) -> NDArray[Any]: ...
@overload
def uniform(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: None = None, device: object, **rest: Unpack[_uniform]) -> Any: ...
@overload
def uniform(key: RngKey, shape: ShapeLike | None = None, *, dtype: object = None, out: _Out, device: object = None, **rest: Unpack[_uniform]) -> _Out: ...
