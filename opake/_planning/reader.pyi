from collections.abc import Callable, Sequence
from typing import Any

from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType

class Reader:
    def __init__(
        self,
        distribution: Distribution,
        convert: Callable[[Any, str], Any] = ...,
        *,
        dtype: str | None = None,
        limits: Sequence[tuple[int, int]] | None = None,
        new_tensor: Callable[[list[int], ElementType], Any] | None = None,
    ) -> None: ...
    def keyed(
        self,
        key: object,
        shape: object,
        dtype: object,
        offset: object,
        region: object,
        out: object,
        *parameters: object,
    ) -> Any: ...

def with_reader(distribution: Distribution, planned: Callable[..., Any]) -> Callable[..., Any]: ...
