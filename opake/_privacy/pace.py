"""Keeps secret noise in step with the sampler of its batches.

The two objects never meet. So each thread remembers the samplers that last yielded in it, and the
noise finds its own among them: the one with its key, or else one that started at its step.
"""

import threading
from collections import deque
from dataclasses import dataclass, field

from opake._core.keys import Key, SecretKey
from opake.exceptions import ConfigurationError


@dataclass
class _Follower:
    """A stream of correlated noise, since it met a sampler."""

    first_step: int
    #: How many batches the loader had fetched by then.
    lead: int
    latest_step: int


@dataclass(eq=False)
class Pace:
    """How far a sampler has come since its position was last set."""

    key_hash: int
    law: object
    first_step: int
    #: Whether it keeps an example's steps apart.
    separates: bool
    #: Its batches repeat after so many steps, or never if this is None.
    period: int | None
    next_step: int = 0
    #: True until a step of independent noise has been checked against this sampler.
    is_new: bool = True
    #: By the hash of each stream's key.
    followers: dict[int, _Follower] = field(default_factory=dict)

    def moved(self, next_step: int) -> None:
        self.next_step = next_step
        if self in _recent.paces:
            _recent.paces.remove(self)
        _recent.paces.appendleft(self)

    def starts_at(self, step: int) -> bool:
        return (self.first_step - step) % (self.period or 2**64) == 0


class _Recent(threading.local):
    def __init__(self) -> None:
        self.paces: deque[Pace] = deque(maxlen=16)


_recent = _Recent()


def check_batches_are_fresh(key: Key, step: int) -> None:
    """Refuse independent noise if a new sampler on its key has gone back to earlier batches."""
    if not isinstance(key, SecretKey):
        return
    own = [pace for pace in _recent.paces if pace.key_hash == hash(key)]
    latest = own[0] if own else None
    if latest is None or not latest.is_new or latest.separates:
        return
    # A sampler of other data may run beside the one that is trained on.
    is_beside = any(
        not pace.is_new and pace.next_step > step and pace.law != latest.law for pace in own
    )
    if latest.next_step <= step and not is_beside:
        raise ConfigurationError(
            f"state is at step {step}, but the sampler on its key has started again at step "
            f"{latest.first_step}, and so repeats its batches. Make one sampler for the whole "
            f"run, or give the new one start_step={step}"
        )
    latest.is_new = False


def check_pace(key: Key, stream: int, step: int) -> None:
    """Refuse correlated noise unless its sampler is as far ahead as at their first step together.

    The guarantee counts the steps of noise between an example's batches. A batch that is drawn and
    never trained on brings its neighbours closer.
    """
    pace = _sampler_of(hash(key), stream, step)
    if pace is None:
        return
    if stream not in pace.followers:
        _refuse_unless(pace.starts_at(step), step)
        pace.followers[stream] = _Follower(step, pace.next_step - pace.first_step, step)
    follower = pace.followers[stream]
    if step > follower.latest_step:
        lead = (pace.next_step - pace.first_step) - (step - follower.first_step)
        # A sampler on another key may belong to another run, which has simply stopped.
        _refuse_unless(lead <= follower.lead and (lead > 0 or pace.key_hash != hash(key)), step)
        follower.latest_step = step


def _sampler_of(key_hash: int, stream: int, step: int) -> Pace | None:
    paces = [pace for pace in _recent.paces if pace.separates]
    followed = next((pace for pace in paces if stream in pace.followers), None)
    if followed is None:
        own = [pace for pace in paces if pace.key_hash == key_hash]
        free = [pace for pace in paces if not pace.followers and pace.starts_at(step)]
        return next(iter(own + free), None)
    for pace in paces[: paces.index(followed)]:
        if pace.law == followed.law and pace.key_hash == followed.key_hash:
            return pace
        if pace.law == followed.law and not pace.followers:
            taken = step - followed.followers[stream].first_step
            _refuse_unless(followed.first_step + taken < followed.next_step, step)
    return followed


def _refuse_unless(is_in_step: bool, step: int) -> None:
    if not is_in_step:
        raise ConfigurationError(
            f"state is at step {step}, but the sampler's batch is for another, so an example could "
            "come back too soon. Take one step for every batch, in one loop over the loader, since "
            "its workers drop the batches that they fetched ahead. To start another loop, make a "
            f"sampler with the same key and start_step={step}"
        )
