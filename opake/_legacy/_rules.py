"""Where NumPy's legacy methods take or refuse other arguments than its Generator's do."""

import warnings
from typing import Any

import numpy as np

from opake.exceptions import ConfigurationError, InputTypeError
from opake.generator import Generator, _methods
from opake.generator._arguments import as_floats, as_numpy, unreadable
from opake.generator._methods import ANY, LOGARITHMS, Rule

_LONG = np.dtype("long")
_AT_LEAST_ONE = Rule("be at least 1", lambda x: x < 1, (1, 2**63 - 1))
_ABOVE_ZERO = Rule("be positive", lambda x: ~(x > 0), (5e-324, np.inf))


def _changed(name: str, **rules: Rule) -> dict[str, _methods.Method]:
    return {name: _methods.METHODS[name]._replace(rules=rules, relation=None)}


METHODS = (
    _methods.METHODS
    | {"lognormal": LOGARITHMS, "random_sample": _methods.METHODS["random"]}
    | _changed("dirichlet", alpha=_ABOVE_ZERO)
    | _changed("hypergeometric", ngood=ANY, nbad=ANY, nsample=_AT_LEAST_ONE)
    | _changed("negative_binomial", n=ANY, p=ANY)
)


def has_reversed_bounds(low: Any, high: Any) -> bool:
    return bool(np.any(as_floats(low, "low") > as_floats(high, "high")))


def between_any_bounds(generator: Generator, low: Any, high: Any, size: Any) -> Any:
    """Rounding is symmetric, so a falling interval's values are a rising one's, negated."""
    low, high = as_floats(low, "low"), as_floats(high, "high")
    sign = np.where(low > high, -1.0, 1.0)
    drawn = generator.uniform(sign * low, sign * high, size)
    return np.multiply(drawn, sign, drawn) if isinstance(drawn, np.ndarray) else -drawn


def one_count(n: Any, pvals: Any) -> int:
    """`multinomial` does not broadcast."""
    try:
        if isinstance(n, str | bytes):
            raise TypeError("it must be a number")
        count = int(as_numpy(n, "n"))
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable("n", error) from None
    is_flat = type(pvals) is list and pvals and type(pvals[0]) is float
    axes = 1 if is_flat else np.ndim(as_numpy(pvals, "pvals"))
    if axes != 1:
        raise (ConfigurationError if axes else InputTypeError)("pvals must have one axis")
    return count


def in_native_order(dtype: Any) -> Any:
    if np.dtype(dtype).isnative:
        return dtype
    warnings.warn("dtype's non-native byteorder is not supported", DeprecationWarning, stacklevel=2)
    return np.dtype(dtype).newbyteorder()


def choice(generator: Generator, a: Any, size: Any, replace: Any, p: Any) -> Any:
    items = a if type(a) is int else np.asarray(as_numpy(a, "a"))
    axes = getattr(items, "ndim", 0)
    if axes > 1:
        raise ConfigurationError(f"a must have one axis, not shape {np.shape(items)}")
    drawn = generator.choice(items, size, replace, p)
    return drawn if axes or size is None else drawn.astype(_LONG, copy=False)


def permutation(generator: Generator, x: Any) -> Any:
    drawn = generator.permutation(x)
    is_number = isinstance(x, int | np.integer)
    return drawn.astype(np.result_type(x, _LONG), copy=False) if is_number else drawn
