from typing import Any

import numpy as np

class RandomState(np.random.RandomState):
    def __init__(self, seed: Any = None) -> None: ...
    def seed(self, seed: Any = None) -> None: ...
