"""The types that `opake.random` takes and returns."""

from opake._key import RngKey

__all__ = ["RngKey"]
