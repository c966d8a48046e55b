"""The arithmetic of noise under an RngKey, on checked arrays (docs/spec/noise.md)."""

from collections.abc import Sequence
from typing import TypeAlias

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import integer_between
from opake._core.keys import Key, Source, source_of
from opake._core.request import Operand, Request
from opake._core.views import View
from opake._distributions.normal import add_normal, normal
from opake._distributions.weighted_sum import weighted_sum
from opake._privacy.targets import Target
from opake.random import fold_in

#: The words of some standard normals, and what they are multiplied by.
Term: TypeAlias = tuple[Source, float]

NO_WORDS = Source("philox", (0,))
#: The most elements that a temporary array has.
LARGEST_PIECE = 2**20


def mechanism_key(key: Key, tag: str, shard: object = None) -> Key:
    if shard is None:
        return fold_in(key, tag)
    return fold_in(key, tag, "shard", integer_between(shard, "shard", 0, 2**63 - 1))


def step_term(key: Key, step: int, weight: float) -> Term:
    return source_of(fold_in(key, step)), weight


def with_normals(targets: Sequence[Target], terms: Sequence[Term]) -> list[View]:
    return [_added(target, terms, offset) for offset, target in enumerate(targets)]


def _added(target: Target, terms: Sequence[Term], offset: int) -> View:
    out = target.destination()
    widens = len(terms) > 1 and out.type is not target.working  # to round only once
    for block in target.pieces(LARGEST_PIECE) if widens else target.blocks:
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
    out = _arrays.allocate_beside(target.view, target.view.shape, target.working)
    source, weight = term
    for block in target.blocks:
        request = Request(normal, source, offset, (0.0, weight), False, *target.place_of(block))
        dispatch.run(request, block.of(out, block.in_shard))
    return out


def write_sum(out: View, x: Operand, weight: float, y: Operand) -> View:
    dispatch.run(Request(weighted_sum, NO_WORDS, 0, (x, weight, y)), out)
    return out
