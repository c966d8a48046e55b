from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._backends.cpu.engine import Task
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.keys import Source
from opake._core.views import View

class Permute(Task):
    def __init__(
        self,
        source: Source,
        offset: int,
        n: int,
        positions: range | NDArray[np.int64],
        out: NDArray[np.int64],
    ) -> None: ...

ROW_FIELDS: np.dtype[np.void]
BAD_ROW: int

class BestClasses(Task):
    def __init__(
        self,
        source: Source,
        gumbel: Distribution,
        logarithm: Distribution,
        element: ElementType,
        logits: View,
        class_stride: int,
        requests: NDArray[np.void],
        out: NDArray[np.int64],
    ) -> None: ...

def pick_classes(
    logits: NDArray[Any], element: ElementType, samples: NDArray[np.float64]
) -> NDArray[np.int64] | int: ...
def orders_of(words: NDArray[np.uint64]) -> NDArray[np.int64]: ...
def count_buckets(words: NDArray[np.uint64], shift: int, counts: NDArray[np.uint32]) -> None: ...
def find_in_buckets(
    words: NDArray[np.uint64], shift: int, wanted: NDArray[np.uint8], places: NDArray[np.int64]
) -> int: ...
def sort_words(words: NDArray[np.uint64], spare: NDArray[np.uint64]) -> None: ...
