"""Independent inclusion at a cost that follows the members, by skipping the rest."""

import decimal
import math

import numpy as np

from opake._core.checks import MAX_ELEMENTS
from opake._core.keys import Key
from opake._core.native import IeeeMode
from opake._privacy.samplers.base import Indices
from opake.random import exponential

# Gaps are drawn in rounds of at most this many, which stay in the cache. No batch depends on it.
_GAPS_PER_ROUND = 2**14


class Skipper:
    """Includes each index independently, with probability `rate`."""

    def __init__(self, rate: float) -> None:
        self._rate, self._hazard = rate, _hazard(rate)

    def members(self, key: Key, size: int) -> Indices:
        """Walks from member to member of ``range(size)``. The gaps between them are geometric."""
        rounds: list[Indices] = []
        drawn, last = 0, -1
        while True:
            expected = (size - last) * self._rate
            count = min(int(expected + 3 * math.sqrt(expected)) + 2, _GAPS_PER_ROUND)
            region = slice(drawn, None) if drawn else None
            waits = exponential(key, drawn + count, dtype="float64", region=region)
            with IeeeMode(), np.errstate(all="ignore"):
                gaps = np.minimum(waits / self._hazard, float(MAX_ELEMENTS)).astype(np.int64)
            indices = last + np.cumsum(gaps + 1)
            # The sums can wrap around, but only after the first one that is past the end.
            past_end = indices >= size
            if past_end.any():
                return np.concatenate([*rounds, indices[: past_end.argmax()]])
            rounds.append(indices)
            drawn, last = drawn + count, int(indices[-1])


def _hazard(rate: float) -> float:
    """``-ln(1 - rate)``, infinite for a rate of 1. libm's last bit differs between machines."""
    # Fields left out would come from decimal's global defaults. 1100 digits hold 1 - rate exactly.
    context = decimal.Context(1100, decimal.ROUND_HALF_EVEN, -9999, 9999, clamp=0, traps=[])
    miss = context.subtract(1, decimal.Decimal.from_float(rate))
    context.prec = 60
    with IeeeMode():
        return -float(context.ln(miss))
