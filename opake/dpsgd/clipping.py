"""A clipping threshold that privately follows a quantile of the norms (arXiv 1905.03871)."""

import decimal
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opake._arrays import to_host
from opake._checkpoints import check_same_settings
from opake._core.checks import wrong_type
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._planning.operands import real_number, real_operand
from opake._privacy.additions import mechanism_key
from opake._privacy.deviations import not_negative, positive
from opake._privacy.gaussian import Part, with_gaussian_noise
from opake._privacy.states import KeyedState
from opake._privacy.targets import Target
from opake.exceptions import ConfigurationError

__all__ = ["ClippingState", "adaptive_clipping"]

# The threshold stays where float32 can hold it and its square.
_LOWEST, _HIGHEST = 2.0**-60, 2.0**60


@dataclass(frozen=True)
class ClippingState(KeyedState):
    """The threshold for the next step. It depends on the data, so a checkpoint must hold it.

    Attributes
    ----------
    key : RngKey or SecretKey
        The key of the whole run.
    step : int
        How many updates there have been.
    max_norm : float
        Clip to this, and pass it to ``noise_fn``.
    settings : dict
        Those of `adaptive_clipping`, which refuses a state that has others.
    """

    _MECHANISM = "adaptive_clipping", "adaptive_clipping"

    max_norm: float = 1.0
    settings: Mapping[str, float] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.settings, Mapping):
            raise wrong_type("settings", "a dict", self.settings)
        vars(self).update(
            max_norm=positive(self.max_norm, "max_norm"), settings=dict(self.settings)
        )

    def accounted_multiplier(self, noise_multiplier: float) -> float:
        """The multiplier to give the accountant, for a step's noisy sum and noisy count together.

        Parameters
        ----------
        noise_multiplier : float
            That of the gradients' noise. The result is lower, since the count costs privacy too.

        Examples
        --------
        >>> from opake.random import key
        >>> _, state = adaptive_clipping(initial_norm=1, expected_batch_size=40, key=key(0))
        >>> round(state.accounted_multiplier(3), 3)
        2.4
        """
        sums = not_negative(noise_multiplier, "noise_multiplier")
        # One example moves the centred count by a half.
        count = 2 * self.settings["fraction_noise_std"] * self.settings["expected_batch_size"]
        return 1 / math.hypot(1 / sums, 1 / count) if sums and count else 0.0


def adaptive_clipping(
    *,
    initial_norm: float,
    expected_batch_size: float,
    key: Key,
    target_quantile: float = 0.5,
    learning_rate: float = 0.2,
    fraction_noise_std: float = 0.05,
) -> tuple[Callable[[Any, ClippingState], ClippingState], ClippingState]:
    """Make a function that moves the threshold by a noisy count of the norms within it.

    The count costs privacy, so give the accountant `ClippingState.accounted_multiplier`.

    Parameters
    ----------
    initial_norm : float
        The first threshold, from 2**-60 to 2**60. Later ones stay within that range.
    expected_batch_size : float
        The sampler's. A batch's own size must not be used, since it is private.
    key : RngKey or SecretKey
        The same key always gives the same result.
    target_quantile : float, default 0.5
        The share of the norms that should lie within the threshold.
    learning_rate : float, default 0.2
        The threshold is multiplied by ``exp(-learning_rate * (fraction - target_quantile))``.
    fraction_noise_std : float, default 0.05
        The standard deviation of the noise on that fraction.

    Returns
    -------
    update_fn : callable
        ``update_fn(norms, state)`` returns the next state. `norms` has one axis, which may be
        empty: each example's norm before clipping, gathered from all ranks.
    state : ClippingState

    Examples
    --------
    >>> from opake.random import key
    >>> update_fn, state = adaptive_clipping(initial_norm=1, expected_batch_size=99, key=key(0))
    >>> for _ in range(200):
    ...     state = update_fn(range(1, 100), state)
    >>> 45 < state.max_norm < 55
    True
    """
    with IeeeMode():
        norm = positive(initial_norm, "initial_norm")
        settings = {
            "expected_batch_size": positive(expected_batch_size, "expected_batch_size"),
            "target_quantile": real_number(target_quantile, "target_quantile"),
            "learning_rate": not_negative(learning_rate, "learning_rate"),
            "fraction_noise_std": not_negative(fraction_noise_std, "fraction_noise_std"),
        }
    if not _LOWEST <= norm <= _HIGHEST:
        raise ConfigurationError(f"initial_norm must be from 2**-60 to 2**60, not {norm}")
    if not 0 <= settings["target_quantile"] <= 1:
        raise ConfigurationError(f"target_quantile must lie in [0, 1], not {target_quantile}")
    update_fn = functools.partial(_update, settings, _is_secret=isinstance(key, SecretKey))
    return update_fn, ClippingState(key, 0, norm, settings)


# A pickled update_fn names this function, so its name and what the partial binds must stay.
@eager
def _update(
    settings: dict[str, float], norms: Any, state: ClippingState, *, _is_secret: bool = False
) -> ClippingState:
    check_same_settings(ClippingState._checked(state, _is_secret).settings, settings, "update_fn")
    operand = real_operand(norms, "norms")
    if not isinstance(operand, View) or len(operand.shape) != 1:
        raise ConfigurationError("norms must have one axis, with a norm for each example")
    with IeeeMode():
        values = to_host(operand.owner, "norms").astype(np.float64)
        if not (values >= 0).all():
            raise ConfigurationError("norms must not be negative or NaN")
        centred = int(np.count_nonzero(values <= state.max_norm)) - len(values) / 2
        exact = Target(np.array(0.5 + centred / settings["expected_batch_size"]), "norms")
        key = mechanism_key(state.key, "opake.dpsgd.adaptive_clipping")
        part = Part([exact], key, settings["fraction_noise_std"])
        fraction = float(with_gaussian_noise([part], state.step, False, "norms")[0][0].owner)
        factor = _exp(-settings["learning_rate"] * (fraction - settings["target_quantile"]))
        threshold = min(max(state.max_norm * factor, _LOWEST), _HIGHEST)
    return replace(state, step=state.step + 1, max_norm=threshold)


def _exp(x: float) -> float:
    """libm's last bit differs between machines."""
    context = decimal.Context(60, decimal.ROUND_HALF_EVEN, -9999, 9999, clamp=0, traps=[])
    return float(context.exp(decimal.Decimal.from_float(x)))
