from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

def visit_arrays(value: object, visit: Callable[[Any], NDArray[Any] | None]) -> None: ...
