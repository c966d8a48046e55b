"""The arithmetic of noise, on arrays that have been checked (docs/spec/noise.md)."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from opake import _arrays
from opake._backends import dispatch
from opake._core.keys import Key, Source, source_of
from opake._core.request import Operand, Request
from opake._core.views import View
from opake._distributions.normal import add_normal, normal
from opake._distributions.weighted_sum import weighted_sum
from opake._privacy.targets import Target, Targets
from opake.random import fold_in

#: The words of some standard normals, and what they are multiplied by.
Term: TypeAlias = tuple[Source, float]

_NO_WORDS = Source("philox", (0,))
_MOST_WIDENED = 2**20


def step_term(key: Key, tag: str, step: int, weight: float) -> Term:
    return source_of(fold_in(key, tag, step)), weight


def with_normals(tree: Targets, terms: Sequence[Term]) -> Any:
    return tree.result([_added(target, terms, offset) for offset, target in enumerate(tree.each)])


def _added(target: Target, terms: Sequence[Term], offset: int) -> View:
    out = target.destination()
    widens = len(terms) > 1 and out.type is not target.working  # to round only once
    for whole in target.blocks:
        for block in whole.pieces(_MOST_WIDENED) if widens else [whole]:
            addend, result = block.of(target.view, block.in_shard), block.of(out, block.in_shard)
            total, (start, steps) = result, target.place_of(block)
            if widens:
                total = _arrays.allocate_beside(out, block.shape, target.working)
                addend = write_sum(total, addend, 0.0, 0.0)
            for source, weight in terms:
                request = Request(add_normal, source, offset, (addend, weight), False, start, steps)
                dispatch.run(request, total)
                addend = total
            if widens:
                write_sum(result, total, 0.0, 0.0)
    return out


def new_normals(target: Target, term: Term, offset: int) -> View:
    """A new array like the target's shard, in its working type."""
    out, (source, weight) = new_buffer(target), term
    for block in target.blocks:
        request = Request(normal, source, offset, (0.0, weight), False, *target.place_of(block))
        dispatch.run(request, block.of(out, block.in_shard))
    return out


def new_buffer(target: Target) -> View:
    return _arrays.allocate_beside(target.view, target.view.shape, target.working)


def write_sum(out: View, x: View, weight: float, y: Operand) -> View:
    dispatch.run(Request(weighted_sum, _NO_WORDS, 0, (x, weight, y)), out)
    return out
