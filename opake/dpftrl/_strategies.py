"""Lower-triangular Toeplitz strategies, as power series (docs/spec/noise.md).

The noise depends on these numbers, so every step is one rounded operation or an exact sum.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._core.checks import Integer, integer_between, one_of, positive_count
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._planning.operands import real_number, real_operand
from opake.exceptions import ConfigurationError

_MOST_STEPS = 2**26
_MOST_BANDS = 2**14

# Allows for rounding in a series that has all but died away.
_SLACK = 1e-14


@dataclass(frozen=True)
class Strategy:
    """A matrix ``C`` whose inverse correlates the noise. The six ``*_strategy`` functions make one.

    Attributes
    ----------
    form : {"inverse", "banded", "blt"}
        How `numbers` describes the matrix.
    numbers : tuple of floats
        The bands of ``Cinv``; or those of ``C``; or the decays and then the scales.
    """

    form: str
    numbers: tuple[float, ...]

    def __post_init__(self) -> None:
        one_of(self.form, "form", "inverse", "banded", "blt")
        numbers = _finite_numbers(self.numbers, "numbers")
        if len(numbers) % 2 if self.form == "blt" else not numbers[0] > 0:
            raise ConfigurationError("numbers must start above 0, or be pairs of decays and scales")
        object.__setattr__(self, "numbers", numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Strategy, (self.form, self.numbers)

    def coefficients(self, n_steps: Integer) -> NDArray[np.float64]:
        """The first column of ``C``.

        Parameters
        ----------
        n_steps : int
            Its length, at most 2**26.

        Examples
        --------
        >>> bsr_strategy(3).coefficients(4).tolist()
        [1.0, 0.5, 0.375, 0.0]
        """
        count = integer_between(n_steps, "n_steps", 1, _MOST_STEPS)
        column = np.zeros(count)
        with IeeeMode(), np.errstate(all="ignore"):
            if self.form == "blt":
                column[0] = 1
                for decay, scale in self._decays_and_scales():
                    column[1:] += np.cumprod(np.r_[scale, np.full(count, decay)])[: count - 1]
            else:
                terms = self.numbers if self.form == "banded" else _reciprocal(self.numbers, count)
                column[: len(terms)] = terms[:count]
        return column

    def sensitivity(
        self, n_steps: Integer, min_sep: Integer = 1, max_participations: Integer | None = None
    ) -> float:
        """How far one example can move ``C @ gradients``, in units of `max_norm`.

        The accountant divides the noise multiplier by this. Where an example's columns overlap,
        the formula needs coefficients that neither rise nor go below 0, and refuses others.

        Parameters
        ----------
        n_steps : int
            How many steps the run has.
        min_sep : int, default 1
            The least distance between an example's steps. 1 allows consecutive ones.
        max_participations : int, optional
            By default, as many as fit.

        Examples
        --------
        >>> identity_strategy().sensitivity(100, min_sep=25)
        2.0
        """
        column = self.coefficients(n_steps)
        gap = min(positive_count(min_sep, "min_sep"), len(column))
        rows = -(-len(column) // gap)
        most = (
            rows
            if max_participations is None
            else positive_count(max_participations, "max_participations")
        )
        with IeeeMode(), np.errstate(all="ignore"):
            slack = _SLACK * column[0]
            is_falling = column.min() >= -slack and np.diff(column).max(initial=0) <= slack
            if most > 1 and column[gap:].any() and not is_falling:
                raise ConfigurationError(
                    "this strategy's sensitivity is not known: its coefficients rise or go below "
                    "0, and min_sep lets one example's columns overlap"
                )
            # The worst example takes part as early and as often as it may.
            sums = np.pad(column, (0, rows * gap - len(column))).reshape(rows, gap).cumsum(axis=0)
            sums[most:] -= sums[: max(rows - most, 0)].copy()
            worst = column if most == 1 else sums.ravel()[: len(column)]
            norm = math.sqrt(np.cumsum(worst * worst)[-1])
        if not norm < math.inf:
            raise ConfigurationError("this strategy's sensitivity overflows within n_steps")
        return norm

    def _decays_and_scales(self) -> list[tuple[float, float]]:
        middle = len(self.numbers) // 2
        return list(zip(self.numbers[:middle], self.numbers[middle:], strict=True))


def identity_strategy() -> Strategy:
    """``C = 1``: independent noise, as in DP-SGD.

    Examples
    --------
    >>> identity_strategy().coefficients(4).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    return Strategy("inverse", (1.0,))


def lambda_cgd_strategy(lambda_: float) -> Strategy:
    """``Cinv = 1 - lambda_ * x``: each step takes back part of the last (arXiv 2601.22334).

    Parameters
    ----------
    lambda_ : float
        From 0 to 1.

    Examples
    --------
    >>> lambda_cgd_strategy(0.5).coefficients(4).tolist()
    [1.0, 0.5, 0.25, 0.125]
    """
    return Strategy("inverse", (1.0, -_share(lambda_, "lambda_")))


def bisr_strategy(bandwidth: Integer, momentum: float = 0) -> Strategy:
    """``Cinv`` is the first terms of ``sqrt((1 - x) * (1 - momentum * x))`` (arXiv 2505.12128).

    It needs no buffers, and draws `bandwidth` normals for each element of each step.

    Parameters
    ----------
    bandwidth : int
        How many terms, at most 2**14.
    momentum : float, default 0
        The optimiser's, from 0 to 1.

    Examples
    --------
    >>> bisr_strategy(2).coefficients(4).tolist()
    [1.0, 0.5, 0.25, 0.125]
    """
    return Strategy("inverse", _product_power(1.0, _share(momentum, "momentum"), 0.5, bandwidth))


def bsr_strategy(bandwidth: Integer, alpha: float = 1, beta: float = 0) -> Strategy:
    """``C`` is the first terms of ``((1 - alpha * x) * (1 - beta * x))**-0.5`` (arXiv 2405.13763).

    Parameters
    ----------
    bandwidth : int
        How many terms, at most 2**14. The state has one fewer buffers, each as large as the model.
    alpha, beta : float, default 1 and 0
        What weight decay leaves of the weights, and the momentum. Each is from 0 to 1.

    Examples
    --------
    >>> bsr_strategy(3).coefficients(4).tolist()
    [1.0, 0.5, 0.375, 0.0]
    """
    rates = _share(alpha, "alpha"), _share(beta, "beta")
    return Strategy("banded", _product_power(*rates, -0.5, bandwidth))


def band_mf_strategy(coefficients: Any) -> Strategy:
    """Any banded ``C``, such as one that jax_privacy has optimised (arXiv 2306.08153).

    Parameters
    ----------
    coefficients : array with one axis
        The bands, from the diagonal down. The first is positive. The state has one fewer buffers.

    Examples
    --------
    >>> band_mf_strategy([1, 0.5]).coefficients(4).tolist()
    [1.0, 0.5, 0.0, 0.0]
    """
    numbers = _finite_numbers(coefficients, "coefficients")
    if not numbers[0] > 0:
        raise ConfigurationError(f"coefficients must start above 0, not at {numbers[0]}")
    return Strategy("banded", numbers)


def blt_strategy(decays: Any, scales: Any) -> Strategy:
    """``C[0] = 1`` and ``C[i] = sum(scales * decays**(i - 1))`` (arXiv 2404.16706).

    Parameters
    ----------
    decays : array with one axis
        Each from 0 to 1. The state has a buffer for each.
    scales : array of the same length
        Each buffer's weight.

    Examples
    --------
    >>> blt_strategy(decays=[0.5], scales=[0.25]).coefficients(4).tolist()
    [1.0, 0.25, 0.125, 0.0625]
    """
    rates, weights = _finite_numbers(decays, "decays"), _finite_numbers(scales, "scales")
    if len(rates) != len(weights):
        raise ConfigurationError(
            f"scales must have {len(rates)} entries, like decays, not {len(weights)}"
        )
    return Strategy("blt", (*[_share(rate, "each of decays") for rate in rates], *weights))


def _share(value: object, name: str) -> float:
    number = real_number(value, name)
    if not 0 <= number <= 1:
        raise ConfigurationError(f"{name} must lie in [0, 1], not {number}")
    return number


def _finite_numbers(value: object, name: str) -> tuple[float, ...]:
    operand = real_operand(value, name)
    if (
        not isinstance(operand, View)
        or len(operand.shape) != 1
        or not 0 < operand.shape[0] <= _MOST_BANDS
    ):
        raise ConfigurationError(f"{name} must have one axis, with 1 to 2**14 entries")
    with IeeeMode():
        numbers = to_host(operand.owner, name).astype(np.float64)
    if not np.isfinite(numbers).all():
        raise ConfigurationError(f"{name} must be finite")
    return tuple(numbers.tolist())


def _product_power(a: float, b: float, power: float, bandwidth: Integer) -> tuple[float, ...]:
    """The first terms of ``((1 - a x) (1 - b x))**power``."""
    count = integer_between(bandwidth, "bandwidth", 1, _MOST_BANDS)
    first, second = [1.0], [1.0]
    with IeeeMode():
        for n in range(1, count):
            ratio = (n - 1 - power) / n
            first.append(first[-1] * ratio * a)
            second += [term] if (term := second[-1] * ratio * b) and len(second) == n else []
        return tuple([math.fsum(map(operator.mul, second, first[n::-1])) for n in range(count)])


def _reciprocal(series: Sequence[float], count: int) -> list[float]:
    """The first terms of ``1 / series``. It stops once they die away or overflow."""
    terms, later = [1 / series[0]], series[1:]
    while later and len(terms) < count:
        recent = terms[: -len(series) : -1]
        if not 2.0**-200 * terms[0] < max(map(abs, recent)) < 2.0**500:
            break
        terms.append(-math.fsum(map(operator.mul, later, recent)) / series[0])
    return terms + [math.inf] * (abs(terms[-1]) >= 2.0**500)
