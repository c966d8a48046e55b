"""Wraps the low-level hooks of Numba's CPU target."""

import inspect
import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from opake._core.lost_errors import KernelError
from opake._core.optional import require

numba = require("numba", "numba")
_extending = require("numba.extending", "numba")
TypingError = numba.TypingError

from opake._backends.llvm.registers import Register  # noqa: E402

#: A body is compiled apart from its caller and its fast math, and only then inlined.
INLINED = {"fastmath": False, "forceinline": True}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compile_as(
    function: Callable[..., Any],
    result: Any,
    emit: Callable[..., Register | list[Register]],
    reals: Collection[str] = (),
    signed: Collection[str] = (),
) -> None:
    """Make a jitted call of `function` run ``emit(refuse, *registers)``, which gives a `result`.

    An integer arrives as 64 bits, an argument named in `reals` as a float64, and one that was left
    out as None. ``refuse(condition, message)`` raises where the condition holds.
    An argument named in `signed` is refused in that way if it does not fit int64.
    """
    own = inspect.signature(function)

    def generate(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        def refuse(condition: Register, message: str) -> None:
            with builder.if_then(condition.llvm, likely=False):
                context.call_conv.return_user_exc(builder, KernelError, (message,))

        registers = []
        for n, (name, given) in enumerate(zip(own.parameters, signature.args[1], strict=True)):
            taken = numba.float64 if name in reals else numba.uint64
            value = context.cast(builder, builder.extract_value(arguments[1], n), given, taken)
            if name in signed and present(given) == numba.uint64:
                refuse(Register(builder, value) > 2**63 - 1, f"{name} must fit int64")
            is_omitted = signature.args[0].literal_value >> n & 1
            registers.append(None if is_omitted else Register(builder, value))
        returned = emit(refuse, *registers)
        if isinstance(returned, Register):
            return returned.llvm
        return context.make_tuple(builder, result, [value.llvm for value in returned])

    def choose(*arguments: Any, **named: Any) -> Any:
        given = own.bind(*arguments, **named).arguments
        for name, kind in given.items():
            check_number(function, name, kind, name in reals)
        omitted = sum(1 << n for n, name in enumerate(own.parameters) if name not in given)
        draw = _extending.intrinsic(prefer_literal=True)(
            lambda context, mask, values: (result(mask, values), generate)
        )
        # Numba reads a function's own parameters from its code.
        listed = ", ".join([str(p.replace(annotation=p.empty)) for p in own.parameters.values()])
        source = f"lambda {listed}: draw({omitted}, ({', '.join(own.parameters)}))"
        return eval(source, {"draw": draw, "inf": math.inf, "__name__": __name__})

    overload(function)(choose)


def overload(function: Callable[..., Any]) -> Any:
    return _extending.overload(function, jit_options=INLINED, strict=False)


def inlined(function: _Function) -> _Function:
    overload(function)(lambda *_: function)
    return function


def call_python(api: Any, function: Callable[..., Any], arguments: list[Any]) -> Any:
    """Emit a call, under the GIL, of something that can be pickled. An error gives NULL."""
    callee = api.unserialize(api.serialize_object(function))
    result = api.call_function_objargs(callee, arguments)
    api.decref(callee)
    return result


def present(kind: Any) -> Any:
    """A variable that is None on some path has an optional type, which Numba checks as it casts."""
    return kind.type if isinstance(kind, numba.types.Optional) else kind


def check_number(function: Callable[..., Any], name: str, kind: Any, is_real: bool = False) -> None:
    if name == "seed" and str(present(kind)) == "RngKey":
        return
    if not isinstance(present(kind), (numba.types.Integer, *[numba.types.Float] * is_real)):
        expected = "a real number" if is_real else "an integer"
        raise TypingError(f"{function.__name__}: {name} must be {expected}, not {kind}")


def external(name: str, address: int, signature: Any) -> Any:
    """A C function. It is linked by name, so a cached caller holds no address."""
    require("llvmlite.binding", "numba").add_symbol(name, address)
    return numba.types.ExternalFunction(name, signature)
