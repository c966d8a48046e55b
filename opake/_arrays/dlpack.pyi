from typing import Any

from opake._core.views import View

CUDA: int

def capsule(array: View, max_version: tuple[int, int] | None) -> Any: ...
