"""Times rival calls in turns, so that a noisy spell falls on all of them."""

import math
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field

import opake
from opake._backends.cpu import engine

Call = Callable[[], object]

ROUNDS = 15
QUALIFYING_ROUNDS = 2
SAMPLE_SECONDS = 0.004
ISAS = [isa for isa in engine.supported_isas() if isa != "portable"] or ["portable"]


@dataclass
class Job:
    name: str
    #: Times are reported for each of this many elements, or for a call if it is 1.
    count: int
    #: One call, or one for each instruction set.
    ours: Call | dict[str, Call]
    #: A peer with several ways to do the job is credited with its fastest.
    peers: dict[str, Call | list[Call]]
    #: The least ratio wanted over each named peer. "fastest" is the fastest of them.
    targets: dict[str, float] = field(default_factory=dict)
    threads: int = 1
    #: The most nanoseconds wanted, where no peer can run.
    budget: float | None = None


def measure(job: Job, rounds: int = ROUNDS) -> dict[str, dict[str, float]]:
    """The best nanoseconds for opake on each instruction set, and for each peer."""
    ours = job.ours if isinstance(job.ours, dict) else dict.fromkeys(ISAS, job.ours)
    entries = [("opake", isa, call) for isa, call in ours.items()]
    for peer, calls in job.peers.items():
        entries += [("peers", peer, call) for call in (calls if type(calls) is list else [calls])]
    repeats = [_calls_per_sample(call) for *_, call in entries]
    best: dict[str, dict[str, float]] = {"opake": {}, "peers": {}}
    own_best = [math.inf] * len(entries)
    for round_number in range(rounds):
        for n, (side, name, call) in enumerate(entries):
            if (
                side == "peers"
                and round_number >= QUALIFYING_ROUNDS
                and _is_outpaced(job, name, own_best[n], best[side])
            ):
                continue
            engine.use_isa(name if side == "opake" else ISAS[0])
            opake.set_num_threads(job.threads if side == "opake" else 1)
            call()  # the previous entry has emptied the caches, and left free pages to go cold
            nanoseconds = timeit.timeit(call, number=repeats[n]) / repeats[n] / job.count * 1e9
            own_best[n] = min(nanoseconds, own_best[n])
            best[side][name] = min(nanoseconds, best[side].get(name, nanoseconds))
    return best


def _is_outpaced(job: Job, peer: str, nanoseconds: float, peers: dict[str, float]) -> bool:
    """Whether more rounds of one of a peer's ways could not change a ratio. Some take seconds."""
    return nanoseconds > 2 * (peers[peer] if peer in job.targets else min(peers.values()))


def _calls_per_sample(call: Call) -> int:
    for _ in range(2):  # the first call may compile or import
        start = time.perf_counter()
        call()
    return max(1, round(SAMPLE_SECONDS / (time.perf_counter() - start)))
