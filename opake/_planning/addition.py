"""Plans and runs the fused addition of noise."""

from typing import Any, NamedTuple

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import check_broadcast
from opake._core.keys import source_of
from opake._core.request import Request
from opake._core.views import View, row_major
from opake._distributions.normal import add_normal
from opake._planning.operands import array_operand, real_operand
from opake._planning.plan import Plan, check_rules, run
from opake._planning.selection import offsets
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
    source, streams = source_of(key), offsets(offset)
    addend = (_arrays.writable if inplace else _arrays.readable)(values, names[0])
    if addend.type.name not in add_normal.types:
        raise InputTypeError(f"{names[0]} must hold floats, not {addend.type.name}")
    deviation = real_operand(std, names[1])
    if isinstance(deviation, View):
        check_broadcast(names[1], deviation.shape, addend.shape)
    request = Request(add_normal, source, 0, (addend, deviation))
    if isinstance(streams, int):
        request.offset = streams
    else:
        rows, row = addend.shape[: streams.ndim], addend.shape[streams.ndim :]
        if streams.shape != rows:
            raise ConfigurationError(
                f"offset must have one entry for each leading row of {names[0]}, "
                f"but shape {addend.shape} does not start with {streams.shape}"
            )
        request.offset = array_operand(streams[(..., *[None] * len(row))])
        request.steps = (0,) * len(rows) + row_major(row)
    check_rules(add_normal, addend.type, request.operands, {"std": names[1]})
    dispatch.backend(addend)
    return Addition(Plan(request, addend.shape, addend.type), addend, inplace)
