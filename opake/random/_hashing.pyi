from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

CONSTANTS: tuple[int, int, int]

class Kind(IntEnum):
    NOT_NEGATIVE = 0
    NEGATIVE = 1
    LARGE = 2
    STRING = 3
    BYTES = 4
    UNIQUE_ID = 5
    WHOLE = 6

def opening(kind: int, length: int) -> int: ...
def absorb_all(words: NDArray[np.uint64]) -> None: ...
def of_integers(words: NDArray[np.uint64], are_signed: bool) -> None: ...
def of_spans(
    kind: int, addresses: NDArray[np.int64], lengths: NDArray[np.int64], out: NDArray[np.uint64]
) -> None: ...
def of_code_points(rows: NDArray[np.uint32], out: NDArray[np.uint64]) -> int | None: ...
def of_objects(items: list[Any], out: NDArray[np.uint64]) -> int | None: ...
