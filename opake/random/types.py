"""The types that `opake.random` takes and returns."""

from opake._core.keys import RngKey, SecretKey

__all__ = ["RngKey", "SecretKey"]
