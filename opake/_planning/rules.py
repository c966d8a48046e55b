"""Checks a distribution's rules, and says which value broke one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import is_captured, stored_on_host, to_host
from opake._backends import dispatch
from opake._backends.cpu import scans
from opake._core.checks import item_name
from opake._core.distribution import COARSE_FLAG, EXCESS_FLAG, LIMIT_FLAG, RULE_FLAGS, Distribution
from opake._core.dtypes import ElementType, item_type
from opake._core.request import Operand, is_on_gpu, only, varying_shape
from opake._core.views import View, stored_shape
from opake._planning.operands import array_operand, on_host
from opake.exceptions import ConfigurationError


def check_rules(
    distribution: Distribution,
    element: ElementType,
    operands: Sequence[Operand],
    names: Mapping[str, str] | None = None,
    limits: Sequence[tuple[int, int]] | None = None,
) -> int:
    """Raise for a broken rule, or else return the other flags that the operands give.

    `names` has the parameters that the caller knows by other names. Operands on a GPU are also
    held to `limits`, a range of bits for each. During a capture they are not checked at all.
    """
    record: Any = distribution.record(element)
    operands = (0.0, *operands[1:]) if distribution.adds else operands
    resident: list[Any] = list(filter(is_on_gpu, operands))
    if resident:
        if not record.rules or any(is_captured(each.device, each.stream) for each in resident):
            return 0
        flags = dispatch.gpu_flags(distribution, element, operands, limits)
        if flags & LIMIT_FLAG:
            raise ConfigurationError("a parameter lies outside its limits")
        if not flags & RULE_FLAGS:
            return flags
        operands = list(map(on_host, operands))  # The host finds which value it was.
    flags, names = scans.flags(distribution, element, operands), names or {}
    if broken := flags & RULE_FLAGS:
        earliest = broken & -broken
        holds, message = record.rules[earliest.bit_length() - 1]
        culprits = _culprits(distribution, element, operands, holds.depends, earliest, names)
        if "nan" in culprits.values():  # Its type has nothing to do with it.
            message = message.removesuffix(f" in {element.name}")
        words = " ".join([names.get(word, word) for word in message.split(" ")])
        raise ConfigurationError(f"{words}, but {_listed(culprits)}")
    if flags & EXCESS_FLAG:
        raise ConfigurationError(
            f"{record.result.excess}, but {_excess(distribution, operands, element)}"
        )
    return flags


def check_precision(
    distribution: Distribution,
    element: ElementType,
    values: Sequence[Any],
    operands: Sequence[Operand],
) -> None:
    """Refuse a default type whose steps would swallow the spread around a precise location."""
    named = zip(distribution.parameters, values, strict=True)
    if any(each.name in distribution.locations and _is_precise(value) for each, value in named):
        depends = distribution.record(element).coarse_operands
        culprits = _culprits(
            distribution, element, [*map(on_host, operands)], depends, COARSE_FLAG, {}
        )
        raise ConfigurationError(
            f"{_listed(culprits)}, so float32 has only a few values within the spread. Pass "
            'dtype="float64", or dtype="float32" if that is enough'
        )


def _is_precise(value: Any) -> bool:
    element = (
        value.type
        if isinstance(value, View)
        else item_type(stored_on_host(value, "a location").dtype)
    )
    return element is None or element.kind != "f" or element.size > 4


def _listed(culprits: Mapping[str, str]) -> str:
    return " and ".join(f"{name} is {value}" for name, value in culprits.items())


def _culprits(
    distribution: Distribution,
    element: ElementType,
    operands: Sequence[Operand],
    depends: frozenset[int],
    flag: int,
    names: Mapping[str, str],
) -> dict[str, str]:
    """The values of the operands in `depends`, at the first element that gives `flag`."""
    operands = only(operands, depends)
    shape = varying_shape(operands)
    arrays = {n: _spread(x, shape) for n, x in enumerate(operands) if isinstance(x, View)}

    def is_flagged(part: tuple[slice, ...]) -> bool:
        own = [array_operand(arrays[n][part]) if n in arrays else x for n, x in enumerate(operands)]
        return bool(scans.element_flags(distribution, element, own) & flag)

    index, culprits = _first(shape, is_flagged), {}
    for n in sorted(depends):
        parameter, operand = distribution.parameter_of(n), operands[n]
        name = names.get(parameter.name, parameter.name)
        if isinstance(operand, View):
            own = zip(index[len(index) - len(operand.shape) :], operand.shape, strict=True)
            name = item_name(name, [place % length for place, length in own])
            place: Any = (*index, ...)
            value = to_host(arrays[n][place], name).item()
        elif distribution.operand_kinds[n] == "integer":
            value = (operand + 2**63) % 2**64 - 2**63
        else:
            value = operand
        if name not in culprits:
            culprits[name] = str(value)
        elif not isinstance(operand, View) and value >= 2**63:  # A bound's low bits have wrapped.
            culprits[name] = (
                str(int(culprits[name]) % 2**64 or 2**64) if value <= 2**64 else "too large"
            )
        elif value < -(2**63):
            culprits[name] = "too small"
    return culprits


def _excess(distribution: Distribution, operands: Sequence[Operand], element: ElementType) -> str:
    vector = operands[-1]
    assert isinstance(vector, View)
    rows = stored_shape(vector)[:-1]

    def is_flagged(part: tuple[slice, ...]) -> bool:
        own = [*only(operands[:-1], ()), array_operand(vector.owner[part])]
        return bool(scans.flags(distribution, element, own) & EXCESS_FLAG)

    index = _first(rows, is_flagged)
    total = to_host(vector.owner[index], "pvals")[:-1].sum(dtype=float)
    return f"in {item_name(distribution.parameters[-1].name, index)} it is {total}"


def _spread(operand: View, shape: tuple[int, ...]) -> NDArray[Any]:
    """An operand's stored items over a shape. NumPy's own broadcasting stops at 32 axes."""
    stored = operand.owner[tuple(map(slice, stored_shape(operand)))]
    own = [0 if n == 1 else stride for n, stride in zip(stored.shape, stored.strides, strict=True)]
    return np.lib.stride_tricks.as_strided(stored, shape, [0] * (len(shape) - len(own)) + own)


def _first(
    shape: tuple[int, ...], is_flagged: Callable[[tuple[slice, ...]], bool]
) -> tuple[int, ...]:
    """The first index that is flagged, found by halving each axis in turn."""
    found: list[int] = []
    for length in shape:
        start, end = 0, length
        while end - start > 1:
            middle = (start + end) // 2
            part = *[slice(place, place + 1) for place in found], slice(start, middle)
            start, end = (start, middle) if is_flagged(part) else (middle, end)
        found.append(start)
    return tuple(found)
