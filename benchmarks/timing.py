"""Times rival calls in turns, so that a noisy spell falls on all of them."""

import math
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import opake
from opake._backends.cpu import engine
from opake.random import bits, key

Call = Callable[[], object]

ROUNDS = 15
QUALIFYING_ROUNDS = 2
SAMPLE_SECONDS = 0.004
ISAS = [isa for isa in engine.supported_isas() if isa != "portable"] or ["portable"]

CACHED_WORDS = 2**16
cached_words = partial(bits, key(0), out=np.empty(CACHED_WORDS, np.uint32))


@dataclass
class Job:
    name: str
    #: Times are reported for each of this many elements, or for a call if it is 1.
    count: int
    #: One call, or one for each instruction set.
    ours: Call | dict[str, Call]
    #: A peer with several ways to do the job is credited with its fastest, which is named.
    peers: Mapping[str, Call | dict[str, Call]]
    #: The least ratio wanted over each named peer. "fastest" is the fastest of them.
    targets: dict[str, float] = field(default_factory=dict)
    threads: int = 1
    #: The most nanoseconds wanted, where no peer can run.
    budget: float | None = None
    #: How many Philox words an element reads, unless it is rejected.
    words: float | None = None
    #: How many elements the peers draw, if that is not `count`.
    peer_count: int | None = None


def on_each_isa(make: Callable[[], Call]) -> dict[str, Call]:
    """A bit generator keeps the instruction set that it was made with."""
    calls = {}
    for isa in ISAS:
        engine.use_isa(isa)
        calls[isa] = make()
    return calls


def measure(
    job: Job, rounds: int = ROUNDS, seconds: float = SAMPLE_SECONDS
) -> dict[str, dict[str, Any]]:
    """The best nanoseconds for opake on each instruction set, for its words, and for each peer."""
    ours = job.ours if isinstance(job.ours, dict) else dict.fromkeys(ISAS, job.ours)
    entries = [("opake", isa, "", call, job.count) for isa, call in ours.items()]
    if job.words:
        entries += [("words", isa, "", cached_words, CACHED_WORDS / job.words) for isa in ours]
    for peer, calls in job.peers.items():
        ways = calls if isinstance(calls, dict) else {"": calls}
        count = job.peer_count or job.count
        entries += [("peers", peer, way, call, count) for way, call in ways.items()]
    repeats = [_calls_per_sample(call, seconds) for *_, call, _ in entries]
    best: dict[str, dict[str, Any]] = {"opake": {}, "words": {}, "peers": {}, "ways": {}}
    own_best = [math.inf] * len(entries)
    for round_number in range(rounds):
        for n, (side, name, way, call, count) in enumerate(entries):
            if (
                side == "peers"
                and round_number >= QUALIFYING_ROUNDS
                and _is_outpaced(job, name, own_best[n], best[side])
            ):
                continue
            engine.use_isa(ISAS[0] if side == "peers" else name)
            opake.set_num_threads(job.threads if side == "opake" else 1)
            call()  # the previous entry has emptied the caches, and left free pages to go cold
            nanoseconds = timeit.timeit(call, number=repeats[n]) / repeats[n] / count * 1e9
            own_best[n] = min(nanoseconds, own_best[n])
            if nanoseconds < best[side].get(name, math.inf):
                best[side][name] = nanoseconds
                best["ways"] |= {name: way} if way else {}
    return best


def _is_outpaced(job: Job, peer: str, nanoseconds: float, peers: dict[str, float]) -> bool:
    """Whether more rounds of one of a peer's ways could not change a ratio. Some take seconds."""
    return nanoseconds > 2 * (peers[peer] if peer in job.targets else min(peers.values()))


def _calls_per_sample(call: Call, seconds: float) -> int:
    for _ in range(2):  # the first call may compile or import
        start = time.perf_counter()
        call()
    return max(1, round(seconds / (time.perf_counter() - start)))
