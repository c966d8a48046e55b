"""Operators that change a tensor as they draw: dropout, added noise and stochastic rounding."""

from typing import Any

import torch

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import flag, wrong_type
from opake._core.distribution import FLOATS, Distribution
from opake._core.keys import RngKey
from opake._core.request import Operand
from opake._distributions import DISTRIBUTIONS
from opake._planning.addition import check_rows, plan_change
from opake._planning.operands import real_operand
from opake.exceptions import ConfigurationError, InputTypeError
from opake.torch import _arguments
from opake.torch._draws import check_broadcasts, parameter_value, times_normals, torch_type
from opake.torch._operators import Arguments, batch_first, define

_FLOAT_TYPES = [getattr(torch, name) for name in FLOATS]
_DROPPED_BITS = {torch.float16: 13, torch.bfloat16: 16}


def dropout(
    key: RngKey, x: torch.Tensor, p: float, *, offset: Any = 0, training: bool = True
) -> torch.Tensor:
    """Zero each element with chance `p`, and scale the others by ``1 / (1 - p)``, in one pass.

    The values are those of opake's ONNX ``Dropout``, whose mask is ``bernoulli(key, x.shape,
    p=1 - p, offset=offset)``. The backward pass draws the mask again, so none is saved.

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

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> dropout(key(0), torch.ones(100), 0.5, offset=7).unique().tolist()
    [0.0, 2.0]
    """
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
    stream = _stream(key, offset, values, "values")
    copies = inplace is not False and flag(inplace, "inplace")
    result: torch.Tensor = _add_normal(*stream, values, *_arguments.real_arguments(std, "std"))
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
    result: torch.Tensor = _stochastic_round(*_stream(key, offset, x, "x"), x, torch_type(dtype))
    return result


def _stream(key: object, offset: object, x: object, name: str) -> tuple[Any, ...]:
    seed = _arguments.seed_argument(key)
    if not isinstance(x, torch.Tensor):
        raise wrong_type(name, "a tensor", x)
    if x.dtype not in _FLOAT_TYPES:
        raise InputTypeError(f"{name} must hold floats, not {x.dtype}")
    return seed, *_arguments.integer_arguments(offset, "offset")


def _check(given: Arguments, name: str = "x") -> None:
    if given["offsets"] is not None:
        check_rows(tuple(given["offsets"].shape), tuple(given["x"].shape), name)
    check_broadcasts("std", given.get("std_tensor"), given["x"].shape)


def _changed(change: Distribution, given: Arguments, operand: Operand) -> torch.Tensor:
    addend, key = _arrays.readable(given["x"], "x"), RngKey(_arguments.joined(given["seed"]))
    offset = _arguments.offset_for_plan(given["offsets"], given["offset"], given["x"])
    planned = plan_change(change, key, addend, operand, offset, "x")
    result: torch.Tensor = dispatch.run(planned.request, _arrays.allocate_like(addend))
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
    std = real_operand(parameter_value(given, "std"), "std")
    return _changed(DISTRIBUTIONS["add_normal"], given, std)


def _check_rounding(given: Arguments) -> Arguments:
    if given["x"].dtype != torch.float32:
        raise InputTypeError(f"x must hold float32, not {given['x'].dtype}")
    if given["dtype"] not in _DROPPED_BITS:
        raise InputTypeError(f"dtype must be bfloat16 or float16, not {given['dtype']}")
    return given


def _rounded(given: Arguments) -> torch.Tensor:
    dropped = _DROPPED_BITS[_check_rounding(given)["dtype"]]
    return _changed(DISTRIBUTIONS["stochastic_round"], given, dropped).to(dtype=given["dtype"])


_dropout = define(
    "dropout",
    {"x": "Tensor", "p": "float"},
    lambda given: _changed(DISTRIBUTIONS["dropout"], given, given["p"]),
    _empty,
    _batched,
    {"x": _dropped},
)
_add_normal = define(
    "add_normal",
    {"x": "Tensor", "std_tensor": "Tensor?", "std": "float"},
    _with_noise,
    _empty,
    _batched,
    {"x": lambda _, tensor: tensor, "std_tensor": times_normals},
)
_stochastic_round = define(
    "stochastic_round",
    {"x": "Tensor", "dtype": "ScalarType"},
    _rounded,
    lambda given: _empty(_check_rounding(given)),
    _batched,
    {},
)
