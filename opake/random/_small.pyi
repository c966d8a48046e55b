from collections.abc import Callable
from typing import Any

from opake._core.distribution import Distribution

def with_small_draws(
    distribution: Distribution, general: Callable[..., Any]
) -> Callable[..., Any]: ...
