"""Operators that change a tensor as they draw: dropout, added noise and stochastic rounding."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import flag, wrong_type
from opake._core.distribution import FLOATS
from opake._core.keys import RngKey
from opake._distributions import DISTRIBUTIONS
from opake._planning.addition import check_rows, plan_change
from opake._planning.destination import Destination
from opake._planning.operands import real_operand
from opake.exceptions import ConfigurationError, InputTypeError
from opake.torch import _arguments, _eager
from opake.torch._draws import check_broadcasts, parameter_value, times_normals, torch_type
from opake.torch._operators import Arguments, batch_first, define, offset_tensor
from opake.torch._padding import spread
from opake.torch._sharded import run_on_shards

_FLOAT_TYPES = [getattr(torch, name) for name in FLOATS]
_NUMBERS = float, int, np.float64
_DROPPED_BITS = {torch.float16: 13, torch.bfloat16: 16}
_READERS = {
    name: _eager.reader_for(DISTRIBUTIONS[name])
    for name in ("dropout", "add_normal", "stochastic_round")
}


def dropout(
    key: RngKey,
    x: torch.Tensor,
    p: float,
    *,
    offset: Any = 0,
    training: bool = True,
    padded: bool = False,
) -> torch.Tensor:
    """Zero each element with chance `p`, and scale the others by ``1 / (1 - p)``, in one pass.

    The values are those of opake's ONNX ``Dropout``, which keeps an element if its word of `bits`
    is below ``floor((1 - p) * 2**32)``. The backward pass draws the mask again, so none is saved.

    Parameters
    ----------
    key : RngKey
        The same key always gives the same result.
    x : Tensor of floats
        The values to drop from.
    p : float
        From 0 to 1.
    offset : int or Tensor of ints, default 0
        Picks the mask, so change it at every step. A tensor with axes has the shape of `x`'s
        leading ones, and gives each row the mask that it would get alone.
    training : bool, default True
        If False, `x` itself is returned.
    padded : bool, default False
        Give each row of the last axis a stream of its own, so that padding at the end of any axis
        moves no value. Otherwise elements count in row-major order.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> dropout(key(0), torch.ones(100), 0.5, offset=7).unique().tolist()
    [0.0, 2.0]
    """
    if padded is not False and flag(padded, "padded"):
        offset = _for_each_row(key, offset, x)
    if training is True and type(p) in _NUMBERS and _eager.is_unobserved(key):
        changed = _eagerly(dropout, key, x, offset, p)
        if changed is not None:
            return changed
    stream = _stream(key, offset, x, "x")
    tensor, chance = _arguments.real_arguments(p, "p")
    if tensor is not None:
        raise wrong_type("p", "a Python number", p)
    if not 0 <= chance <= 1:
        raise ConfigurationError("p must lie in [0, 1]")
    if not (training is True or flag(training, "training")):
        return x
    result: torch.Tensor = _dropout(*stream, x, chance)
    return result


def add_normal(
    key: RngKey, values: torch.Tensor, *, std: Any = 1, offset: Any = 0, inplace: bool = False
) -> torch.Tensor:
    """`opake.random.add_normal` as a torch operator. `values` and `std` carry gradients.

    Parameters
    ----------
    key : RngKey
        The same key always gives the same result.
    values : Tensor of floats
        What the noise is added to.
    std : float or Tensor, default 1
        The noise's standard deviation, which is not negative.
    offset : int or Tensor of ints, default 0
        As for `dropout`.
    inplace : bool, default False
        Copy the result into `values`.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> std = torch.tensor(2.0, requires_grad=True)
    >>> add_normal(key(0), torch.zeros(()), std=std).backward()
    >>> torch.equal(std.grad, normal(key(0)))
    True
    """
    copies, result = inplace is not False and flag(inplace, "inplace"), None
    if type(std) in _NUMBERS and _eager.is_unobserved(key):
        result = _eagerly(add_normal, key, values, offset, std)
    if result is None:
        stream = _stream(key, offset, values, "values")
        tensor, number = _arguments.real_arguments(std, "std")
        result = _add_normal(*stream, values, _arguments.beside(tensor, values.device), number)
    return values.copy_(result) if copies else result


def stochastic_round(key: RngKey, x: torch.Tensor, dtype: Any, *, offset: Any = 0) -> torch.Tensor:
    """Round to one of the two nearest 16-bit values, with the chances that keep the mean.

    Parameters
    ----------
    key : RngKey
        The same key always gives the same result.
    x : Tensor of float32
        It carries no gradient. Past the type's largest value, the next one up is infinity.
    dtype : torch.bfloat16 or torch.float16
        The result's type.
    offset : int or Tensor of ints, default 0
        As for `dropout`.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> rounded = stochastic_round(key(0), torch.full((100_000,), 1.001), torch.bfloat16)
    >>> round(rounded.double().mean().item(), 4)
    1.001
    """
    if type(dtype) is torch.dtype and dtype in _DROPPED_BITS and _eager.is_unobserved(key):
        rounded = _read("stochastic_round", key, x, offset, _DROPPED_BITS[dtype])
        if rounded is not None:
            return rounded.to(dtype)
    result: torch.Tensor = _stochastic_round(*_stream(key, offset, x, "x"), x, torch_type(dtype))
    return result


def _for_each_row(key: RngKey, offset: object, x: torch.Tensor) -> torch.Tensor:
    _, offsets, number = _stream(key, offset, x, "x")
    given = {"offsets": offsets, "offset": number, "x": x}
    _check(given)
    return spread(offset_tensor(given), x.shape)


def _read(
    name: str, key: RngKey, x: object, offset: object, operand: object
) -> torch.Tensor | None:
    if not isinstance(x, torch.Tensor) or x.is_nested:
        return None
    return _READERS[name](key, None, None, offset, None, None, x, operand)


def _eagerly(
    change: Any, key: RngKey, x: torch.Tensor, offset: Any, number: float
) -> torch.Tensor | None:
    """Run `dropout` or `add_normal` without the dispatcher. None leaves the call to it."""
    if not _eager.needs_gradient(x):
        return _read(change.__name__, key, x, offset, number)
    if type(offset) is not int:
        offsets, parts = _arguments.integer_arguments(offset, "offset")
        # A step often moves on before the backward pass.
        offset = _arguments.joined(parts) if offsets is None else offsets.clone()
    backward: Callable[..., torch.Tensor]
    if change is dropout:
        forward = backward = functools.partial(dropout, key, p=number)
    else:
        forward, backward = functools.partial(add_normal, key, std=number), _unchanged
    result: torch.Tensor = _eager.Differentiated.apply(x, offset, forward, backward)  # type: ignore[no-untyped-call]
    return result


def _unchanged(gradient: torch.Tensor, offset: object) -> torch.Tensor:
    return gradient


def _stream(key: object, offset: object, x: object, name: str) -> tuple[Any, ...]:
    seed = _arguments.seed_argument(key)
    if not isinstance(x, torch.Tensor):
        raise wrong_type(name, "a tensor", x)
    if x.is_nested:
        raise InputTypeError(f"{name} is a nested tensor; pad it, or pass its values()")
    if x.dtype not in _FLOAT_TYPES:
        raise InputTypeError(f"{name} must hold floats, not {x.dtype}")
    offsets, number = _arguments.integer_arguments(offset, "offset")
    return seed, _arguments.beside(offsets, x.device), number


def _check(given: Arguments, name: str = "x") -> None:
    if given["offsets"] is not None:
        check_rows(tuple(given["offsets"].shape), tuple(given["x"].shape), name)
    check_broadcasts("std", given.get("std_tensor"), given["x"].shape)


def _changed(name: str, given: Arguments, operand: Any) -> torch.Tensor:
    x, key = given["x"], RngKey(_arguments.joined(given["seed"]))
    offset = _arguments.offset_value(given)
    region = given.get("region")
    result = None if region else _read(name, key, x, offset, operand)
    if result is None:
        addend = _arrays.readable(x, "x")
        resident = Destination(addend).resident
        own = real_operand(resident(operand, "std"), "std") if name == "add_normal" else operand
        offset = resident(offset, "offset")
        planned = plan_change(DISTRIBUTIONS[name], key, addend, own, offset, "x")
        if region:
            planned.request.start, *steps = region
            planned.request.steps = (*[0] * (x.ndim - len(steps)), *steps)
        result = dispatch.run(planned.request, _arrays.allocate_like(addend))
    return result


def _batched(given: Arguments, dims: Arguments, size: int) -> None:
    given["x"] = batch_first(given["x"], dims["x"], size)
    if dims.get("std_tensor") is not None:
        ndim = given["x"].ndim
        given["std_tensor"] = batch_first(given["std_tensor"], dims["std_tensor"], size, ndim)


def _empty(given: Arguments) -> torch.Tensor:
    _check(given)
    return torch.empty_like(given["x"], dtype=given.get("dtype"))


def _dropped(given: Arguments, tensor: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor = _dropout(
        given["seed"], given["offsets"], given["offset"], tensor, given["p"]
    )
    return result


def _with_noise(given: Arguments) -> torch.Tensor:
    _check(given, "values")
    return _changed("add_normal", given, parameter_value(given, "std"))


def _check_rounding(given: Arguments) -> Arguments:
    if given["x"].dtype != torch.float32:
        raise InputTypeError(f"x must hold float32, not {given['x'].dtype}")
    if given["dtype"] not in _DROPPED_BITS:
        raise InputTypeError(f"dtype must be bfloat16 or float16, not {given['dtype']}")
    return given


def _rounded(given: Arguments) -> torch.Tensor:
    dropped = _DROPPED_BITS[_check_rounding(given)["dtype"]]
    return _changed("stochastic_round", given, dropped).to(dtype=given["dtype"])


def _defined(name: str, schema: dict[str, str], kernel: Any, fake: Any, derivatives: Any) -> Any:
    """The operator, and a private one for a part of a larger tensor, as a DTensor's shard is."""
    whole = define(name, schema, kernel, fake, _batched, derivatives)
    part = define(f"_{name}_region", schema | {"region": "SymInt[]"}, kernel, fake, _batched, {})
    run_on_shards(whole, part, _check)
    return whole


_dropout = _defined(
    "dropout",
    {"x": "Tensor", "p": "float"},
    lambda given: _changed("dropout", given, given["p"]),
    _empty,
    {"x": _dropped},
)
_add_normal = _defined(
    "add_normal",
    {"x": "Tensor", "std_tensor": "Tensor?", "std": "float"},
    _with_noise,
    _empty,
    {"x": lambda _, tensor: tensor, "std_tensor": times_normals},
)
_stochastic_round = _defined(
    "stochastic_round",
    {"x": "Tensor", "dtype": "ScalarType"},
    _rounded,
    lambda given: _empty(_check_rounding(given)),
    {},
)
