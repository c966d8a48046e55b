"""On any bit generator but `Philox4x32`, a Generator runs NumPy's code behind our signatures."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from opake import _arrays
from opake._arrays.devices import device_index
from opake._core.eager import eager
from opake.exceptions import ConfigurationError
from opake.generator import _shuffles
from opake.generator._arguments import DEFAULT_DTYPE, as_numpy
from opake.generator._methods import Method
from opake.generator._storing import converted, has_16_bits


@eager
def call(generator: Generator, name: str, /, *arguments: Any, **options: Any) -> Any:
    """NumPy would read a tensor that has no memory, and crash."""
    for value in (*arguments, *options.values()):
        if not isinstance(value, type | str):
            _arrays.check_memory(value, f"an argument of {name}")
    return getattr(Generator, name)(generator, *arguments, **options)


@eager
def draw(
    generator: Generator,
    method: Method,
    given: Sequence[Any],
    size: Any,
    dtype: Any,
    out: Any,
    device: Any,
    /,
    **options: Any,
) -> Any:
    if device is not None and device_index(device)[0]:
        raise ConfigurationError(f"device {device!r} needs a Philox4x32 bit generator")
    numpys = functools.partial(call, generator, method.name, *given, **options)
    is_torchs = _arrays.is_foreign_array(out) or type(dtype).__module__ == "torch"
    wanted = None if dtype is DEFAULT_DTYPE else dtype
    if method.has_numpys_out and not (is_torchs or has_16_bits(wanted, out)):
        return numpys(size, dtype=DEFAULT_DTYPE if dtype is None else dtype, out=out)
    if dtype is None and out is None:
        return numpys(size)
    types = method.distribution.types
    return converted(lambda shape, _: numpys(shape), size, dtype, out, None, types=types)


@eager
def shuffle(generator: Generator, x: Any, axis: Any) -> None:
    if type(x) in (list, np.ndarray) or not hasattr(x, "__setitem__"):
        Generator.shuffle(generator, x, as_numpy(axis, "axis"))
    else:  # NumPy would run its methods under the lock, and would swap a tensor's rows as views.
        _shuffles.shuffle(functools.partial(Generator.permutation, generator), x, axis)


@eager
def permuted(generator: Generator, x: Any, axis: Any, out: Any) -> Any:
    numpys = functools.partial(call, generator, "permuted", axis=axis)
    if _arrays.is_foreign_array(out):
        return _shuffles.permute_into(lambda places: numpys(places, out=places), x, out)
    return numpys(as_numpy(x, "x"), out=out)
