"""One step of ``Cinv @ z`` for a tree, by drawing the past again or by keeping buffers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from opake import _arrays
from opake._core.dtypes import ElementType
from opake._core.keys import Key, SecretKey
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._privacy import grid
from opake._privacy.additions import Term, new_normals, step_term, with_normals, write_sum
from opake._privacy.targets import Target, Targets
from opake.distributed._shards import Block
from opake.dpftrl._strategies import Strategy
from opake.exceptions import ConfigurationError

#: Each is as large as the model: an array for each leaf.
Buffers = Sequence[Sequence[Any]]


class Stream(NamedTuple):
    strategy: Strategy
    #: From `mechanism_key`.
    key: Key
    std: float

    @property
    def is_on_grid(self) -> bool:
        return isinstance(self.key, SecretKey) and self.std > 0

    def term(self, step: int, weight: float) -> Term:
        return (grid.deep_term if self.is_on_grid else step_term)(self.key, step, weight)


class Step:
    """Making one checks everything, and writes nothing."""

    def __init__(self, stream: Stream, tree: Targets, step: int, buffers: Buffers) -> None:
        self._stream, self._tree, self._buffers = stream, tree, buffers
        strategy, key, std = stream
        numbers = strategy.numbers
        with IeeeMode():
            if strategy.form == "inverse":
                past = enumerate(numbers[: step + 1])
                self._terms = [stream.term(step - n, std * c) for n, c in past if c]
                self._weights, sizes = [], [abs(weight) for _, weight in self._terms]
            elif strategy.form == "banded":
                self._terms = [stream.term(step, 1 / numbers[0])]
                self._weights = [-c / numbers[0] for c in numbers[1 : step + 1]]
                sizes = [std, 1 / numbers[0], *map(abs, self._weights)]
            else:
                self._terms = [stream.term(step, 1.0)]
                self._weights = [-scale for _, scale in strategy._decays_and_scales() if step]
                sizes = [std, 1.0, *map(abs, self._weights)]
            factors = sizes[: 1 if strategy.form == "inverse" else 2]
            #: The deviation of this step's own normals in the result.
            self._sigma = math.prod(factors)
        for size in {*factors, max(sizes)}:
            tree.check_deviation(size)
        if stream.is_on_grid:
            grid.check_grid(self._sigma, "the deviation of the noise for grads")
            self._dither = grid.deep_term(key, step, self._sigma / 1024, "dither")
        if len(buffers) != len(self._weights) or any(
            len(each) != len(tree.each) for each in buffers
        ):
            raise ConfigurationError(
                f"state must have {len(self._weights)} buffers at step {step}, each with an array "
                "for every leaf. This strategy cannot jump to a step: resume from a saved state"
            )
        self._held = [
            [_Held(buffer[n], target, self._buffer_type(target)) for buffer in buffers]
            for n, target in enumerate(tree.each)
        ]

    def run(self) -> tuple[Any, Buffers]:
        """The old buffers stay as they are, so the old state is still good."""
        if self._stream.strategy.form == "inverse":
            return self._tree.result(self._with_terms()), []
        filled, fresh = [], []
        draw = grid.new_deep_normals if self._stream.is_on_grid else new_normals
        for offset, (target, held) in enumerate(zip(self._tree.each, self._held, strict=True)):
            noise = draw(target, self._terms[0], offset)
            for weight, past in zip(self._weights, held, strict=True):
                past.add_to(noise, weight, noise)
            filled.append(self._with_array(target, offset, noise))
            made = self._remembered(target, noise, held)
            fresh.append([target.wrapped(v) if target.is_sharded else v.owner for v in made])
        return self._tree.result(filled), self._next_buffers(fresh)

    def _with_terms(self) -> list[View]:
        if not self._stream.is_on_grid:
            return with_normals(self._tree.each, self._terms)
        terms = [*self._terms, self._dither]
        return [
            grid.with_correlated_noise(target, terms, offset, self._sigma, None)
            for offset, target in enumerate(self._tree.each)
        ]

    def _with_array(self, target: Target, offset: int, noise: View) -> View:
        scaled = self._stream.std, noise
        if not self._stream.is_on_grid:
            return write_sum(target.destination(), target.view, *scaled)
        return grid.with_correlated_noise(target, [self._dither], offset, self._sigma, scaled)

    def _buffer_type(self, target: Target) -> ElementType:
        return grid.WIDE if self._stream.is_on_grid else target.working

    def _remembered(self, target: Target, noise: View, held: list["_Held"]) -> list[View]:
        """The leaf's arrays in the buffers that this step makes."""
        strategy = self._stream.strategy
        if strategy.form == "banded":
            return [noise] if len(strategy.numbers) > 1 else []

        def new_buffer() -> View:
            return _arrays.allocate_beside(target.view, noise.shape, noise.type)

        decays = [decay for decay, _ in strategy._decays_and_scales()]
        if not held:  # These are copies, since a checkpoint library may load into each in place.
            return [noise, *[write_sum(new_buffer(), noise, 0.0, 0.0) for _ in decays[1:]]]
        pairs = zip(held, decays, strict=True)
        return [past.add_to(noise, decay, new_buffer()) for past, decay in pairs]

    def _next_buffers(self, fresh: list[list[Any]]) -> Buffers:
        form, count = self._stream.strategy.form, len(self._stream.strategy.numbers)
        made = [
            [arrays[n] for arrays in fresh]
            for n in range(count // 2 if form == "blt" else min(count - 1, 1))
        ]
        return made if form == "blt" else [*made, *self._buffers][: count - 1]


class _Held:
    """A leaf's array in one buffer: a shard like the leaf's or the whole, on any device."""

    def __init__(self, array: Any, target: Target, element: ElementType) -> None:
        name = f"state's buffer for {target.name}"
        own = Target(array, name)
        if own.shape != target.shape or own.view.type not in (element, target.working):
            raise ConfigurationError(
                f"{name} must have shape {target.shape} and hold {element.name}"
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
