"""Plans the fused addition of noise, and other changes to an array."""

from opake._backends import dispatch
from opake._core.distribution import Distribution
from opake._core.keys import source_of
from opake._core.request import Operand, Request
from opake._core.views import View, row_major
from opake._planning.plan import Plan, keep_together
from opake._planning.rules import check_rules
from opake._planning.selection import offsets, per_row
from opake.exceptions import ConfigurationError, InputTypeError


def plan_change(
    change: Distribution,
    key: object,
    addend: View,
    operand: Operand,
    offset: object,
    name: str,
) -> Plan:
    """Plan a draw that changes an array under one more operand, such as dropout."""
    request = Request(change, source_of(key), 0, (addend, operand))
    streams = offsets(offset)
    if addend.type.name not in change.types:
        raise InputTypeError(f"{name} must hold floats, not {addend.type.name}")
    if isinstance(streams, int):
        request.offset = streams
    else:
        check_rows(streams.shape, addend.shape, name)
        row = addend.shape[len(streams.shape) :]
        request.offset = per_row(streams, len(row))
        request.steps = (0,) * len(streams.shape) + row_major(row)
    keep_together(request)
    check_rules(change, addend.type, request.operands)
    dispatch.backend(addend)
    return Plan(request, addend.shape, addend.type)


def check_rows(rows: tuple[int, ...], shape: tuple[int, ...], name: str) -> None:
    if shape[: len(rows)] != rows:
        raise ConfigurationError(
            f"offset must have one entry for each leading row of {name}, "
            f"but shape {shape} does not start with {rows}"
        )
