"""The arithmetic of noise under a secret key, on checked arrays (docs/spec/grid.md)."""

import math
from collections.abc import Sequence

from opake import _arrays
from opake._backends import dispatch
from opake._core.dtypes import TYPES
from opake._core.keys import Key, source_of
from opake._core.request import Request
from opake._core.views import View
from opake._distributions.private_noise import add_deep_normal, add_on_grid, sum_on_grid
from opake._privacy.additions import LARGEST_PIECE, NO_WORDS, Term, write_sum
from opake._privacy.targets import Target
from opake.distributed._shards import Block
from opake.exceptions import ConfigurationError
from opake.random import fold_in

WIDE = TYPES["float64"]


def check_grid(std: float, name: str) -> None:
    """The grid, its inverse and 2**52 of its steps must all be normal doubles."""
    if not 2.0**-900 <= std <= 2.0**900:
        raise ConfigurationError(
            f"{name} is {std}, but under a secret key it must be from 2**-900 to 2**900"
        )


def deep_term(key: Key, step: int, weight: float, stream: str = "grid") -> Term:
    return source_of(fold_in(key, stream, step)), weight


def with_grid_noise(target: Target, term: Term, offset: int, tally: View) -> View:
    out, (source, std) = target.destination(), term
    for block in target.blocks:
        operands = block.of(target.view, block.in_shard), std
        request = Request(add_on_grid, source, offset, operands, tally=tally)
        request.start, request.steps = target.place_of(block)
        dispatch.run(request, block.of(out, block.in_shard))
    return out


def new_deep_normals(target: Target, term: Term, offset: int) -> View:
    """A new float64 array like the target's shard."""
    out = write_sum(_arrays.allocate_beside(target.view, target.view.shape, WIDE), 0.0, 0.0, 0.0)
    for block in target.blocks:
        _add_terms(block.of(out, block.in_shard), [term], offset, target, block)
    return out


def with_correlated_noise(
    target: Target,
    terms: Sequence[Term],
    offset: int,
    sigma: float,
    past: tuple[float, View] | None,
) -> View:
    """Add the terms and a multiple of an array, and round once. `sigma` is the fresh part's."""
    out, grid = target.destination(), math.ldexp(1, math.frexp(sigma)[1] - 13)
    for block in target.pieces(LARGEST_PIECE):
        corner, noise = block.in_shard, _arrays.allocate_beside(out, block.shape, WIDE)
        write_sum(noise, 0.0, *((past[0], block.of(past[1], corner)) if past else (0.0, 0.0)))
        _add_terms(noise, terms, offset, target, block)
        operands = block.of(target.view, corner), noise, grid
        dispatch.run(Request(sum_on_grid, NO_WORDS, 0, operands), block.of(out, corner))
    return out


def _add_terms(
    total: View, terms: Sequence[Term], offset: int, target: Target, block: Block
) -> None:
    place = target.place_of(block)
    for source, weight in terms:
        dispatch.run(
            Request(add_deep_normal, source, offset, (total, weight), False, *place), total
        )
