"""The randomness of DP-FTRL: `noise` that is correlated across steps, and `sampling` to match."""

from opake.dpftrl import noise, sampling

__all__ = ["noise", "sampling"]
