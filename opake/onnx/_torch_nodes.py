"""The ``ai.opake`` nodes that stand for `opake.torch`'s operators in an export."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from opake.exceptions import ConfigurationError
from opake.onnx._operators import DOMAIN, VERSIONS

Given = dict[str, Any]


class Nodes(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._refusal: ConfigurationError | None = None

    @contextlib.contextmanager
    def around(self, module: torch.nn.Module) -> Iterator[None]:
        """The exporter's own modes must lie outside this one, so the module's call enters it."""
        forward, is_own = module.forward, "forward" in vars(module)

        # Hooks would not do, since the exporter skips them after an error.
        @functools.wraps(forward)
        def watched(*args: Any, **kwargs: Any) -> Any:
            with self:
                return forward(*args, **kwargs)

        module.forward = watched
        try:
            yield
        except torch.onnx.OnnxExporterError as error:  # It buries the cause in a long report.
            cause = self._refusal or error.__cause__
            raise (cause if isinstance(cause, ConfigurationError) else error) from None
        finally:
            del module.forward
            if is_own:
                module.forward = forward

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.poisson, torch.binomial, torch.randperm):  # ONNX has no such nodes.
            self._refusal = ConfigurationError(
                f"module calls torch.{func.__name__}, a draw without a node"
            )
            raise self._refusal
        if getattr(func, "namespace", None) != "opake":
            return func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        given = dict(zip([each.name for each in func._schema.arguments], args, strict=True))
        try:
            if name not in _EXPORTED or given.get("region"):
                _refuse(f"opake.torch.{name}" + " with a region" * (name in _EXPORTED))
            func(*args)  # This checks the arguments.
            return _EXPORTED[name](given)
        except ConfigurationError as error:
            self._refusal = self._refusal or error
            raise


def _refuse(what: str) -> None:
    raise ConfigurationError(
        f"module calls {what}, which has no ONNX node; those that do are {', '.join(_EXPORTED)}"
    )


def _signed(halves: list[int]) -> Any:
    high, low = halves
    return ((high + 2**31) % 2**32 - 2**31) * 2**32 + low


def _node(op_type: str, given: Given, x: Tensor, *others: Tensor, **attributes: Any) -> Tensor:
    """A node takes offsets along one axis, so several are merged."""
    offsets = given["offsets"]
    if offsets is None:
        offsets = torch.full((), _signed(given["offset"]), dtype=torch.int64)
    rows = x.flatten(0, offsets.ndim - 1) if offsets.ndim > 1 else x
    result = torch.onnx.ops.symbolic(
        f"{DOMAIN}::{op_type}",
        (rows, *others, offsets.long().flatten() if offsets.ndim else offsets.long()),
        {"generator": "philox4x32_10", "seed_int64": _signed(given["seed"]), **attributes},
        dtype=x.dtype,
        shape=rows.shape,
        version=VERSIONS[-1],
    )
    return result.reshape(x.shape)


def _blank(given: Given, dtype: torch.dtype) -> Tensor:
    rows = () if given["offsets"] is None else given["offsets"].shape
    return torch.zeros((*rows, *given["shape"]), dtype=dtype)


def _parameter(given: Given, name: str, dtype: torch.dtype) -> Tensor:
    tensor: Tensor | None = given.get(f"{name}_tensor")
    return (torch.tensor(given[name], dtype=torch.float64) if tensor is None else tensor).to(dtype)


def _dropout(given: Given) -> Tensor:
    x: Tensor = given["x"]
    if given["p"] == 1:
        return x * 0
    return _node("Dropout", given, x, _parameter(given, "p", torch.float64), torch.tensor(True))


def _uniform(given: Given) -> Tensor:
    dtype, blank = given["dtype"], _blank(given, given["dtype"])
    if dtype.itemsize > 2:
        low, high = _parameter(given, "low", dtype), _parameter(given, "high", dtype)
        return low + _node("RandomUniformLike", given, blank) * (high - low)
    # onnxruntime skips the roundings between 16-bit operations, so the node must do them all.
    if given["low_tensor"] is not None or given["high_tensor"] is not None:
        _refuse("opake.torch.uniform with tensors for 16-bit bounds")
    bounds = {name: _rounded(given[name], dtype) for name in ("low", "high")}
    return _node("RandomUniformLike", given, blank, **bounds)


def _rounded(value: float, dtype: torch.dtype) -> float:
    """Once, since an attribute is a float32, and a second rounding could differ."""
    limits = torch.finfo(dtype)
    step = max(math.ldexp(0.5, math.frexp(value)[1]), limits.tiny) * limits.eps
    return round(value / step) * step


def _plus_normals(given: Given, mean: Tensor, blank: Tensor, dtype: torch.dtype) -> Tensor:
    normals = _node("RandomNormalLike", given, blank)
    return (mean + _parameter(given, "std", blank.dtype) * normals).to(dtype)


def _normal(given: Given) -> Tensor:
    working = torch.promote_types(given["dtype"], torch.float32)
    mean = _parameter(given, "mean", working)
    return _plus_normals(given, mean, _blank(given, working), given["dtype"])


def _add_normal(given: Given) -> Tensor:
    values = given["x"].to(torch.promote_types(given["x"].dtype, torch.float32))
    return _plus_normals(given, values, values, given["x"].dtype)


def _bernoulli(given: Given) -> Tensor:
    if given["p_tensor"] is None and 0 < given["p"] < 2**-20:
        _refuse("opake.torch.bernoulli with a p below 2^-20")
    chances = _parameter(given, "p", torch.float64).expand_as(_blank(given, torch.float64))
    return _node("Bernoulli", given, chances).to(given["dtype"])


_EXPORTED = {
    "dropout": _dropout,
    "uniform": _uniform,
    "normal": _normal,
    "bernoulli": _bernoulli,
    "add_normal": _add_normal,
}
