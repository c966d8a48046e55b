"""The functions of one element: inlined in jitted code, and a keyed draw in uncompiled Python."""

from collections.abc import Callable, Sequence
from typing import Any

from opake._backends.llvm.flow import when
from opake._backends.llvm.registers import Register
from opake._backends.llvm.scalars import Call, philox_origin
from opake._core.checks import MAX_ELEMENTS, integer_between, unsigned64, wrong_type
from opake._core.keys import RngKey
from opake._core.scalar_functions import ScalarFunction
from opake._distributions import PUBLIC
from opake._planning.plan import plan, run
from opake.numba._hooks import compile_as, numba

Refuse = Callable[[Register, str], None]

_EXAMPLE = """\
>>> from opake.random import key, {draw}
>>> row = {draw}(key(42), 3{arguments}, dtype="{type}", offset=7)
>>> bool({draw}_{type}(42, 7, 2{arguments}) == row[2])
True"""


def as_key(seed: RngKey | int) -> RngKey:
    return seed if isinstance(seed, RngKey) else RngKey(seed)


def philox_block(seed: RngKey | int, offset: int, index: int) -> tuple[Any, ...]:
    """A tuple of four uint32: elements ``4 * index`` onwards of ``bits(key, offset=offset)``.

    Parameters
    ----------
    seed : RngKey or int
        A key, or its seed.
    offset : int
        Which of its streams.
    index : int
        The block's number.

    Examples
    --------
    >>> from opake.random import bits, key
    >>> list(philox_block(42, 7, 1)) == list(bits(key(42), 8, offset=7)[4:])
    True
    """
    planned = plan(PUBLIC["bits"], [], as_key(seed), 4, None, unsigned64(offset, "offset"))
    planned.request.block = unsigned64(index, "index")
    return tuple(run(planned))


def _block(_: Refuse, seed: Register, offset: Register, index: Register) -> list[Register]:
    return philox_origin(seed, offset).later(index).words()


compile_as(philox_block, numba.types.UniTuple(numba.uint32, 4), _block)


def on_host(function: ScalarFunction) -> Callable[..., Any]:
    signature, element = function.signature, function.element

    def draw(*arguments: Any, **named: Any) -> Any:
        given = signature.bind(*arguments, **named)
        given.apply_defaults()
        return _interpreted(function, given.args)

    def emit(refuse: Refuse, *arguments: Register) -> Register:
        call = Call(function, *arguments)
        if call.has_defaults:
            return call.value()
        broken = call.broken_rules()
        with when(broken > 0):
            for n, (_, message) in enumerate(function.distribution.record(element).rules):
                refuse(broken & 1 << n > 0, message)
        return call.value()

    draw.__name__ = draw.__qualname__ = function.name
    draw.__doc__ = function.docstring(_EXAMPLE)
    vars(draw)["__signature__"] = signature
    reals = [each.name for each in function.parameters if each.kind == "real"]
    signed = [each.name for each in function.parameters if each.kind != "real"]
    compile_as(draw, numba.from_dtype(element.numpy), emit, reals, signed)
    return draw


def _interpreted(function: ScalarFunction, arguments: Sequence[Any]) -> Any:
    seed, offset, index, *values = arguments
    for parameter, value in zip(function.parameters, values, strict=True):
        if getattr(value, "ndim", 0) or isinstance(value, Sequence):
            raise wrong_type(parameter.name, "a single number", value)
    stream, dtype = unsigned64(offset, "offset"), function.element.name
    planned = plan(function.distribution, values, as_key(seed), 1, dtype, stream)
    planned.request.start = integer_between(index, "index", 0, MAX_ELEMENTS - 1)
    return run(planned)[0]
