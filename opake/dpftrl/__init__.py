"""The randomness of DP-FTRL: `noise` that is correlated over steps, and `sampling` for it."""

__all__: list[str] = []
