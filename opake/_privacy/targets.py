"""The leaves of a step's gradients, checked and ready for noise, whatever arrays they are."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from opake import _arrays
from opake._arrays.overlap import first_shared_pair
from opake._backends import dispatch
from opake._core.distribution import FLOATS
from opake._core.dtypes import TYPES
from opake._core.views import View, row_major
from opake._distributions.normal import add_normal
from opake._planning.rules import check_rules
from opake._privacy.leaves import Leaf, check_same_tree, numbered_leaves, rebuild
from opake.distributed._shards import Block, blocks_of, is_dtensor
from opake.exceptions import ConfigurationError, InputTypeError

# A larger number does not round to 0 in float32.
_FLOAT32_UNDERFLOW = 2.0**-150


class Target:
    """One array of floats, or this rank's shard of one."""

    def __init__(self, value: Any, name: str, inplace: bool = False) -> None:
        self.name, self._value, self._inplace = name, value, inplace
        self.is_sharded = is_dtensor(value)
        local = value.to_local() if self.is_sharded else value
        if self.is_sharded and hasattr(local, "wait"):  # a collective's result
            local = local.wait()
        if isinstance(value, np.generic):
            if inplace:
                raise InputTypeError(f"{name} is a NumPy scalar, which cannot change in place")
            local = np.asarray(value)
        self.view = view = (_arrays.writable if inplace else _arrays.readable)(local, name)
        if view.type.name not in FLOATS:
            raise InputTypeError(f"{name} must hold floats, not {view.type.name}")
        dispatch.backend(view)
        self.shape: tuple[int, ...] = tuple(value.shape) if self.is_sharded else view.shape
        self.working = TYPES["float64" if view.type.size == 8 else "float32"]
        self.blocks = (
            blocks_of(value, view.shape, name) if self.is_sharded else [Block.all_of(view.shape)]
        )

    def check_deviation(self, std: float) -> None:
        name = f"noise_multiplier * max_norm for {self.name}"
        check_rules(add_normal, self.view.type, (0.0, std), {"std": name})
        if 0 < std <= _FLOAT32_UNDERFLOW and self.view.type.size < 8:
            raise ConfigurationError(f"{name} is {std}, which is 0 in float32")

    def place_of(self, block: Block) -> tuple[int, tuple[int, ...] | None]:
        """Where a block lies in the whole leaf's stream, as a request's `start` and `steps`."""
        if block.shape == self.shape:
            return 0, None
        steps = row_major(self.shape)
        return sum(map(operator.mul, block.in_whole, steps)), steps

    def pieces(self, most: int) -> list[Block]:
        return [piece for block in self.blocks for piece in block.pieces(most)]

    def destination(self) -> View:
        return self.view if self._inplace else _arrays.allocate_like(self.view)

    def wrapped(self, local: View) -> Any:
        """A new shard as what the leaf is: a DTensor, a NumPy scalar, or itself."""
        leaf = self._value
        if self.is_sharded:
            layout = {"shape": leaf.shape, "stride": leaf.stride(), "run_check": False}
            if local.strides is None:
                layout["stride"] = row_major(self.shape)
            return type(leaf).from_local(local.owner, leaf.device_mesh, leaf.placements, **layout)
        return local.owner[()] if isinstance(leaf, np.generic) else local.owner


class Targets:
    """The leaves of one tree of gradients, in the order of their offsets."""

    def __init__(self, tree: Any, name: str, inplace: bool) -> None:
        self._tree, self._inplace = tree, inplace
        self.leaves: list[Leaf]
        self.leaves, self._structure = numbered_leaves(tree, name)
        self.each = [Target(leaf.value, leaf.name, inplace) for leaf in self.leaves]

    def check_deviation(self, std: float) -> None:
        for target in {each.view.type: each for each in reversed(self.each)}.values():
            target.check_deviation(std)

    def result(self, filled: Sequence[View]) -> Any:
        if self._inplace:
            return self._tree
        values = [target.wrapped(view) for target, view in zip(self.each, filled, strict=True)]
        return rebuild(self._structure, self.leaves, values)


def checked_trees(grads: Any, is_pair: bool, inplace: bool) -> list[Targets]:
    """One tree, or a pair of first and second moments. Nothing has been written yet."""
    if is_pair and not (isinstance(grads, tuple | list) and len(grads) == 2):
        raise InputTypeError(
            "grads must be a pair: the sum of gradients, and that of their squares"
        )
    named = {"grads[0]": grads[0], "grads[1]": grads[1]} if is_pair else {"grads": grads}
    trees = [Targets(tree, name, inplace) for name, tree in named.items()]
    if is_pair:
        check_same_tree(trees[0].leaves, trees[1].leaves, ("grads[0]", "grads[1]"))
        for first, second in zip(trees[0].each, trees[1].each, strict=True):
            if first.shape != second.shape:
                raise ConfigurationError(
                    f"{second.name} must have shape {first.shape}, not {second.shape}"
                )
    targets = [target for tree in trees for target in tree.each]
    _refuse_captured(targets)
    if inplace and (pair := first_shared_pair([target.view for target in targets])):
        raise ConfigurationError(
            f"{targets[pair[0]].name} and {targets[pair[1]].name} share memory, so inplace=True "
            "would add noise to it twice"
        )
    return trees


def _refuse_captured(targets: Sequence[Target]) -> None:
    """A key is one of a kernel's arguments, so each replay of a graph would add the same noise."""
    places = {(each.view.device, each.view.stream): each.name for each in targets}
    for (device, stream), name in places.items():
        if device is not None and _arrays.is_captured(device, stream):
            raise ConfigurationError(
                f"a CUDA graph cannot capture the noise for {name}: every replay would add the "
                "same values, which voids the privacy guarantee. Add noise outside the graph"
            )
