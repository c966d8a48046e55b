"""NumPy's methods as data: which distribution each one draws, and which arguments NumPy takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opake._core.distribution import Distribution
from opake._core.formula import bits_of
from opake._distributions import DISTRIBUTIONS
from opake.exceptions import ConfigurationError

# This lies ten standard deviations below the end of int64.
_LARGEST_MEAN = 2.0**63 - 10 * math.sqrt(2.0**63)


class Rule(NamedTuple):
    """What NumPy refuses in one parameter. The keyed draw's own rules apply afterwards."""

    #: An error says that the parameter must do this.
    words: str = ""
    is_broken: Callable[[Any], Any] = lambda x: False
    #: If the keyed draw takes values that break the rule, none of them lies within these bounds.
    surely_kept: tuple[float, float] | None = None
    #: Whether the keyed draw gives infinity a meaning, which the method then shares.
    draws_infinity: bool = False


class Relation(NamedTuple):
    """What NumPy refuses in several parameters together."""

    message: str
    is_broken: Callable[..., Any]
    error: type[Exception] = ConfigurationError


class Method(NamedTuple):
    name: str
    distribution: Distribution
    #: By NumPy's names, for the distribution's first parameters. Any others keep their defaults.
    rules: dict[str, Rule]
    relation: Relation | None
    #: The result where a parameter is NaN or infinite, from the parameters and the variate that
    #: the distribution's defaults would give there. None if such a parameter is an error.
    limit: Callable[..., Any] | None

    @property
    def dtype(self) -> str:
        return "float64" if "float64" in self.distribution.types else "int64"

    @property
    def has_numpys_out(self) -> bool:
        """NumPy gives these an `out` too, and its rules for that hold."""
        return self.name in ("random", "standard_normal", "standard_exponential", "standard_gamma")

    @property
    def fixed(self) -> list[Any]:
        """The values of the distribution's parameters that the method does not take."""
        return [
            float(each.default or 0) for each in self.distribution.parameters[len(self.rules) :]
        ]

    def limits(self) -> list[tuple[int, int]]:
        """For each operand, the range of bits within which the keyed draw's rules are enough."""
        ranges = [(0, 2**64 - 1)] * len(self.distribution.parameters)
        for n, rule in enumerate(self.rules.values()):
            if rule.surely_kept:
                bits = bits_of if self.distribution.operand_kinds[n] == "real" else int
                ranges[n] = bits(rule.surely_kept[0]), bits(rule.surely_kept[1])
        return ranges


ANY = Rule()
POSITIVE = Rule("be positive", lambda x: x <= 0)
NOT_NEGATIVE = Rule(
    "not be negative, not even -0.0", lambda x: np.signbit(x) & (x == x), (0, math.inf)
)
_NOT_BELOW_ZERO = Rule("not be negative", lambda x: x < 0)
UP_TO_INFINITY = POSITIVE._replace(draws_infinity=True)
FROM_ZERO_TO_INFINITY = NOT_NEGATIVE._replace(draws_infinity=True)


def _at_most(limit: float) -> Rule:
    return Rule(f"be at most {limit}", lambda x: x > limit, (0, limit))


def _method(
    name: str,
    keyed: str = "",
    /,
    relation: Relation | None = None,
    limit: Callable[..., Any] | None = None,
    **rules: Rule,
) -> Method:
    return Method(name, DISTRIBUTIONS[keyed or name], rules, relation, limit)


def _nan(*_: Any) -> float:
    return math.nan


def _moved(loc: Any, scale: Any, standard: Any) -> Any:
    return loc + scale * standard


def _scaled(scale: Any, standard: Any) -> Any:
    return scale * standard


def _exponentiated(mean: Any, sigma: Any, standard: Any) -> Any:
    return np.exp(mean + np.where(standard < 1, -sigma, sigma))


_FINITE_RANGE = Relation(
    "high - low must be finite", lambda low, high: ~np.isfinite(high - low), OverflowError
)
_COUNTS_FIT = Relation(
    "n is too large or p too small: the counts could pass the end of int64",
    lambda n, p: (p > 0) & ((1 - p) / p * (n + 10 * np.sqrt(n)) > _LARGEST_MEAN),
)
_IN_ORDER = Relation(
    "left, mode and right must be in that order, with left below right",
    lambda left, mode, right: (left > mode) | (mode > right) | (left == right),
)
_LOCATED: dict[str, Any] = {"loc": ANY, "scale": NOT_NEGATIVE, "limit": _moved}

#: The normals whose exponentials are `Generator.lognormal`. `PortableGenerator`'s is a formula.
LOGARITHMS = _method("lognormal", "normal", mean=ANY, sigma=NOT_NEGATIVE, limit=_moved)

METHODS = {
    method.name: method
    for method in (
        _method("beta", a=POSITIVE, b=POSITIVE, limit=lambda a, b, _: a / (a + b)),
        _method("binomial", n=ANY, p=ANY),
        _method("chisquare", df=POSITIVE, limit=lambda df, _: df),
        _method("dirichlet", alpha=_NOT_BELOW_ZERO, limit=lambda alpha, _: alpha / alpha.sum()),
        _method("exponential", scale=NOT_NEGATIVE, limit=_scaled),
        _method("f", dfnum=UP_TO_INFINITY, dfden=UP_TO_INFINITY, limit=_nan),
        _method("gamma", shape=NOT_NEGATIVE, scale=NOT_NEGATIVE, limit=lambda a, b, _: a * b),
        _method("geometric", p=ANY),
        _method("gumbel", **_LOCATED),
        _method("hypergeometric", ngood=_at_most(10**9 - 1), nbad=_at_most(10**9 - 1), nsample=ANY),
        _method("laplace", **_LOCATED),
        _method("logistic", **_LOCATED),
        _method("lognormal", mean=ANY, sigma=NOT_NEGATIVE, limit=_exponentiated),
        _method("logseries", p=ANY),
        _method("multinomial", n=ANY, pvals=ANY),
        _method("multivariate_hypergeometric", nsample=ANY, colors=ANY),
        _method(
            "negative_binomial",
            n=Rule(surely_kept=(0, 1e9)),
            p=Rule(surely_kept=(1e-9, 1)),
            relation=_COUNTS_FIT,
        ),
        _method(
            "noncentral_chisquare", df=POSITIVE, nonc=NOT_NEGATIVE, limit=lambda a, b, _: a + b
        ),
        _method(
            "noncentral_f",
            dfnum=POSITIVE,
            dfden=POSITIVE,
            nonc=NOT_NEGATIVE,
            limit=lambda dfnum, dfden, nonc, _: (dfnum + nonc) / dfnum * (dfden / dfden),
        ),
        _method("normal", **_LOCATED),
        _method("pareto", a=UP_TO_INFINITY, limit=_nan),
        _method("poisson", lam=_at_most(_LARGEST_MEAN)),
        _method("power", a=UP_TO_INFINITY, limit=_nan),
        _method("random", "uniform"),
        _method("rayleigh", scale=NOT_NEGATIVE, limit=_scaled),
        _method("standard_cauchy", "cauchy"),
        _method("standard_exponential", "exponential"),
        _method("standard_gamma", "gamma", shape=NOT_NEGATIVE, limit=lambda shape, _: shape),
        _method("standard_normal", "normal"),
        _method("standard_t", "student_t", df=UP_TO_INFINITY, limit=_nan),
        _method(
            "triangular",
            left=ANY,
            mode=ANY,
            right=ANY,
            relation=_IN_ORDER,
            limit=lambda left, mode, right, _: right - np.sqrt((right - mode) * (right - left)),
        ),
        _method("uniform", low=ANY, high=ANY, relation=_FINITE_RANGE),
        _method("vonmises", mu=ANY, kappa=FROM_ZERO_TO_INFINITY, limit=_nan),
        _method("wald", mean=POSITIVE, scale=UP_TO_INFINITY, limit=_nan),
        _method("weibull", a=FROM_ZERO_TO_INFINITY, limit=_nan),
        _method("zipf", a=ANY),
    )
}
