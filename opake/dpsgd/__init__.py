"""The randomness of DP-SGD: `noise` for gradients, `sampling` for batches, and adaptive `clipping`.

On real data, use `opake.random.secret_key`. Whoever knows or guesses the key can remove the noise
and list every batch. `opake.dpsgd.opacus` plugs these into Opacus.
"""

from opake.dpsgd import clipping, noise, sampling

__all__ = ["clipping", "noise", "sampling"]
