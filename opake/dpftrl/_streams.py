"""One step of ``Cinv @ z`` for a tree, by drawing the past again or by keeping buffers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opake import _arrays
from opake._core.keys import Key
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._privacy.additions import new_buffer, new_normals, step_term, with_normals, write_sum
from opake._privacy.targets import Target, Targets
from opake.distributed._shards import Block
from opake.dpftrl._strategies import Strategy
from opake.exceptions import ConfigurationError

#: Each is as large as the model: an array for each leaf.
Buffers = Sequence[Sequence[Any]]


class Stream(NamedTuple):
    strategy: Strategy
    tag: str
    std: float


class Step:
    """Making one checks everything, and writes nothing."""

    def __init__(
        self, stream: Stream, tree: Targets, key: Key, step: int, buffers: Buffers
    ) -> None:
        self._stream, self._tree, self._buffers = stream, tree, buffers
        strategy, tag, std = stream
        numbers = strategy.numbers
        with IeeeMode():
            if strategy.form == "inverse":
                past = enumerate(numbers[: step + 1])
                self._terms = [step_term(key, tag, step - n, std * c) for n, c in past if c]
                self._weights, sizes = [], [abs(weight) for _, weight in self._terms]
            elif strategy.form == "banded":
                self._terms = [step_term(key, tag, step, 1 / numbers[0])]
                self._weights = [-c / numbers[0] for c in numbers[1 : step + 1]]
                sizes = [std, 1 / numbers[0], *map(abs, self._weights)]
            else:
                self._terms = [step_term(key, tag, step, 1.0)]
                self._weights = [-scale for _, scale in strategy._decays_and_scales() if step]
                sizes = [std, 1.0, *map(abs, self._weights)]
        for size in {*sizes[: 1 if strategy.form == "inverse" else 2], max(sizes)}:
            tree.check_deviation(size)
        if len(buffers) != len(self._weights) or any(
            len(each) != len(tree.each) for each in buffers
        ):
            raise ConfigurationError(
                f"state must have {len(self._weights)} buffers at step {step}, each with an array "
                "for every leaf. This strategy cannot jump to a step: resume from a saved state"
            )
        self._held = [
            [_Held(buffer[n], target) for buffer in buffers] for n, target in enumerate(tree.each)
        ]

    def run(self) -> tuple[Any, Buffers]:
        """The old buffers stay as they are, so the old state is still good."""
        strategy, _, std = self._stream
        if strategy.form == "inverse":
            return with_normals(self._tree, self._terms), []
        filled, fresh = [], []
        for offset, (target, held) in enumerate(zip(self._tree.each, self._held, strict=True)):
            noise = new_normals(target, self._terms[0], offset)
            for weight, past in zip(self._weights, held, strict=True):
                past.add_to(noise, weight, noise)
            filled.append(write_sum(target.destination(), target.view, std, noise))
            if strategy.form == "banded":
                made = [noise] if len(strategy.numbers) > 1 else []
            else:
                decays = [decay for decay, _ in strategy._decays_and_scales()]
                pairs = zip(held, decays, strict=False)
                made = [past.add_to(noise, decay, new_buffer(target)) for past, decay in pairs]
                if not held:  # copies, since a checkpoint library may load into each in place
                    copies = [write_sum(new_buffer(target), noise, 0.0, 0.0) for _ in decays[1:]]
                    made = [noise, *copies]
            fresh.append(
                [target.wrapped(view) if target.is_sharded else view.owner for view in made]
            )
        return self._tree.result(filled), self._next_buffers(fresh)

    def _next_buffers(self, fresh: list[list[Any]]) -> Buffers:
        form, count = self._stream.strategy.form, len(self._stream.strategy.numbers)
        made = [
            [arrays[n] for arrays in fresh]
            for n in range(count // 2 if form == "blt" else min(count - 1, 1))
        ]
        return made if form == "blt" else [*made, *self._buffers][: count - 1]


class _Held:
    """A leaf's array in one buffer: a shard like the leaf's or the whole, on any device."""

    def __init__(self, array: Any, target: Target) -> None:
        name = f"state's buffer for {target.name}"
        own = Target(array, name)
        if (own.shape, own.view.type) != (target.shape, target.working):
            raise ConfigurationError(
                f"{name} must have shape {target.shape} and hold {target.working.name}"
            )
        if own.is_sharded and own.blocks != target.blocks:
            raise ConfigurationError(f"{name} must be sharded as that leaf is, or be whole")
        self._view, self._is_sharded, self._blocks = own.view, own.is_sharded, target.blocks
        if own.view.device not in (None, target.view.device):
            self._view = _arrays.readable(_arrays.to_host(own.view.owner, name), name)

    def add_to(self, x: View, weight: float, out: View) -> View:
        for block in self._blocks:
            shard = block.in_shard
            write_sum(block.of(out, shard), block.of(x, shard), weight, self._part(block))
        return out

    def _part(self, block: Block) -> View:
        return block.of(self._view, block.in_shard if self._is_sharded else block.in_whole)
