"""NumPy's legacy interface, and the patch that gives it to unchanged code. `opake` offers both."""

from opake._legacy._patch import patch_numpy
from opake._legacy._random_state import RandomState

__all__ = ["RandomState", "patch_numpy"]
