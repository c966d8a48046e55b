# These overlap as NumPy's own do. Its lists of overloads change from release to release, so
# tests/generator/test_typing.py, and not the rule for overrides, holds these to them.
# mypy: disable-error-code="overload-overlap, override"
from collections.abc import MutableSequence, Sequence
from typing import Any, Literal, Protocol, Self, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic, covariant=True)

class _Typed(Protocol[_Scalar]):
    @property
    def dtype(self) -> np.dtype[_Scalar]: ...

class _Tensor(Protocol):
    def __dlpack_device__(self) -> Any: ...

_Array = TypeVar("_Array", bound=_Tensor)
_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Host: TypeAlias = Literal["cpu"] | None
_Named: TypeAlias = np.dtype[_Scalar] | type[_Scalar] | _Typed[_Scalar]
_Float16: TypeAlias = _Named[np.float16] | Literal["float16", "half", "e", "f2"]
_Float32: TypeAlias = (
    _Named[np.float32]
    | Literal["float32", "single", "f", "<f", "=f", "|f", "f4", "<f4", "=f4", "|f4"]
)
_Float64: TypeAlias = (
    _Named[np.float64]
    | type[float]
    | Literal["float64", "float", "double", "d", "<d", "=d", "|d", "f8", "<f8", "=f8", "|f8"]
)
_Floats: TypeAlias = _Float16 | _Float32 | _Float64

class Generator(np.random.Generator):
    # With `Any`, the list also passes for one of NumPy's generators.
    def spawn(self, n_children: int) -> list[Self | Any]: ...
    @overload
    def random(
        self, size: None = None, dtype: _Floats = ..., out: None = None, *, device: _Host = None
    ) -> float: ...
    @overload
    def random(
        self, size: _Shape, dtype: _Float16, out: None = None, *, device: _Host = None
    ) -> NDArray[np.float16]: ...
    @overload
    def random(
        self,
        size: _Shape | None = None,
        dtype: _Float64 = ...,
        out: NDArray[np.float64] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float64]: ...
    @overload
    def random(
        self,
        size: _Shape | None = None,
        dtype: _Float32 = ...,
        out: NDArray[np.float32] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float32]: ...
    @overload
    def random(
        self, size: _Shape | None = None, dtype: object = ..., *, out: _Array, device: object = None
    ) -> _Array: ...
    @overload
    def random(
        self,
        size: _Shape | None = None,
        dtype: object = ...,
        out: object = None,
        *,
        device: object = None,
    ) -> Any: ...
    @overload
    def standard_normal(
        self, size: None = None, dtype: _Floats = ..., out: None = None, *, device: _Host = None
    ) -> float: ...
    @overload
    def standard_normal(
        self, size: _Shape, dtype: _Float16, out: None = None, *, device: _Host = None
    ) -> NDArray[np.float16]: ...
    @overload
    def standard_normal(
        self,
        size: _Shape | None = None,
        dtype: _Float64 = ...,
        out: NDArray[np.float64] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float64]: ...
    @overload
    def standard_normal(
        self,
        size: _Shape | None = None,
        dtype: _Float32 = ...,
        out: NDArray[np.float32] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float32]: ...
    @overload
    def standard_normal(
        self, size: _Shape | None = None, dtype: object = ..., *, out: _Array, device: object = None
    ) -> _Array: ...
    @overload
    def standard_normal(
        self,
        size: _Shape | None = None,
        dtype: object = ...,
        out: object = None,
        *,
        device: object = None,
    ) -> Any: ...
    @overload
    def standard_exponential(
        self,
        size: None = None,
        dtype: _Floats = ...,
        method: str = "zig",
        out: None = None,
        *,
        device: _Host = None,
    ) -> float: ...
    @overload
    def standard_exponential(
        self,
        size: _Shape,
        dtype: _Float16,
        method: str = "zig",
        out: None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float16]: ...
    @overload
    def standard_exponential(
        self,
        size: _Shape | None = None,
        dtype: _Float64 = ...,
        method: str = "zig",
        out: NDArray[np.float64] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float64]: ...
    @overload
    def standard_exponential(
        self,
        size: _Shape | None = None,
        dtype: _Float32 = ...,
        method: str = "zig",
        out: NDArray[np.float32] | None = None,
        *,
        device: _Host = None,
    ) -> NDArray[np.float32]: ...
    @overload
    def standard_exponential(
        self,
        size: _Shape | None = None,
        dtype: object = ...,
        method: str = "zig",
        *,
        out: _Array,
        device: object = None,
    ) -> _Array: ...
    @overload
    def standard_exponential(
        self,
        size: _Shape | None = None,
        dtype: object = ...,
        method: str = "zig",
        out: object = None,
        *,
        device: object = None,
    ) -> Any: ...
    @overload
    def shuffle(self, x: NDArray[Any] | _Tensor, axis: int = 0) -> None: ...
    @overload
    def shuffle(self, x: MutableSequence[Any], axis: Literal[0] = 0) -> None: ...
    @overload
    def permuted(
        self, x: ArrayLike, *, axis: int | None = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]: ...
    @overload
    def permuted(self, x: _Tensor, *, axis: int | None = None, out: _Array) -> _Array: ...

def default_rng(seed: Any = None) -> Generator: ...
