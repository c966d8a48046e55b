"""The two sources of randomness in DP-SGD: `noise` for gradients, and `sampling` for batches.

Philox with a 64-bit key is not a cryptographic generator, floating-point noise is not hardened
against an adversary, and whoever knows the key can remove the noise and list every batch.
"""

from opake.dpsgd import noise, sampling

__all__ = ["noise", "sampling"]
