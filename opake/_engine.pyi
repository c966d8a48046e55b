from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._request import Axis, Destination, Request

TRANSFORMS: dict[str, int]
STORAGES: dict[str, int]

def supported_isas() -> list[str]: ...
def current_isa() -> str: ...
def use_isa(name: str) -> None: ...
def address(array: NDArray[Any]) -> int: ...
def prefer_huge_pages(pointer: int, size: int) -> None: ...
def pick_classes(
    logits: NDArray[np.floating[Any]], uniforms: NDArray[np.float64], out: NDArray[np.int64]
) -> int | None: ...

class Task:
    @property
    def size(self) -> int: ...
    def work(self) -> None: ...
    def close(self) -> None: ...

class Fill(Task):
    def __init__(
        self,
        transform: int,
        storage: int,
        request: Request,
        destination: Destination,
        axes: list[Axis] | None,
    ) -> None: ...

class Permute(Task):
    def __init__(
        self, seed: int, offset: int, n: int, first: int, step: int, out: NDArray[np.int64]
    ) -> None: ...
