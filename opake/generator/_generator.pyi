# These overlap as NumPy's own do. Its lists of overloads change from release to release, so
# tests/generator/test_typing.py, and not the rule for overrides, holds these to them.
# mypy: disable-error-code="overload-overlap, override"
from collections.abc import MutableSequence
from typing import Any, Literal, Self, overload

from numpy.typing import ArrayLike, NDArray

from opake.generator._element_wise import ElementWise, _Array, _Tensor
from opake.generator._philox import Philox4x32

class Generator(ElementWise):
    # With `Any`, the list also passes for one of NumPy's generators.
    def spawn(self, n_children: int) -> list[Self | Any]: ...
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

class PortableGenerator(Generator):
    def __init__(self, bit_generator: Philox4x32) -> None: ...
    @property
    def bit_generator(self) -> Philox4x32: ...

def default_rng(seed: Any = None, *, device: Any = None) -> Generator: ...
def portable_rng(seed: Any = None) -> PortableGenerator: ...
