"""A whole draw, checked once, from which any block can be made alone."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import random
from opake._arrays import readable, stored_on_host, to_host
from opake._core.checks import check_broadcast, check_size
from opake._core.dtypes import element_type
from opake._core.keys import Key, source_of
from opake._distributions import PUBLIC
from opake._planning.operands import whole_numbers
from opake._planning.plan import plan
from opake.exceptions import ConfigurationError, InputTypeError


@dataclass(frozen=True)
class SplitDraw:
    draw: Callable[..., Any]
    key: Key
    #: That of the offsets, then the logical shape.
    shape: tuple[int, ...]
    #: The name of the element type.
    dtype: str
    offset: int | NDArray[Any]
    scalars: dict[str, Any]
    #: Private copies, each with as many axes as `shape`, and a vector with its classes too.
    arrays: dict[str, NDArray[Any]]
    #: A vector draw's last axis, which follows `shape` in the result.
    classes: tuple[int, ...] = ()

    def block(self, index: tuple[slice, ...], out: Any = None) -> Any:
        """The result indexed by one slice for each of its axes."""
        if not self.classes:
            return self._rows(index, out)
        if out is None:  # rows are drawn whole
            return self._rows(index[:-1], None)[..., index[-1]]
        whole = self._rows(index[:-1], out.new_empty((*out.shape[:-1], *self.classes)))
        return out.copy_(whole[..., index[-1]])

    def _rows(self, index: tuple[slice, ...], out: Any) -> Any:
        rows = np.ndim(self.offset)
        offset = self.offset if isinstance(self.offset, int) else self.offset[index[:rows]]
        parameters = {name: _part(array, index) for name, array in self.arrays.items()}
        place = {"dtype": self.dtype, "offset": offset, "region": index[rows:], "out": out}
        return self.draw(self.key, self.shape[rows:], **place, **self.scalars, **parameters)


def unbound(
    draw: Callable[..., Any], parameters: dict[str, Any]
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Takes over a `functools.partial`'s keywords, which must be split like any others."""
    if isinstance(draw, functools.partial) and not draw.args:
        return draw.func, draw.keywords | parameters
    return draw, parameters


def split_draw(
    draw: Callable[..., Any],
    key: Key,
    shape: tuple[int, ...],
    offset: int | NDArray[Any],
    parameters: Mapping[str, Any],
    like: Any = None,
) -> SplitDraw:
    """Check every argument, for all blocks alike.

    `like` is a tensor of the result's type. With one, `shape` includes a vector draw's classes.
    """
    _check_signature(draw, parameters)
    source_of(key)
    check_size(shape, "the result's shape")
    definition = next((d for name, d in PUBLIC.items() if getattr(random, name) is draw), None)
    values = {name: value for name, value in parameters.items() if name != "dtype"}
    read = stored_on_host if definition else to_host
    arrays = {name: read(value, name) for name, value in values.items() if not _is_number(value)}
    vector, classes = None, tuple[int, ...]()
    if definition and definition.is_vector:
        vector = definition.parameters[-1].name
        classes = arrays[vector].shape[-1:] if vector in arrays else ()
        if like is not None and shape[-1:] != classes:
            raise ConfigurationError(
                f"{vector} has classes {classes}, with which tensor's shape {shape} must end"
            )
        shape = shape if like is None else shape[:-1]

    if definition:
        given = [parameters.get(each.name, each.default) for each in definition.parameters]
        out = None if like is None else replace(readable(like, "tensor"), shape=shape + classes)
        element = plan(definition, given, key, shape, parameters.get("dtype"), out=out).element
    else:  # a user's function has no plan, but can be asked for no elements
        for name, array in arrays.items():
            check_broadcast(name, array.shape, shape)
        nothing = (0, *shape)
        trial = draw(
            key, nothing, out=None if like is None else like.new_empty(nothing), **parameters
        )
        element = element_type(trial.dtype)
        if len(trial.shape) != len(nothing):
            raise InputTypeError(
                "draw adds an axis; pass a vector draw itself, or a partial of one"
            )

    whole_names = [
        p.name
        for p in (definition or PUBLIC["integers"]).parameters
        if p.kind in ("integer", "bound")
    ]
    for name, array in arrays.items():
        if name in whole_names and element.kind in "iu":
            array = whole_numbers(values[name], name)  # NumPy reads [1, 2**63] as floats
        arrays[name] = _private_copy(array, len(shape), name == vector)
    if not isinstance(offset, int):
        offset = offset.astype(np.uint64)
    scalars = {name: value for name, value in values.items() if name not in arrays}
    return SplitDraw(draw, key, shape, element.name, offset, scalars, arrays, classes)


def _private_copy(array: NDArray[Any], ndim: int, is_vector: bool) -> NDArray[Any]:
    """What is broadcast stays so."""
    strides = array.strides[: array.ndim - is_vector]
    stored = array[(*[slice(None if stride else 1) for stride in strides], ...)]
    return np.array(stored, order="C", ndmin=ndim + is_vector)


def _check_signature(draw: Callable[..., Any], parameters: Mapping[str, Any]) -> None:
    for name in ("shape", "region", "out", "device"):
        if name in parameters:
            raise InputTypeError(f"{name} cannot be given: it is set for each chunk or shard")
    try:
        signature = inspect.signature(draw)
        signature.bind_partial("key", "shape", dtype=None, offset=0, region=None, out=None)
    except (TypeError, ValueError):
        raise InputTypeError(
            f"draw must be an element-wise draw such as opake.random.normal, not {draw!r}"
        ) from None
    try:
        signature.bind("key", "shape", **parameters)
    except TypeError as error:
        raise InputTypeError(f"the parameters do not suit this draw: {error}") from None


def _is_number(value: object) -> bool:
    return value is None or isinstance(value, int | float | str | np.generic)


def _part(array: NDArray[Any], index: tuple[slice, ...]) -> NDArray[Any]:
    """What broadcasts against a block, as `array` does against the whole."""
    parts = [slice(None) if n == 1 else part for n, part in zip(array.shape, index, strict=False)]
    return np.asarray(array[tuple(parts)])
