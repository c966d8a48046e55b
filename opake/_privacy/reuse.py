"""Refuses to give two inputs the same secret noise, which would cancel in their difference."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from opake import _arrays
from opake._backends import dispatch
from opake._core.dtypes import TYPES
from opake._core.keys import SecretKey, Source
from opake._core.request import Request
from opake._core.transforms import TALLY_SLOTS
from opake._core.views import View
from opake._distributions.private_noise import tallied_copy
from opake._privacy import ranks
from opake._privacy.additions import LARGEST_PIECE, write_sum
from opake._privacy.targets import Target
from opake.exceptions import ConfigurationError

# Reading a checksum waits for its GPU, so they are left there until so many have gathered.
_MOST_ON_GPUS = 4096


class Release(NamedTuple):
    """The inputs that get one step's noise."""

    #: The key, folded with all that names the mechanism's streams but the step.
    key: SecretKey
    step: int
    #: Whatever else fixes the result. Its repr is compared.
    settings: object
    #: Each tree's leaves, and the words that weigh them in the checksum.
    trees: Sequence[tuple[Sequence[Target], Source]]
    name: str = "grads"


class Checksum:
    """Of a release's inputs. Kernels add to its tallies, on the inputs' devices."""

    def __init__(self, release: Release) -> None:
        self._key = release.key
        targets = [target for tree, _ in release.trees for target in tree]
        layout = release.settings, [(each.shape, each.view.type.name) for each in targets]
        self.layout = self._hashed(layout)
        self.shards = self._hashed([each.is_sharded and each.blocks for each in targets])
        self._sharded_leaves = [each.is_sharded for each in targets]
        self._tallies: dict[tuple[int | None, bool], View] = {}

    def tally(self, target: Target) -> View:
        place = target.view.device, target.is_sharded
        if place not in self._tallies:
            # Zeroed floats have the bits of zeroed integers.
            slots = _arrays.allocate_beside(target.view, (TALLY_SLOTS,), TYPES["float64"])
            self._tallies[place] = write_sum(slots, 0.0, 0.0, 0.0)
        return self._tallies[place]

    @property
    def is_on_gpu(self) -> bool:
        return any(device is not None for device, _ in self._tallies)

    def digest(self) -> bytes:
        return self._hashed(self._totals())

    def agrees_with_peers(self, step: int) -> bool:
        """Plain arrays must be equal on all ranks, and DTensors on those with the same shards."""
        whole, sharded = self._totals()
        notes = [(None, self.layout), (self._sharded_leaves, whole), (self.shards, sharded)]
        return all(
            ranks.agrees_with_peers(self._hashed((step, n)).hex(), self._hashed((step, x)).hex())
            for n, x in notes
        )

    def _totals(self) -> list[int]:
        totals = [0, 0]
        for (_, is_sharded), slots in self._tallies.items():
            total = int(_arrays.to_host(slots.owner, "tally").view(np.uint64).sum())
            totals[is_sharded] = (totals[is_sharded] + total) % 2**64
        return totals

    def _hashed(self, value: object) -> bytes:
        """The key hides the inputs from whoever reads the process group's store."""
        data, key = repr(value).encode(), self._key.to_bytes()
        return blake2b(data, digest_size=16, key=key, person=b"opake.reuse").digest()


class _Ledger:
    """What each step of one mechanism was given.

    A rank cannot tell whether its shard is part of a whole that it saw before, so values are
    compared only between inputs that are sharded alike.
    """

    def __init__(self) -> None:
        # It is re-entrant, since a signal handler runs in a thread that may hold it.
        self.lock = threading.RLock()
        #: None marks a step that did not finish.
        self.layouts: dict[int, bytes | None] = {}
        self._digests: dict[tuple[int, bytes], bytes] = {}
        self._on_gpus: dict[tuple[int, bytes], Checksum] = {}

    def allows(self, step: int, checksum: Checksum) -> bool:
        entry = step, checksum.shards
        if entry in self._on_gpus:
            self._digests[entry] = self._on_gpus.pop(entry).digest()
        digest = checksum.digest()
        is_alike = self.layouts[step] == checksum.layout
        return is_alike and self._digests.setdefault(entry, digest) == digest

    def record(self, step: int, checksum: Checksum) -> None:
        if checksum.is_on_gpu:
            self._on_gpus[step, checksum.shards] = checksum
        else:
            self._digests[step, checksum.shards] = checksum.digest()
        self.layouts[step] = checksum.layout
        if len(self._on_gpus) == _MOST_ON_GPUS:
            self._digests |= {entry: each.digest() for entry, each in self._on_gpus.items()}
            self._on_gpus.clear()


#: By the hash of the key, so that no key outlives its owner here.
LEDGERS: dict[int, _Ledger] = {}


@contextlib.contextmanager
def guarded(release: Release, inplace: bool, is_fused: bool) -> Iterator[Callable[[Target], View]]:
    """Add the noise inside this, unless it raises.

    With `is_fused`, the kernels that add the noise take the checksum too, in the tallies that the
    yielded function gives. A step that is in doubt takes one more before anything is written.
    """
    ledger, step = LEDGERS.setdefault(hash(release.key), _Ledger()), release.step
    with ledger.lock:
        is_repeat, has_peers = step in ledger.layouts, ranks.has_peers()
        is_audited = has_peers and (not ledger.layouts or step & (step - 1) == 0)
        checksum = fused = Checksum(release)
        if is_repeat or is_audited or not is_fused:
            checksum = _checksum_of(release)
        if is_repeat and not ledger.allows(step, checksum):
            raise ConfigurationError(
                f"state is at step {step}, whose noise under this key has gone to other "
                f"{release.name} or settings. It would cancel in the difference of the results. "
                "Pass all of a step's arrays in one call, go on with the state that it returns, "
                "and give a new key to every other function, and to a run that goes back to a "
                "checkpoint and then differs"
            )
        if is_audited:
            _compare_with_peers(release, checksum)
        if is_repeat:
            yield fused.tally
            return
        ledger.layouts[step] = None
        try:
            yield fused.tally
            if has_peers and not is_audited and not checksum.is_on_gpu:
                _compare_with_peers(release, checksum)
        except BaseException:
            if not inplace:  # The caller has seen none of the noise.
                del ledger.layouts[step]
            raise
        ledger.record(step, checksum)


def _checksum_of(release: Release) -> Checksum:
    checksum = Checksum(release)
    for targets, source in release.trees:
        for offset, target in enumerate(targets):
            view, tally = target.view, checksum.tally(target)
            for block in target.pieces(LARGEST_PIECE):
                values = block.of(view, block.in_shard)
                request = Request(tallied_copy, source, offset, (values,), tally=tally)
                request.start, request.steps = target.place_of(block)
                dispatch.run(request, _arrays.allocate_beside(view, block.shape, view.type))
    return checksum


def _compare_with_peers(release: Release, checksum: Checksum) -> None:
    if not checksum.agrees_with_peers(release.step):
        raise ConfigurationError(
            f"another rank gave step {release.step}'s noise to other {release.name}, and it would "
            "cancel in their difference. Sum or gather over the ranks first. Ranks that hold "
            "different parts of the model must each pass noise_fn a number of their own as shard"
        )
