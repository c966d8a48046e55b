"""Laplace, logistic, Gumbel and Cauchy variates: a standard one by inversion, scaled and moved."""

from opake._core.coefficients import from_hex
from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, note_spread
from opake._distributions._elementary import polynomial, unguarded_log
from opake._distributions._rounding import SIGN
from opake._distributions._rules import require_finite, require_not_negative
from opake._distributions._two_sided import Uniform, log_uniform, standard_gumbel

_PARAMETERS = (
    Parameter("loc", "The mode, which is finite.", default=0),
    Parameter("scale", "Finite and not negative.", default=1),
)
_EXAMPLES = {"loc": 0.3, "scale": 1.7}, {"loc": -2.0, "scale": 0.0}

_TANGENT = from_hex("""
    0x1.45f306dc9c883p-1 0x1.45f306dc9c7bbp-1 -0x1.79ede5d60196ap-3 0x1.5404d3d3731b5p-4
    -0x1.4a4434e3978a9p-5 0x1.4755a898a607fp-6 -0x1.465c99ad493c5p-7 0x1.4574ee97c194bp-8
    -0x1.3f9734452b83cp-9 0x1.1d28b6c053449p-10 -0x1.52364fac23e39p-12
""")


def _placed(standard: Value, loc: Value, scale: Value) -> Value:
    require_finite(loc=loc)
    require_not_negative(scale=scale)
    note_spread(loc, scale)
    return loc + scale * standard


@distribution(
    *_PARAMETERS,
    types=FLOATS,
    locations=("loc",),
    pinned=pinned(*_EXAMPLES, float32="f3881467556216f1", float64="bf445a4f7378b84d"),
)
def laplace(element: ElementType, words: Words, loc: Value, scale: Value) -> Value:
    """Draw Laplace variates, whose density is proportional to ``exp(-abs(x - loc) / scale)``.

    Examples
    --------
    >>> round(float(abs(laplace(key(0), 100_000, scale=2)).mean()), 1)
    2.0
    """
    pair = words.pair()
    return _placed((log_uniform(pair << 1).as_bits() ^ pair & SIGN).as_real(), loc, scale)


@distribution(
    *_PARAMETERS,
    types=FLOATS,
    locations=("loc",),
    pinned=pinned(*_EXAMPLES, float32="eca1846c27bf5720", float64="38649d96ee30426b"),
)
def logistic(element: ElementType, words: Words, loc: Value, scale: Value) -> Value:
    """Draw logistic variates, which are below `x` with chance ``1 / (1 + exp((loc - x) / scale))``.

    Examples
    --------
    >>> round(float(logistic(key(0), 100_000, loc=3).mean()), 1)
    3.0
    """
    u = Uniform.of(words.pair())
    return _placed(unguarded_log(u.value / u.complement), loc, scale)


@distribution(
    *_PARAMETERS,
    types=FLOATS,
    locations=("loc",),
    pinned=pinned(*_EXAMPLES, float32="08e7c2a3b83c28d7", float64="07aa9d406035a43c"),
)
def gumbel(element: ElementType, words: Words, loc: Value, scale: Value) -> Value:
    """Draw Gumbel variates, which are below `x` with chance ``exp(-exp((loc - x) / scale))``.

    Examples
    --------
    >>> round(float(gumbel(key(0), 100_000).mean()), 1)
    0.6
    """
    return _placed(standard_gumbel(words.pair()), loc, scale)


@distribution(
    *_PARAMETERS,
    types=FLOATS,
    locations=("loc",),
    pinned=pinned(*_EXAMPLES, float32="1cfaceaf6534ad22", float64="ba7c16bed6dd0189"),
)
def cauchy(element: ElementType, words: Words, loc: Value, scale: Value) -> Value:
    """Draw Cauchy variates, half of which lie within `scale` of `loc`.

    The tails reach ``1.2e19 * scale``. About one standard variate in 100,000 overflows float16.

    Examples
    --------
    >>> round(float((abs(cauchy(key(0), 100_000, scale=2)) < 2).mean()), 1)
    0.5
    """
    u = Uniform.of(words.pair())
    t = u.value * u.complement
    return _placed(u.minus(0.5) * polynomial(_TANGENT, t) / t, loc, scale)
