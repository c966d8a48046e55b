"""Gaussian noise that is correlated across steps by a matrix factorisation."""

import contextlib
import functools
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from opake._arrays import for_checkpoint
from opake._checkpoints import check_same_settings
from opake._core.checks import Integer, flag, positive_count, wrong_type
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, Source
from opake._core.naming import publish
from opake._core.native import IeeeMode
from opake._core.optional import require
from opake._privacy import reuse
from opake._privacy.additions import mechanism_key
from opake._privacy.deviations import (
    deviation,
    joint_bound,
    not_negative,
    paired_deviations,
    positive,
)
from opake._privacy.pace import check_pace
from opake._privacy.states import KeyedState
from opake._privacy.targets import Targets, checked_trees
from opake.dpftrl._strategies import (
    Strategy,
    band_mf_strategy,
    bisr_strategy,
    blt_strategy,
    bsr_strategy,
    identity_strategy,
    lambda_cgd_strategy,
)
from opake.dpftrl._streams import Buffers, Step, Stream
from opake.exceptions import ConfigurationError
from opake.random import fold_in

__all__ = [
    "MfNoiseState",
    "Strategy",
    "band_mf_strategy",
    "bisr_strategy",
    "blt_strategy",
    "bsr_strategy",
    "identity_strategy",
    "lambda_cgd_strategy",
    "mf_gaussian_noise",
]

_PAIRED_TAGS = "opake.dpftrl.second_moment.first", "opake.dpftrl.second_moment.second"

# Stands for an endless run, if a column has died away by then.
_LONG_RUN = 2**16


@dataclass(frozen=True, eq=False)
class MfNoiseState(KeyedState):
    """Which correlated noise comes next. It is immutable and picklable.

    Without buffers, ``dataclasses.replace(state, step=n)`` jumps to any step.

    Attributes
    ----------
    key : RngKey or SecretKey
        The key of the whole run.
    step : int
        How many steps have had their noise.
    settings : dict
        Those of `mf_gaussian_noise`, which refuses a state that has others.
    layout : str or None
        A digest of the leaves' shapes and working types, which must not change during a run.
    buffers : list
        For each moment, its buffers, each with an array for every leaf. They hold past noise, so
        they are as secret as the key.
    """

    _MECHANISM = "mf_gaussian", "mf_gaussian_noise"

    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    layout: str | None = field(default=None, repr=False)
    buffers: Sequence[Buffers] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.settings, Mapping):
            raise wrong_type("settings", "a dict", self.settings)
        if not isinstance(self.layout, str | None):
            raise wrong_type("layout", "a string", self.layout)
        vars(self).update(settings=dict(self.settings), buffers=_nested(self.buffers, 3))

    def __eq__(self, other: object) -> bool:
        """The buffers follow from the rest."""
        if not isinstance(other, MfNoiseState):
            return NotImplemented
        return all(
            getattr(self, n) == getattr(other, n) for n in ("key", "step", "settings", "layout")
        )

    def state_dict(self) -> dict[str, Any]:
        """Plain values, and any buffers: tensors for torch's leaves, or else NumPy arrays.

        Examples
        --------
        >>> from opake.random import key
        >>> strategy = bisr_strategy(4)
        >>> _, state = mf_gaussian_noise(strategy, noise_multiplier=1, max_norm=1, key=key(0))
        >>> MfNoiseState.from_state_dict(state.state_dict()).step
        0
        """
        buffers = _nested(self.buffers, 3, lambda x: for_checkpoint(x, "buffers"))
        return super().state_dict() | {"buffers": buffers}


def _nested(value: Any, depth: int, convert: Callable[[Any], Any] = lambda x: x) -> Any:
    if depth and not isinstance(value, list | tuple):
        raise wrong_type("buffers", "lists of lists of lists of arrays", value)
    return [_nested(each, depth - 1, convert) for each in value] if depth else convert(value)


def mf_gaussian_noise(
    strategy: Strategy,
    *,
    noise_multiplier: float,
    max_norm: float,
    key: Key,
    second_moment_strategy: Strategy | None = None,
    n_steps: Integer | None = None,
    min_sep: Integer = 1,
    max_participations: Integer | None = None,
) -> tuple[Callable[..., tuple[Any, MfNoiseState]], MfNoiseState]:
    """Make a function whose step ``t`` adds ``noise_multiplier * max_norm * (Cinv @ z)[t]``.

    The accountant sees ``noise_multiplier / strategy.sensitivity(...)``. As with
    `opake.dpsgd.noise.gaussian_noise`, you must clip each example's gradient yourself.

    Parameters
    ----------
    strategy : Strategy
        From one of the ``*_strategy`` functions.
    noise_multiplier, max_norm : float
        Neither may change during a run, since later noise cancels earlier noise.
    key : RngKey or SecretKey
        The same key always gives the same result.
    second_moment_strategy : Strategy, optional
        Noise a pair, as `opake.dpsgd.noise.paired_gaussian_noise` does, with this for the squares.
        Each ``Di`` is multiplied by its strategy's sensitivity, so the accountant then sees
        `noise_multiplier` itself, for the participation that the next three describe.
    n_steps, min_sep, max_participations : int, optional
        Only for a pair: the arguments of `Strategy.sensitivity`, with its defaults. A secret key
        needs `n_steps`, or ``max_participations=1`` for a run of any length. An RngKey
        assumes that.

    Returns
    -------
    noise_fn : callable
        As for `gaussian_noise`. The leaves must keep their order and shapes from step to step.
    state : MfNoiseState

    Examples
    --------
    >>> import numpy as np
    >>> from opake.random import key
    >>> noise_fn, state = mf_gaussian_noise(
    ...     lambda_cgd_strategy(0.9), noise_multiplier=1, max_norm=1, key=key(0)
    ... )
    >>> first, state = noise_fn(np.zeros(10**5), state)
    >>> second, state = noise_fn(np.zeros(10**5), state)
    >>> round(float(np.mean(first * second)), 1)
    -0.9
    """
    strategies = {"strategy": strategy}
    if second_moment_strategy is not None:
        strategies["second_moment_strategy"] = second_moment_strategy
    elif n_steps is not None or min_sep != 1 or max_participations is not None:
        raise ConfigurationError(
            "n_steps, min_sep and max_participations go with second_moment_strategy. Without one, "
            "pass them to strategy.sensitivity, and divide the accountant's multiplier by that"
        )
    settings: dict[str, Any] = {"moments": len(strategies)}
    for name, each in strategies.items():
        if not isinstance(each, Strategy):
            raise wrong_type(name, "a Strategy, such as bsr_strategy(4)", each)
        settings |= {f"{name}_form": each.form, name: list(each.numbers)}
    with IeeeMode():
        multiplier = not_negative(noise_multiplier, "noise_multiplier")
        bound = positive(max_norm, "max_norm")
        deviations = [deviation(multiplier, bound)]
        if second_moment_strategy is not None:
            if isinstance(key, SecretKey) and n_steps is None and max_participations is None:
                raise ConfigurationError(
                    "n_steps is needed for a pair under a secret key, with min_sep and "
                    "max_participations as the sampler has them. If each example is used only "
                    "once, max_participations=1 is enough"
                )
            pattern = n_steps, min_sep, max_participations
            first, second = [_sensitivity(each, *pattern) for each in strategies.values()]
            deviations = [*paired_deviations(multiplier, first * bound, second * (bound * bound))]
    settings |= {"noise_multiplier": multiplier, "max_norm": bound, "deviations": deviations}
    settings["n_steps"] = None if n_steps is None else positive_count(n_steps, "n_steps")
    state = MfNoiseState(key, 0, settings, None, [[] for _ in strategies])
    require("optree", "dpsgd")
    return functools.partial(_add_noise, settings, _is_secret=isinstance(key, SecretKey)), state


def _sensitivity(strategy: Strategy, n_steps: Any, min_sep: Any, max_participations: Any) -> float:
    if n_steps is not None:
        return strategy.sensitivity(n_steps, min_sep, max_participations)
    gap = positive_count(min_sep, "min_sep")
    if max_participations is None:
        repeats = gap > 1  # a separation says that examples come back
    else:
        repeats = positive_count(max_participations, "max_participations") > 1
    if repeats or not abs(strategy.coefficients(_LONG_RUN)[_LONG_RUN // 2 :]).max() < 2.0**-40:
        raise ConfigurationError("n_steps is needed, since the sensitivity grows with the run")
    return strategy.sensitivity(_LONG_RUN, max_participations=1)


# A pickled noise_fn names this function, so its name and what the partial binds must stay.
@eager
def _add_noise(
    settings: dict[str, Any],
    grads: Any,
    state: MfNoiseState,
    *,
    max_norm: Any = None,
    inplace: bool = False,
    shard: int | None = None,
    _is_secret: bool = False,
) -> tuple[Any, MfNoiseState]:
    check_same_settings(MfNoiseState._checked(state, _is_secret).settings, settings, "noise_fn")
    if settings["n_steps"] is not None and state.step >= settings["n_steps"]:
        raise ConfigurationError(f"state is at step {state.step}, but n_steps has ended the run")
    is_pair = settings["moments"] == 2
    trees = checked_trees(grads, is_pair, flag(inplace, "inplace"))
    if max_norm is not None and not math.isclose(
        joint_bound(max_norm, trees[0].leaves), settings["max_norm"]
    ):
        raise ConfigurationError(
            f"max_norm must stay {settings['max_norm']}: under correlated noise, a bound that "
            "changes voids the guarantee"
        )
    streams = _streams(settings, state.key, shard)
    layout = _layout(trees, shard)
    if state.layout not in (None, layout, _layout(trees, None)) or len(state.buffers) != len(trees):
        raise ConfigurationError(
            "grads must have the leaves that state's earlier steps had, in their order, shapes and "
            "working types, and the same shard. Pass zeros for a parameter that has no gradient"
        )
    new_state = replace(state, step=state.step + 1, layout=layout)
    steps = [
        Step(stream, tree, state.step, buffers)
        for stream, tree, buffers in zip(streams, trees, state.buffers, strict=True)
    ]
    with _guarded(streams, trees, state, inplace):
        noisy, buffers = zip(*[step.run() for step in steps], strict=True)
    return grads if inplace else noisy if is_pair else noisy[0], replace(new_state, buffers=buffers)


def _streams(settings: dict[str, Any], key: Key, shard: object) -> list[Stream]:
    tags = _PAIRED_TAGS if settings["moments"] == 2 else ["opake.dpftrl.mf_gaussian"]
    parts = zip(("strategy", "second_moment_strategy"), tags, settings["deviations"], strict=False)
    return [
        Stream(
            Strategy(settings[f"{name}_form"], settings[name]), mechanism_key(key, tag, shard), std
        )
        for name, tag, std in parts
    ]


def _guarded(
    streams: list[Stream], trees: list[Targets], state: MfNoiseState, inplace: bool
) -> contextlib.AbstractContextManager[object]:
    key, step = streams[0].key, state.step
    if not (isinstance(key, SecretKey) and streams[0].std):
        return contextlib.nullcontext()
    check_pace(state.key, hash(key), step)
    # The checksum takes a pass of its own here. Nobody sees its words, so Philox's will do.
    checked = [
        (tree.each, Source("philox", (hash(fold_in(key, "checksum", number)),)))
        for number, tree in enumerate(trees)
    ]
    settings = [(each.strategy.form, each.strategy.numbers, each.std) for each in streams]
    return reuse.guarded(reuse.Release(key, step, settings, checked), inplace, is_fused=False)


def _layout(trees: list[Targets], shard: Any) -> str:
    lengths = [[each.working.size, *each.shape] for tree in trees for each in tree.each]
    text = repr(lengths) + ("" if shard is None else f" {int(shard)}")
    return hashlib.sha256(text.encode()).hexdigest()[:16]


publish(__name__)
