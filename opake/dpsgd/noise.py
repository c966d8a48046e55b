"""Gaussian noise for clipped gradients, drawn and added in one pass."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opake._checkpoints import stored_key, stored_state
from opake._core.checks import flag
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey
from opake._core.native import IeeeMode
from opake._core.optional import require
from opake._privacy.additions import mechanism_key
from opake._privacy.deviations import (
    deviation,
    joint_bound,
    not_negative,
    paired_deviations,
    positive,
)
from opake._privacy.gaussian import Part, with_gaussian_noise
from opake._privacy.pace import check_batches_are_fresh
from opake._privacy.states import KeyedState
from opake._privacy.targets import Targets, checked_trees
from opake.exceptions import ConfigurationError

__all__ = ["GaussianNoiseState", "PairedNoiseState", "gaussian_noise", "paired_gaussian_noise"]


@dataclass(frozen=True)
class GaussianNoiseState(KeyedState):
    """Which noise comes next. It is immutable and picklable, and can be built for any step.

    Attributes
    ----------
    key : RngKey or SecretKey
        The key that `gaussian_noise` was given. A pickle holds it; the repr leaves it out.
    step : int
        How many steps have had their noise.

    Examples
    --------
    >>> from opake.random import key
    >>> GaussianNoiseState(key(0), step=5000)
    GaussianNoiseState(step=5000)
    """

    _MECHANISM = "gaussian", "gaussian_noise"

    def __setstate__(self, state: object) -> None:
        # The first pickles name no mechanism.
        stored = stored_state(state, "step")
        GaussianNoiseState.__init__(self, stored_key(stored), stored["step"])


@dataclass(frozen=True)
class PairedNoiseState(KeyedState):
    """The same as `GaussianNoiseState`, for `paired_gaussian_noise`.

    Attributes
    ----------
    key : RngKey or SecretKey
        The key of the whole run.
    step : int
        How many steps have had their noise.
    """

    _MECHANISM = "paired", "paired_gaussian_noise"


def gaussian_noise(
    *, noise_multiplier: float, key: Key, max_norm: float | None = None
) -> tuple[Callable[..., tuple[Any, GaussianNoiseState]], GaussianNoiseState]:
    """Make a function that adds noise of standard deviation ``noise_multiplier * max_norm``.

    Nothing here clips. **You must have clipped each example's gradient to `max_norm`** before
    summing them, or the noise gives no privacy guarantee.

    Whoever knows or guesses the key can remove the noise, so on real data use `secret_key`.
    Under one, results lie on a grid that hides their low bits, and a step refuses a second input.

    Parameters
    ----------
    noise_multiplier : float
        Finite, and not negative.
    key : RngKey or SecretKey
        The same key gives the same result on any device. Use a new one for each run.
    max_norm : float, optional
        The L2 norm to which you clipped. Finite and positive. A secret key needs it, here or in
        each call. Under an RngKey it is 1 by default.

    Returns
    -------
    noise_fn : callable
        ``noise_fn(grads, state, *, max_norm=None, inplace=False, shard=None)`` returns
        ``(noisy_grads, new_state)``. `grads` is a float array of NumPy, torch or CUDA, a DTensor,
        or any nesting of them in dicts, lists and tuples; its structure, types, devices and
        placements are kept. Pass the whole tree at once. Ranks that each hold a different part
        of it as plain arrays pass the part's number as `shard`, and get independent noise.

        Leaves are numbered depth first with dict keys sorted, and None passes through without a
        number. With ``inplace=True``, `grads` itself is changed and returned, and no array is
        allocated. A bad argument is refused before any leaf changes, and so is a call that a CUDA
        graph is capturing, since each replay would add the same noise.

        Its `max_norm` replaces the bound for that step. It is one number, or a tree like `grads`
        of the bound to which each leaf was clipped. Every leaf then gets the same deviation, for
        the root of the sum of their squares.
    state : GaussianNoiseState
        The state for step 0.

    Examples
    --------
    >>> import numpy as np
    >>> from opake.random import key
    >>> noise_fn, state = gaussian_noise(noise_multiplier=1.1, key=key(0))
    >>> noisy, state = noise_fn({"weight": np.zeros((2, 3)), "bias": np.zeros(2)}, state)
    >>> noisy["weight"].shape, state.step
    ((2, 3), 1)
    """
    with IeeeMode():
        multiplier = not_negative(noise_multiplier, "noise_multiplier")
        std = deviation(multiplier, 1.0 if max_norm is None else positive(max_norm, "max_norm"))
    state = GaussianNoiseState(key)
    require("optree", "dpsgd")
    bound: dict[str, Any] = {"_multiplier": multiplier, "_has_max_norm": max_norm is not None}
    return functools.partial(_add_noise, std, **bound, _is_secret=isinstance(key, SecretKey)), state


def paired_gaussian_noise(
    *, noise_multiplier: float, max_norm: float, key: Key
) -> tuple[Callable[..., tuple[Any, PairedNoiseState]], PairedNoiseState]:
    """Make a function that noises the sum of clipped gradients, and the sum of their squares.

    With ``D1 = max_norm`` and ``D2 = max_norm**2``, part ``i`` gets the standard deviation
    ``noise_multiplier * sqrt(Di * (D1 + D2))``. The pair then costs the privacy of one
    `gaussian_noise` with that multiplier (arXiv 2502.06597).

    Parameters
    ----------
    noise_multiplier, max_norm : float
        As for `gaussian_noise`. Square each example's gradient after you clip it.
    key : RngKey or SecretKey
        The same key always gives the same result.

    Returns
    -------
    noise_fn : callable
        As for `gaussian_noise`, but it takes and returns a pair of trees, ``(sums, squares)``.
    state : PairedNoiseState

    Examples
    --------
    >>> import numpy as np
    >>> from opake.random import key
    >>> noise_fn, state = paired_gaussian_noise(noise_multiplier=1, max_norm=3, key=key(0))
    >>> (sums, squares), state = noise_fn((np.zeros(10**5), np.zeros(10**5)), state)
    >>> round(sums.std()), round(squares.std())
    (6, 10)
    """
    with IeeeMode():
        multiplier = not_negative(noise_multiplier, "noise_multiplier")
        bound = positive(max_norm, "max_norm")
        paired_deviations(multiplier, bound, bound * bound)
    state = PairedNoiseState(key)
    require("optree", "dpsgd")
    is_secret = isinstance(key, SecretKey)
    return functools.partial(_add_paired_noise, multiplier, bound, _is_secret=is_secret), state


# A pickled noise_fn names one of these, so their names and what a partial binds must stay.
@eager
def _add_noise(
    std: float,
    grads: Any,
    state: GaussianNoiseState,
    *,
    max_norm: Any = None,
    inplace: bool = False,
    shard: int | None = None,
    _multiplier: float | None = None,
    _has_max_norm: bool = True,
    _is_secret: bool = False,
) -> tuple[Any, GaussianNoiseState]:
    new_state = GaussianNoiseState(
        GaussianNoiseState._checked(state, _is_secret).key, state.step + 1
    )
    check_batches_are_fresh(state.key, state.step)
    (tree,) = checked_trees(grads, False, flag(inplace, "inplace"))
    if max_norm is not None:
        if _multiplier is None:
            raise ConfigurationError(
                "this noise_fn was pickled without its noise_multiplier, so it cannot take "
                "max_norm; make another with gaussian_noise"
            )
        with IeeeMode():
            std = deviation(_multiplier, joint_bound(max_norm, tree.leaves))
    elif not _has_max_norm and isinstance(state.key, SecretKey):
        raise ConfigurationError(
            "max_norm is needed under a secret key: pass the norm to which you clipped, to "
            "gaussian_noise or to this call"
        )
    tree.check_deviation(std)
    part = Part(tree.each, mechanism_key(state.key, "opake.dpsgd.gaussian", shard), std)
    return tree.result(*with_gaussian_noise([part], state.step, inplace)), new_state


@eager
def _add_paired_noise(
    multiplier: float,
    bound: float,
    grads: Any,
    state: PairedNoiseState,
    *,
    max_norm: Any = None,
    inplace: bool = False,
    shard: int | None = None,
    _is_secret: bool = False,
) -> tuple[Any, PairedNoiseState]:
    new_state = PairedNoiseState(PairedNoiseState._checked(state, _is_secret).key, state.step + 1)
    check_batches_are_fresh(state.key, state.step)
    trees = checked_trees(grads, True, flag(inplace, "inplace"))
    with IeeeMode():
        bound = bound if max_norm is None else joint_bound(max_norm, trees[0].leaves)
        deviations = paired_deviations(multiplier, bound, bound * bound)
    for tree, std in zip(trees, deviations, strict=True):
        tree.check_deviation(std)
    keys = [mechanism_key(state.key, f"opake.paired.{n}", shard) for n in ("first", "second")]
    parts = list(map(Part, [tree.each for tree in trees], keys, deviations))
    noisy = map(Targets.result, trees, with_gaussian_noise(parts, state.step, inplace))
    return grads if inplace else tuple(noisy), new_state
