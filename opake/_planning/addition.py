"""Plans and runs the fused addition of noise, and other changes to an array."""

from typing import Any, NamedTuple

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import check_broadcast
from opake._core.distribution import Distribution
from opake._core.keys import source_of
from opake._core.request import Operand, Request
from opake._core.views import View, row_major
from opake._distributions.normal import add_normal
from opake._planning.operands import real_operand
from opake._planning.plan import Plan, check_rules, run
from opake._planning.selection import offsets, per_row
from opake.exceptions import ConfigurationError, InputTypeError


class Addition(NamedTuple):
    plan: Plan
    addend: View
    inplace: bool

    def run(self) -> Any:
        return run(self.plan, self.addend if self.inplace else _arrays.allocate_like(self.addend))


def plan_addition(
    key: object,
    values: object,
    std: object,
    offset: object,
    inplace: bool,
    names: tuple[str, str] = ("values", "std"),
) -> Addition:
    """The arguments of `opake.random.add_normal`, and what errors call `values` and `std`."""
    addend = (_arrays.writable if inplace else _arrays.readable)(values, names[0])
    deviation = real_operand(std, names[1])
    if isinstance(deviation, View):
        check_broadcast(names[1], deviation.shape, addend.shape)
    planned = plan_change(add_normal, key, addend, deviation, offset, names)
    return Addition(planned, addend, inplace)


def plan_change(
    change: Distribution,
    key: object,
    addend: View,
    operand: Operand,
    offset: object,
    names: tuple[str, str],
) -> Plan:
    """For any distribution that reads an array and one more operand. `offset` is as for `plan`."""
    request = Request(change, source_of(key), 0, (addend, operand))
    streams = offset if isinstance(offset, View) else offsets(offset)
    if addend.type.name not in change.types:
        raise InputTypeError(f"{names[0]} must hold floats, not {addend.type.name}")
    if isinstance(streams, int):
        request.offset = streams
    else:
        check_rows(streams.shape, addend.shape, names[0])
        row = addend.shape[len(streams.shape) :]
        request.offset = per_row(streams, len(row))
        request.steps = (0,) * len(streams.shape) + row_major(row)
    check_rules(change, addend.type, request.operands, {change.parameters[1].name: names[1]})
    dispatch.backend(addend)
    return Plan(request, addend.shape, addend.type)


def check_rows(rows: tuple[int, ...], shape: tuple[int, ...], name: str) -> None:
    if shape[: len(rows)] != rows:
        raise ConfigurationError(
            f"offset must have one entry for each leading row of {name}, "
            f"but shape {shape} does not start with {rows}"
        )
