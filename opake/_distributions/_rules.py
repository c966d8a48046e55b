"""The usual rules for parameters. Each keyword is the name that an error will give."""

import math

from opake._core.dtypes import ElementType
from opake._core.formula import Value, require
from opake._distributions._rounding import rounded


def require_finite(**parameters: Value) -> None:
    for name, value in parameters.items():
        require(abs(value) < math.inf, f"{name} must be finite")


def require_not_negative(**parameters: Value) -> None:
    for name, value in parameters.items():
        require((value >= 0) & (value < math.inf), f"{name} must be finite and not negative")


def require_positive(**parameters: Value) -> None:
    for name, value in parameters.items():
        require((value > 0) & (value < math.inf), f"{name} must be finite and positive")


def require_probability(**parameters: Value) -> None:
    for name, value in parameters.items():
        require((value >= 0) & (value <= 1), f"{name} must lie in [0, 1]")


def fitted(value: Value, name: str, element: ElementType) -> Value:
    """The value rounded to a type, in which it must be finite."""
    nearest = rounded(value, element)
    require(abs(nearest) < math.inf, f"{name} must be finite in {element.name}")
    return nearest


def fitted_scale(value: Value, name: str, element: ElementType) -> Value:
    require(~(value < 0), f"{name} must not be negative")
    return fitted(value, name, element)
