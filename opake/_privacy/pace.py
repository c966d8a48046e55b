"""Keeps correlated noise in step with a sampler that spaces out each example's batches.

Their guarantee counts the steps of noise between an example's batches. A batch that is drawn and
never trained on brings its neighbours closer. The two objects never meet, so the noise takes the
last such sampler that yielded in its thread to be its own.
"""

import threading
import weakref
from dataclasses import dataclass, field

from opake.exceptions import ConfigurationError

_latest = threading.local()


@dataclass
class Pace:
    """How far a sampler has come since its position was last set."""

    first_step: int
    #: Its batches repeat after so many steps, or never if this is None.
    period: int | None
    next_step: int = 0
    #: For the hash of each noise key, its latest step, and how far the loader reads ahead of it.
    leads: dict[int, tuple[int, int]] = field(default_factory=dict)

    def moved(self, next_step: int) -> None:
        self.next_step, _latest.pace = next_step, weakref.ref(self)


def check_pace(noise: int, step: int) -> None:
    """Refuse a step of noise unless its sampler is as far ahead as at their first step together."""
    reference = getattr(_latest, "pace", None)
    pace: Pace | None = reference and reference()
    if pace is None:
        return
    lead = pace.next_step - step
    if noise in pace.leads:
        latest, usual = pace.leads[noise]
        drift = max(lead - usual, 0) if step > latest else 0
    else:
        latest, usual, drift = step, lead, pace.first_step - step
        drift %= pace.period or 2**64
    if drift:
        raise ConfigurationError(
            f"state is at step {step}, but the sampler's batch is for another, so an example could "
            "come back too soon. Take one step for every batch, in one loop over the loader, since "
            "its workers drop the batches that they fetched ahead. To start another loop, make a "
            f"sampler with start_step={step}"
        )
    pace.leads[noise], _latest.pace = (max(latest, step), usual), None
