"""Counts over several classes, by halving the classes and drawing how many go to each half."""

from opake._core.control import Words, replaced_if
from opake._core.distribution import INTEGERS, Parameter, Splits, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import open_unit
from opake._distributions._rounding import small_integer
from opake._distributions._rules import require_probability
from opake._distributions.binomial import binomial_count
from opake._distributions.hypergeometric import hypergeometric_count

_NODE = Parameter("count", "", kind="integer"), Parameter("left", ""), Parameter("right", "")


@distribution(*_NODE, types=("int64",), public=False)
def binomial_split(
    element: ElementType, words: Words, count: Value, left: Value, right: Value
) -> Value:
    # The lighter side is drawn, since 1 less a tiny chance would round.
    p = left.at_most(right) / (left + right)
    # A single trial succeeds if its uniform passes 1 - p. Only a near tie needs the whole search.
    excess = open_unit(words.pair(0)) - (1 - p)
    is_settled = count.equals(1) & (abs(excess) > 2.0**-40)
    (lighter,) = replaced_if(
        ~is_settled, [choose(excess > 0, 1, 0)], lambda: [binomial_count(words, count, p)]
    )
    return choose(left <= right, lighter, count - lighter)


@distribution(
    Parameter("n", "The number of trials, from 0 to ``2**63 - 1``.", kind="integer"),
    Parameter(
        "pvals",
        "Each class's chance, along the last axis. Unless they sum to 1 within the rounding of\n"
        "    their type, the last class gets whatever the others leave.",
        kind="vector",
    ),
    types=INTEGERS,
    pinned=pinned(
        {"n": 100, "pvals": [0.1, 0.2, 0.3, 0.15, 0.25]},
        {"n": 2, "pvals": [0.5, 0.0, 0.25, 0.0, 0.0]},
        {"n": 10**18, "pvals": [1e-17, 0.6, 0.4, 0.0, 1e-16]},
        {"n": 0, "pvals": [0.2, 0.2, 0.2, 0.2, 0.2]},
        int64="a04ea675cb64604c",
        int8="11bcc97493bf791c",
    ),
)
def multinomial(element: ElementType, words: Words, n: Value, pvals: Value) -> Splits:
    """Draw how many of `n` independent trials fall in each class.

    The classes are a last axis of the result, which `shape` and `region` leave out. A count that
    the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> multinomial(key(0), 100_000, n=8, pvals=[0.25, 0.75]).mean(axis=0).round(1).tolist()
    [2.0, 6.0]
    """
    require(n >= 0, "n must lie in [0, 2**63)")
    require_probability(pvals=pvals)
    return Splits(binomial_split, excess="sum(pvals[..., :-1]) must be at most 1")


@distribution(*_NODE, types=("int64",), public=False)
def hypergeometric_split(
    element: ElementType, words: Words, count: Value, left: Value, right: Value
) -> Value:
    return hypergeometric_count(words, small_integer(left), small_integer(right), count)


@distribution(
    Parameter("nsample", "", kind="integer"),
    Parameter("colors", "", kind="vector"),
    types=("int64",),
    public=False,
)
def multivariate_hypergeometric(
    element: ElementType, words: Words, nsample: Value, colors: Value
) -> Splits:
    """Only `Generator` offers this draw, and it checks that the sample fits the urn."""
    return Splits(hypergeometric_split)
