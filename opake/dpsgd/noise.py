"""Gaussian noise for clipped gradients, drawn and added in one pass."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from opake._arrays import refuse_captured_noise
from opake._arrays.overlap import first_shared_pair
from opake._core.checks import flag, wrong_type
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake._core.native import IeeeMode
from opake._core.optional import require
from opake._core.states import (
    STATE_VERSION,
    key_fields,
    released_key_fields,
    step_number,
    stored_key,
    stored_state,
)
from opake._planning.addition import Addition, plan_addition
from opake._privacy.deviations import deviation, joint_bound, not_negative, positive
from opake._privacy.leaves import Leaf, numbered_leaves, rebuild
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import fold_in

__all__ = ["GaussianNoiseState", "gaussian_noise"]

# A larger number does not round to 0 in float32.
_FLOAT32_UNDERFLOW = 2.0**-150


@dataclass(frozen=True)
class GaussianNoiseState:
    """Which noise comes next. It is immutable and picklable, and can be built for any step.

    Attributes
    ----------
    key : RngKey
        The key that `gaussian_noise` was given. A pickle holds it; the repr leaves it out.
    step : int
        How many steps have had their noise.

    Examples
    --------
    >>> from opake.random import key
    >>> GaussianNoiseState(key(0), step=5000)
    GaussianNoiseState(step=5000)
    """

    key: Key = field(repr=False)
    step: int = 0

    def __post_init__(self) -> None:
        source_of(self.key)
        object.__setattr__(self, "step", step_number(self.step, "step"))

    def state_dict(self) -> dict[str, Any]:
        """The state as plain values, for JSON or ``torch.load``. It holds the key."""
        head = {"version": STATE_VERSION, "mechanism": "gaussian"}
        return {**head, **key_fields(self.key), "step": self.step}

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a state.

        Parameters
        ----------
        state : dict
            What `state_dict` returned.
        """
        stored = stored_state(state, "mechanism", "step")
        if stored["mechanism"] != "gaussian":
            raise ConfigurationError("state is not that of gaussian_noise")
        return cls(stored_key(stored), stored["step"])

    def __getstate__(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, **released_key_fields(self.key), "step": self.step}

    def __setstate__(self, state: object) -> None:
        stored = stored_state(state, "step")
        GaussianNoiseState.__init__(self, stored_key(stored), stored["step"])


def gaussian_noise(
    *, noise_multiplier: float, key: Key, max_norm: float = 1.0
) -> tuple[Callable[..., tuple[Any, GaussianNoiseState]], GaussianNoiseState]:
    """Make a function that adds noise of standard deviation ``noise_multiplier * max_norm``.

    Nothing here clips. **You must have clipped each example's gradient to `max_norm`** before
    summing them, or the noise gives no privacy guarantee.

    Philox with a 64-bit key is not a cryptographic generator, floating-point noise is not
    hardened against an adversary, and whoever knows the key can remove the noise.

    Parameters
    ----------
    noise_multiplier : float
        Finite, and not negative.
    key : RngKey
        Leaf ``j`` of step ``t`` gets ``normal(fold_in(key, "opake.dpsgd.gaussian", t), offset=j)``,
        times the standard deviation, on any device.
    max_norm : float, default 1.0
        The L2 norm to which you clipped. Finite and positive.

    Returns
    -------
    noise_fn : callable
        ``noise_fn(grads, state, *, max_norm=None, inplace=False)`` returns
        ``(noisy_grads, new_state)``. `grads`
        is a float array of NumPy, torch or CUDA, or any nesting of them in dicts, lists and
        tuples; its structure, types and devices are kept. Leaves are numbered depth first with
        dict keys sorted, and None passes through without a number. With ``inplace=True``, `grads`
        itself is changed and returned, and no array is allocated. A bad argument is refused
        before any leaf changes, and so is a call that a CUDA graph is capturing, since each
        replay would add the same noise.

        Its `max_norm` replaces the bound for that step. It is one number, or a tree like `grads`
        of the bound to which each leaf was clipped. Every leaf then gets the same deviation, for
        the root of the sum of their squares.
    state : GaussianNoiseState
        The state for step 0. Use each state once: the same state gives the same noise.

    Examples
    --------
    >>> from opake.random import key
    >>> noise_fn, state = gaussian_noise(noise_multiplier=1.1, key=key(0))
    >>> noisy, state = noise_fn({"weight": np.zeros((2, 3)), "bias": np.zeros(2)}, state)
    >>> noisy["weight"].shape, state.step
    ((2, 3), 1)
    """
    with IeeeMode():
        multiplier = not_negative(noise_multiplier, "noise_multiplier")
        std = deviation(multiplier, positive(max_norm, "max_norm"))
    state = GaussianNoiseState(key)
    require("optree", "dpsgd")
    return functools.partial(_add_noise, std, _multiplier=multiplier), state


# A pickled noise_fn names this function, so its name and what the partial binds must stay.
@eager
def _add_noise(
    std: float,
    grads: Any,
    state: GaussianNoiseState,
    *,
    max_norm: Any = None,
    inplace: bool = False,
    _multiplier: float | None = None,
) -> tuple[Any, GaussianNoiseState]:
    if not isinstance(state, GaussianNoiseState):
        raise wrong_type("state", "a GaussianNoiseState", state)
    inplace = flag(inplace, "inplace")
    new_state = GaussianNoiseState(state.key, state.step + 1)
    leaves, structure = numbered_leaves(grads)
    if max_norm is not None:
        if _multiplier is None:
            raise ConfigurationError(
                "this noise_fn was pickled without its noise_multiplier, so it cannot take "
                "max_norm; make another with gaussian_noise"
            )
        with IeeeMode():
            std = deviation(_multiplier, joint_bound(max_norm, leaves))
    step_key = fold_in(state.key, "opake.dpsgd.gaussian", state.step)
    plans = [_planned(step_key, leaf, std, offset, inplace) for offset, leaf in enumerate(leaves)]
    refuse_captured_noise({leaf.name: p.addend for leaf, p in zip(leaves, plans, strict=True)})
    if inplace and (pair := first_shared_pair([planned.addend for planned in plans])):
        raise ConfigurationError(
            f"{leaves[pair[0]].name} and {leaves[pair[1]].name} share memory, so inplace=True "
            "would add noise to it twice"
        )
    noisy = []
    for leaf, planned in zip(leaves, plans, strict=True):
        result = planned.run()
        noisy.append(result[()] if isinstance(leaf.value, np.generic) else result)
    return grads if inplace else rebuild(structure, leaves, noisy), new_state


def _planned(step_key: Key, leaf: Leaf, std: float, offset: int, inplace: bool) -> Addition:
    value = leaf.value
    if isinstance(value, np.generic):
        if inplace:
            raise InputTypeError(f"{leaf.name} is a NumPy scalar, which cannot change in place")
        value = np.asarray(value)
    names = leaf.name, f"noise_multiplier * max_norm for {leaf.name}"
    planned = plan_addition(step_key, value, std, offset, inplace, names)
    if 0 < std <= _FLOAT32_UNDERFLOW and planned.addend.type.size < 8:
        raise ConfigurationError(f"{names[1]} is {std}, which is 0 in float32")
    return planned
