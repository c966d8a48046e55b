"""Permutations, classes and tokens on a GPU. Every array here is on that of `out`."""

from collections.abc import Sequence
from dataclasses import replace

from opake._backends import cuda
from opake._backends.cuda.tasks import Counter, Track
from opake._core.distribution import Distribution
from opake._core.keys import Source
from opake._core.views import View, byte_strides, row_major

# A shorter row is left to one thread.
_LEAST_FOR_A_TEAM = 128


def gather(out: View, places: View | None, source: View) -> None:
    """Copy the items at these places of an array with one axis, or else all in order."""
    picked = places or Counter(0, row_major(out.shape))
    tracks = [out, picked, _firsts(source), *byte_strides(source)]
    cuda.backend(out.device).run("gather", out.shape, tracks)


def permute(
    out: View, source: Source, offset: Track, positions: Track, length: int, is_sorted: bool
) -> None:
    bits = [] if is_sorted else [(length - 1).bit_length() // 2]
    name = "sort_words" if is_sorted else "permute"
    cuda.backend(out.device).run(name, out.shape, [out, offset, positions, length, *bits], source)


def add_up(sums: View, logits: View, exp: Distribution) -> bool:
    """Write each row's running sums of weights. This waits, and says whether all were valid."""
    rows, has_teams = sums.shape[:-1], sums.shape[-1] >= _LEAST_FOR_A_TEAM
    tracks = [_firsts(sums), *_row(logits)]
    gpu = cuda.backend(sums.device)
    return not gpu.flags("add_up", rows, tracks, formulas=(exp,), has_teams=has_teams)


def search(out: View, sums: View) -> None:
    """`out` holds float64 uniforms, and gets the classes that they pick."""
    cuda.backend(out.device).run("search", out.shape, [out, _firsts(sums), sums.shape[-1]])


def are_valid(rows: tuple[int, ...], logits: View, settings: Sequence[Track]) -> bool:
    """This waits for the answer."""
    gpu, has_teams = cuda.backend(logits.device), logits.shape[-1] >= _LEAST_FOR_A_TEAM
    return not gpu.flags("check_logits", rows, [*_row(logits), *settings], has_teams=has_teams)


def best_classes(
    out: View,
    source: Source,
    offset: Track,
    logits: View,
    settings: Sequence[Track],
    formulas: tuple[Distribution, ...],
) -> None:
    """The formulas are `exp`, the Gumbel noise and `log`."""
    classes = logits.shape[-1]
    start = 0 if getattr(offset, "shape", ()) else Counter(0, row_major(out.shape, classes))
    unit = 2.0 ** min(51, 63 - classes.bit_length())
    tracks = [out, offset, start, unit, *_row(logits), *settings]
    options = {"formulas": formulas, "has_teams": classes >= _LEAST_FOR_A_TEAM}
    cuda.backend(out.device).run("best_class", out.shape, tracks, source, **options)


def _firsts(array: View) -> View:
    """The first item of each row."""
    return replace(array, shape=array.shape[:-1], strides=byte_strides(array)[:-1])


def _row(logits: View) -> list[Track]:
    return [_firsts(logits), byte_strides(logits)[-1], logits.shape[-1]]
