"""Operators for permutations and tokens."""

from typing import Any

import torch

from opake import random
from opake._core.checks import MAX_ELEMENTS, integer_between, wrong_type
from opake._core.keys import RngKey
from opake.exceptions import ConfigurationError
from opake.torch import _arguments
from opake.torch._draws import parameter_value, result_device
from opake.torch._operators import Arguments, batch_first, define, traceable

_SETTINGS = "temperature", "top_k", "top_p", "min_p"


def permutation(key: RngKey, n: int, *, offset: Any = 0, device: Any = None) -> torch.Tensor:
    """`opake.random.permutation` as a torch operator, with the same values.

    Parameters
    ----------
    key : RngKey
        The same key always gives the same result.
    n : int
        How many numbers are shuffled.
    offset : int or Tensor of ints, default 0
        Picks an independent permutation. A tensor gives one for each entry.
    device : torch.device or its name, optional
        It defaults to the offset's, or else to torch's default.

    Examples
    --------
    >>> from opake.random import key
    >>> sorted(permutation(key(0), 4).tolist())
    [0, 1, 2, 3]
    """
    seed = _arguments.seed_argument(key)
    offsets, number = _arguments.integer_arguments(offset, "offset")
    count = n if torch.compiler.is_compiling() else integer_between(n, "n", 0, MAX_ELEMENTS)
    where = result_device(device, [offset] if isinstance(offset, torch.Tensor) else [])
    result: torch.Tensor = _permutation(
        seed, _arguments.beside(offsets, where), number, count, where
    )
    return result


def sample_logits(
    key: RngKey,
    logits: torch.Tensor,
    *,
    offset: Any = 0,
    temperature: Any = 1,
    top_k: Any = None,
    top_p: Any = None,
    min_p: Any = None,
) -> torch.Tensor:
    """`opake.random.sample_logits` as a torch operator. The classes are on the logits' device.

    Parameters
    ----------
    key : RngKey
        The same key always gives the same result.
    logits : Tensor
        Classes lie along the last axis. They carry no gradient.
    offset : int or Tensor of ints, default 0
        A tensor gives each row a stream of its own.
    temperature, top_k, top_p, min_p : number or Tensor, optional
        As for `opake.random.sample_logits`.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> sample_logits(key(0), torch.tensor([[0.0, 9], [9, 0]]), top_k=1).tolist()
    [1, 0]
    """
    seed = _arguments.seed_argument(key)
    if not isinstance(logits, torch.Tensor):
        raise wrong_type("logits", "a tensor", logits)
    others = [
        *_arguments.integer_arguments(offset, "offset"),
        logits.detach(),
        *_arguments.real_arguments(temperature, "temperature"),
        *_arguments.integer_arguments(0 if top_k is None else top_k, "top_k"),
        *_arguments.real_arguments(1.0 if top_p is None else top_p, "top_p"),
        *_arguments.real_arguments(0.0 if min_p is None else min_p, "min_p"),
    ]
    result: torch.Tensor = _sample_logits(
        seed, *[_arguments.beside(x, logits.device) for x in others]
    )
    return result


def _empty_order(given: Arguments) -> torch.Tensor:
    rows = () if given["offsets"] is None else given["offsets"].shape
    return torch.empty((*rows, given["n"]), dtype=torch.int64, device=given["device"])


def _order(given: Arguments) -> torch.Tensor:
    out, key = _empty_order(given), RngKey(_arguments.joined(given["seed"]))
    if not out.is_meta:
        random.permutation(key, given["n"], offset=_arguments.offset_value(given), out=out)
    return out


def _row_shapes(given: Arguments) -> dict[str, Any]:
    if not given["x"].ndim:
        raise ConfigurationError("logits needs a last axis of classes, not shape ()")
    names = "offsets", *[f"{name}_tensor" for name in _SETTINGS]
    return {"x": given["x"].shape[:-1]} | {n: given[n].shape for n in names if given[n] is not None}


def _empty_classes(given: Arguments) -> torch.Tensor:
    try:
        rows = torch.broadcast_shapes(*_row_shapes(given).values())  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        raise ConfigurationError(
            f"the settings do not broadcast with logits' rows: {error}"
        ) from error
    empty: torch.Tensor = given["x"].new_empty(rows, dtype=torch.int64)
    return empty


def _classes(given: Arguments) -> torch.Tensor:
    out, key = _empty_classes(given), RngKey(_arguments.joined(given["seed"]))
    settings = {name: parameter_value(given, name) for name in _SETTINGS}
    random.sample_logits(
        key, given["x"], offset=_arguments.offset_value(given), out=out, **settings
    )
    return out


def _batched_classes(given: Arguments, dims: Arguments, size: int) -> None:
    dims = dims | {"offsets": 0}
    ranks = {name: len(shape) + (dims[name] is None) for name, shape in _row_shapes(given).items()}
    if ranks["offsets"] == 1 and max(ranks.values()) > 1:
        raise ConfigurationError("under vmap, several rows of logits need an offset with axes")
    for name in ranks:
        given[name] = batch_first(
            given[name], dims[name], size, max(ranks.values()) + (name == "x")
        )


_permutation = traceable(
    define(
        "permutation",
        {"n": "SymInt", "device": "Device"},
        _order,
        _empty_order,
        lambda *_: None,
        {},
    )
)
_sample_logits = define(
    "sample_logits",
    {"x": "Tensor"}
    | {"temperature_tensor": "Tensor?", "temperature": "float"}
    | {"top_k_tensor": "Tensor?", "top_k": "SymInt[]"}
    | {"top_p_tensor": "Tensor?", "top_p": "float"}
    | {"min_p_tensor": "Tensor?", "min_p": "float"},
    _classes,
    _empty_classes,
    _batched_classes,
    {},
)
