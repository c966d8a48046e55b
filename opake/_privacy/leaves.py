"""Numbers the leaves of a tree of gradients."""

from typing import Any, NamedTuple

import numpy as np

from opake._core.checks import wrong_type
from opake._core.optional import require
from opake.exceptions import ConfigurationError, InputTypeError


class Leaf(NamedTuple):
    value: Any
    #: As the caller would write it, such as ``grads['layer'][0]``.
    name: str
    #: Where optree lists it, which is not part of the stream.
    place: int
    #: Its path, in a form that compares equal between trees, and sorts as the leaves are numbered.
    rank: Any


def numbered_leaves(tree: object, name: str = "grads") -> tuple[list[Leaf], Any]:
    """The leaves in the order of their offsets, and optree's structure of the tree.

    optree's own order follows insertion for an OrderedDict, for keys that do not compare, and
    under one of its global settings. Sorting the paths depends on none of those.
    """
    optree = require("optree", "dpsgd")
    try:
        paths, values, structure = optree.tree_flatten_with_path(tree)
    except RuntimeError as error:  # a tree that holds itself, or tensors as keys
        raise InputTypeError(
            f"{name} must be a finite tree whose dicts have strings or integers as keys: {error}"
        ) from error
    leaves = [
        Leaf(value, name + "".join([f"[{key!r}]" for key in path]), place, _rank(path, name))
        for place, (path, value) in enumerate(zip(paths, values, strict=True))
    ]
    return sorted(leaves, key=lambda leaf: leaf.rank), structure


def check_same_tree(leaves: list[Leaf], others: list[Leaf], names: tuple[str, str]) -> None:
    """`names` are those of the two trees."""
    ranks = [{leaf.rank for leaf in each} for each in (leaves, others)]
    for own, other_ranks, other in ((leaves, ranks[1], names[1]), (others, ranks[0], names[0])):
        for leaf in own:
            if leaf.rank not in other_ranks:
                raise ConfigurationError(f"{other} has no leaf for {leaf.name}")


def rebuild(structure: Any, leaves: list[Leaf], values: list[Any]) -> Any:
    """The tree with each leaf replaced by its entry in `values`."""
    by_place = {leaf.place: value for leaf, value in zip(leaves, values, strict=True)}
    return structure.unflatten([by_place[place] for place in range(len(leaves))])


def _rank(key: object, name: str) -> tuple[int, Any]:
    if isinstance(key, int | np.integer):
        return 0, int(key)
    if isinstance(key, str):
        return 1, key
    if isinstance(key, tuple):
        return 2, tuple([_rank(part, name) for part in key])
    raise wrong_type(f"each dict key in {name}", "an integer, a string or a tuple of those", key)
