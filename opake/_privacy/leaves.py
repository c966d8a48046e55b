"""Numbers the leaves of a tree of gradients."""

from typing import Any, NamedTuple

import numpy as np

from opake._core.checks import wrong_type
from opake._core.optional import require
from opake.exceptions import InputTypeError


class Leaf(NamedTuple):
    value: Any
    #: As the caller would write it, such as ``grads['layer'][0]``.
    name: str
    #: Where optree lists it, which is not part of the stream.
    place: int


def numbered_leaves(grads: object) -> tuple[list[Leaf], Any]:
    """The leaves in the order of their offsets, and optree's structure of the tree.

    optree's own order follows insertion for an OrderedDict, for keys that do not compare, and
    under one of its global settings. Sorting the paths depends on none of those.
    """
    optree = require("optree", "dpsgd")
    try:
        paths, values, structure = optree.tree_flatten_with_path(grads)
    except RuntimeError as error:  # a tree that holds itself, or tensors as keys
        raise InputTypeError(
            f"grads must be a finite tree whose dicts have strings or integers as keys: {error}"
        ) from error
    places = sorted(range(len(paths)), key=lambda place: _rank(paths[place]))
    return [Leaf(values[place], _name(paths[place]), place) for place in places], structure


def rebuild(structure: Any, leaves: list[Leaf], values: list[Any]) -> Any:
    """The tree with each leaf replaced by its entry in `values`."""
    by_place = {leaf.place: value for leaf, value in zip(leaves, values, strict=True)}
    return structure.unflatten([by_place[place] for place in range(len(leaves))])


def _rank(key: object) -> tuple[int, Any]:
    if isinstance(key, int | np.integer):
        return 0, int(key)
    if isinstance(key, str):
        return 1, key
    if isinstance(key, tuple):
        return 2, [_rank(part) for part in key]
    raise wrong_type("each dict key in grads", "an integer, a string or a tuple of those", key)


def _name(path: tuple[object, ...]) -> str:
    return "grads" + "".join([f"[{key!r}]" for key in path])
