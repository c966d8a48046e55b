from typing import Any, Self, TypeVar

import numpy as np

from opake._core.checks import Integer
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.keys import RngKey, Source

_Array = TypeVar("_Array")

class Philox4x32(np.random.BitGenerator):
    def __init__(
        self, seed: Any = None, *, key: Integer | RngKey | None = None, offset: Integer = 0
    ) -> None: ...
    @property  # type: ignore[override]
    def state(self) -> dict[str, Any]: ...
    @state.setter
    def state(self, value: dict[str, Any]) -> None: ...
    def advance(self, words: Integer) -> Self: ...
    def jumped(self, jumps: Integer = 1) -> Self: ...
    def fill(self, out: _Array) -> _Array: ...
    def _reserve(
        self, distribution: Distribution, element: ElementType, count: int
    ) -> tuple[Source, int, int, int, int]: ...
