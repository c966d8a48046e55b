from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.dtypes import ElementType

WELL_SCALED: float

class Replacing:
    def __init__(self, sums: NDArray[np.float64], expected_samples: int) -> None: ...
    def pick(self, samples: NDArray[np.float64]) -> None: ...

def scaled(weights: NDArray[Any], element: ElementType) -> NDArray[np.float64] | None: ...
def total_of(weights: NDArray[np.float64]) -> float: ...
def pick(weights: NDArray[np.float64], samples: NDArray[np.float64], replace: bool) -> None: ...
def added_up(weights: NDArray[np.float64]) -> NDArray[np.float64]: ...
def pick_by_rows(
    weights: NDArray[np.float64],
    numbers: NDArray[np.int64],
    samples: NDArray[np.float64],
    replace: bool,
    first: int,
) -> int: ...
