"""Checks multipliers and bounds, and works out standard deviations. Call these in `IeeeMode`."""

import math

from opake._planning.operands import real_number
from opake._privacy.leaves import Leaf, check_same_tree, numbered_leaves
from opake.exceptions import ConfigurationError


def not_negative(value: object, name: str) -> float:
    number = real_number(value, name)
    if not 0 <= number < math.inf:
        raise ConfigurationError(f"{name} must be finite and not negative, not {number}")
    return abs(number)  # of -0.0


def positive(value: object, name: str) -> float:
    number = real_number(value, name)
    if not 0 < number < math.inf:
        raise ConfigurationError(f"{name} must be finite and positive, not {number}")
    return number


def deviation(multiplier: float, sensitivity: float, name: str = "max_norm") -> float:
    std = multiplier * sensitivity if multiplier else 0.0
    if multiplier and not 0 < std < math.inf:
        raise ConfigurationError(f"noise_multiplier * {name} rounds to {std} in float64")
    return std


def paired_deviations(multiplier: float, first: float, second: float) -> tuple[float, float]:
    """For two releases with these sensitivities, which then cost what one Gaussian does."""
    deviations = [
        deviation(multiplier, math.sqrt(each * (first + second))) for each in (first, second)
    ]
    return deviations[0], deviations[1]


def joint_bound(max_norm: object, leaves: list[Leaf]) -> float:
    """The L2 norm of a gradient, given one bound for it all or a tree with one for each leaf."""
    bounds, structure = numbered_leaves(max_norm, "max_norm")
    if structure.is_leaf():
        return positive(max_norm, "max_norm")
    check_same_tree(leaves, bounds, ("grads", "max_norm"))
    total = 0.0
    for bound in bounds:
        norm = positive(bound.value, bound.name)
        total += norm * norm
    return math.sqrt(total) if bounds else 1.0
