"""Device functions for your own Numba CUDA kernels. They need no array of states.

Each is a pure function of a key's seed, an offset and an index, which may be integers of any
type, and then the distribution's parameters: ``gamma_float64(seed, offset, index, a)``. The values
are those of `opake.random`, bit for bit, even with ``fastmath=True``. Pass the seed to a kernel as
``numpy.uint64(key.seed)``.

A kernel cannot raise, so a bad parameter gives NaN, the lowest int64, or False.
"""

from typing import Any

from opake._backends.cuda.numba_hooks import cuda, device_function
from opake._backends.llvm.flow import replaced_if
from opake._backends.llvm.registers import Register
from opake._backends.llvm.scalars import Call, philox_origin
from opake._core.scalar_functions import ScalarFunction, scalar_functions
from opake._distributions import PUBLIC

_EXAMPLE = """\
>>> from numba import cuda
>>> @cuda.jit
... def kernel(out):
...     i = cuda.grid(1)
...     out[i] = {draw}_{type}(42, 7, i{arguments})
>>> kernel[1, 32](cuda.device_array(32, "{type}"))  # doctest: +SKIP"""


@device_function(cuda.types.UniTuple(cuda.types.uint32, 4))
def philox_block(seed: Register, offset: Register, index: Register) -> list[Register]:
    """A tuple of four uint32: elements ``4 * index`` onwards of ``bits(key, offset=offset)``.

    Parameters
    ----------
    seed, offset : int
        A key's seed, and which of its streams.
    index : int
        The block's number.

    Examples
    --------
    >>> from numba import cuda
    >>> @cuda.jit
    ... def kernel(out):
    ...     i = cuda.grid(1)
    ...     out[i] = philox_block(42, 7, i)[0]
    >>> kernel[1, 32](cuda.device_array(32, "uint32"))  # doctest: +SKIP
    """
    return philox_origin(seed, offset).later(index).words()


def _on_device(function: ScalarFunction) -> Any:
    element = function.element

    def draw(*arguments: Register) -> Register:
        call = Call(function, *arguments)
        if call.has_defaults:
            return call.value()
        return replaced_if(call.broken_rules().equals(0), [call.marker()], lambda: [call.value()])[
            0
        ]

    draw.__name__, draw.__doc__ = function.name, function.docstring(_EXAMPLE)
    vars(draw)["__signature__"] = function.signature
    result = cuda.types.boolean if element.kind == "b" else getattr(cuda.types, element.name)
    return device_function(result, [p.name for p in function.parameters if p.kind == "real"])(draw)


_FUNCTIONS = {each.name: _on_device(each) for each in scalar_functions(PUBLIC.values())}
globals().update(_FUNCTIONS)

__all__ = ["philox_block", *_FUNCTIONS]
