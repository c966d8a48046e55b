"""The types that `opake.random` takes and returns."""

from opake._core.keys import RngKey

__all__ = ["RngKey"]
