from typing import Any

import numpy as np

class Generator(np.random.Generator):
    def random(
        self, size: Any = None, dtype: Any = ..., out: Any = None, *, device: Any = None
    ) -> Any: ...
    def standard_normal(
        self, size: Any = None, dtype: Any = ..., out: Any = None, *, device: Any = None
    ) -> Any: ...
    def standard_exponential(
        self,
        size: Any = None,
        dtype: Any = ...,
        method: str = "zig",
        out: Any = None,
        *,
        device: Any = None,
    ) -> Any: ...

def default_rng(seed: Any = None) -> Generator: ...
