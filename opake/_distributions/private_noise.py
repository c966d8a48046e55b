"""The steps of noise under a secret key (docs/spec/grid.md). `_privacy` checks their operands."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, Transformed, distribution
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, constant
from opake._core.transforms import TRANSFORMS
from opake._distributions._rounding import with_sign_of

_VALUES = Parameter("values", "What the noise is added to.")
_STD = Parameter("std", "The standard deviation. It is one number.")


@distribution(_VALUES, _STD, types=FLOATS, public=False, adds=True)
def add_on_grid(element: ElementType, words: Words, values: Value, std: Value) -> Transformed:
    """Add deep normals, round to the grid of `std`, and add a checksum of `values` to the tally."""
    return Transformed(TRANSFORMS["grid", 8 * element.working_size], [constant(0), std.as_bits()])


@distribution(_VALUES, _STD, types=("float64",), public=False, adds=True)
def add_deep_normal(element: ElementType, words: Words, values: Value, std: Value) -> Transformed:
    return Transformed(TRANSFORMS["deep", 64], [constant(0), std.as_bits()])


@distribution(_VALUES, types=FLOATS, public=False, adds=True)
def tallied_copy(element: ElementType, words: Words, values: Value) -> Transformed:
    """Copy `values`, and add the checksum that `add_on_grid` would to the tally."""
    return Transformed(TRANSFORMS["tally", 8 * element.working_size], [constant(0), constant(0)])


@distribution(
    _VALUES,
    Parameter("noise", "An array of float64."),
    Parameter("grid", "A power of two."),
    types=FLOATS,
    public=False,
)
def sum_on_grid(
    element: ElementType, words: Words, values: Value, noise: Value, grid: Value
) -> Value:
    inverse = 1 / grid

    def on_grid(x: Value) -> tuple[Value, Value]:
        steps = abs(x) * inverse
        is_small = steps < 2.0**52
        return is_small, choose(is_small, with_sign_of(x, ((steps + 2.0**52) - 2.0**52) * grid), x)

    is_small, whole = on_grid(values)
    return (whole + on_grid(choose(is_small, values - whole, 0.0) + noise)[1]) + 0.0
