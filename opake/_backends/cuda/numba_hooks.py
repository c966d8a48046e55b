"""The only module that uses the low-level hooks of Numba's CUDA target."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from opake._core.optional import require
from opake.exceptions import MissingDependencyError

require("numba_cuda", "cuda")  # without it, `numba.cuda` is an older package of the same name
require("cuda.bindings", "cuda")
try:
    cuda = require("numba.cuda", "cuda")
except MissingDependencyError:
    raise
except ImportError as error:  # as when cuda-core or Numba finds its neighbours too old or too new
    raise MissingDependencyError(
        f"Numba's CUDA target does not import with the packages beside it ({error}). In opake's "
        'checkout, `pip install ".[cuda]"` or `".[cuda12]"` chooses versions that agree.'
    ) from error
_intrinsic = require("numba.cuda.extending", "cuda").intrinsic

from opake._backends.cuda.instructions import PtxRegister  # noqa: E402
from opake._backends.llvm.registers import Register, ir  # noqa: E402


def device_function(
    result: Any, reals: Collection[str] = ()
) -> Callable[[Callable[..., Any]], Any]:
    """Let Numba kernels call a function of Registers. It returns the Numba type `result`.

    An integer argument arrives as 64 bits, one named in `reals` as a float64, a tuple of uint64 as
    a list, and one that was left out as None.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        own = inspect.signature(function)

        def emit(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
            returned = function(*[_from_numba(builder, argument) for argument in arguments])
            if returned is None:
                return context.get_dummy_value()
            if isinstance(returned, Register):
                return returned.llvm
            return context.make_tuple(builder, result, [value.llvm for value in returned])

        def define(context: Any, *arguments: Any, **named: Any) -> Any:
            given = own.bind(*arguments, **named).arguments
            taken = [
                _taken_as(given[name], name in reals)
                if name in given
                else cuda.types.Omitted(parameter.default)
                for name, parameter in own.parameters.items()
            ]
            return None if None in taken else (result(*taken), emit)

        context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        vars(define)["__signature__"] = inspect.Signature([context, *own.parameters.values()])
        define.__name__, define.__doc__ = function.__name__, function.__doc__
        return _intrinsic(define)

    return decorate


def _taken_as(given: Any, is_real: bool) -> Any:
    if is_real:
        is_number = isinstance(given, cuda.types.Integer | cuda.types.Float)
        return cuda.types.float64 if is_number else None
    if isinstance(given, cuda.types.Integer):
        return cuda.types.uint64
    is_job = isinstance(given, cuda.types.UniTuple) and given.dtype == cuda.types.uint64
    return given if is_job else None


def _from_numba(builder: Any, argument: Any) -> Register | list[Register] | None:
    if isinstance(argument.type, ir.IntType | ir.DoubleType):
        return PtxRegister(builder, argument)
    if isinstance(argument.type, ir.PointerType):
        return None
    return [
        PtxRegister(builder, builder.extract_value(argument, k)) for k in range(argument.type.count)
    ]


def _load_numba_array_support() -> None:
    """numba-cuda 0.30 cannot compile anything on NumPy 2.5, which has dropped `row_stack`.

    One of its modules needs the name while it is imported, so NumPy has it for just that long.
    """
    if not hasattr(np, "row_stack"):
        vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
        try:
            require("numba.cuda.np.arrayobj", "cuda")
        finally:
            del vars(np)["row_stack"]


_load_numba_array_support()
