"""One step of independent Gaussian noise, in the way that its key calls for."""

from collections.abc import Sequence
from typing import NamedTuple

from opake._core.keys import Key, SecretKey
from opake._core.views import View
from opake._privacy import grid, reuse
from opake._privacy.additions import step_term, with_normals
from opake._privacy.targets import Target


class Part(NamedTuple):
    """The leaves of one tree, and their noise."""

    targets: Sequence[Target]
    #: From `mechanism_key`.
    key: Key
    std: float


def with_gaussian_noise(
    parts: Sequence[Part], step: int, inplace: bool, name: str = "grads"
) -> list[list[View]]:
    first = parts[0]
    if not (isinstance(first.key, SecretKey) and first.std):
        return [with_normals(targets, [step_term(key, step, std)]) for targets, key, std in parts]
    for part in parts:
        grid.check_grid(part.std, f"the deviation of the noise for {name}")
    trees = [(targets, grid.deep_term(key, step, std)) for targets, key, std in parts]
    checked = [(targets, source) for targets, (source, _) in trees]
    release = reuse.Release(first.key, step, [part.std for part in parts], checked, name)
    with reuse.guarded(release, inplace, is_fused=True) as tally:
        return [
            [grid.with_grid_noise(each, term, n, tally(each)) for n, each in enumerate(targets)]
            for targets, term in trees
        ]
