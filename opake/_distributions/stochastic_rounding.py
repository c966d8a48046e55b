"""Rounding up or down at random, so that the mean is kept (docs/spec/torch.md)."""

from opake._core.control import Words
from opake._core.distribution import Parameter, Transformed, distribution
from opake._core.dtypes import ElementType
from opake._core.formula import Value, constant, require
from opake._core.transforms import TRANSFORMS


@distribution(
    Parameter("values", "What is rounded. The results stay in float32."),
    Parameter("dropped", "The bits that float16 or bfloat16 lacks.", kind="integer"),
    types=("float32",),
    public=False,
    adds=True,
)
def stochastic_round(
    element: ElementType, words: Words, values: Value, dropped: Value
) -> Transformed:
    require(dropped.equals(13) | dropped.equals(16), "dropped must be 13 or 16")
    return Transformed(TRANSFORMS["rounding", 32], [constant(0), dropped])
