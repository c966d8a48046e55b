"""An operator and a public function for each element-wise distribution."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import logical_shape, wrong_type
from opake._core.distribution import Distribution
from opake._core.dtypes import TYPES, element_type
from opake._core.keys import RngKey
from opake._core.native import prefer_huge_pages
from opake._distributions import PUBLIC
from opake._planning.destination import Destination
from opake._planning.plan import NO_KEY, check_type, plan
from opake._planning.selection import ambiguity, select
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random._docstrings import docstring
from opake.random._keyed import name_after
from opake.torch import _arguments, _eager
from opake.torch._operators import Arguments, batch_first, define, traceable

_DOCSTRING = """{summary}

This is `opake.random.{name}` as a torch operator, with the same bits. GRADIENTS

Parameters
----------
key : RngKey
    The same key and offset always give the same values.
shape : int or tuple of ints, optional
    It defaults to `out`'s, or else to that of the distribution's parameters, which may be
    tensors that broadcast against the result.
{parameters}dtype : torch dtype, NumPy dtype or its name, optional
    One of {types}.
    It defaults to `out`'s, or else to the first.
offset : int or Tensor of ints, default 0
    Picks one of the key's 2**64 independent streams. A tensor stays on its device, and its shape
    goes in front of the result's.
region : slice or tuple of slices, optional
    Draw only this part of `shape`.
out : Tensor, optional
    Receives a copy of the result, and is returned.
device : torch.device or its name, optional
    It defaults to that of the tensors among the arguments, or else to torch's default.

Returns
-------
Tensor

Examples
--------
>>> import torch
>>> from opake.random import key
>>> {name}(key(0), 3{arguments}, offset=torch.tensor([5, 9])).shape
torch.Size([2, 3])
"""


def _operator(distribution: Distribution) -> Any:
    # `region` is empty, or the first element's index and then the step along each axis.
    schema = {"shape": "SymInt[]", "region": "SymInt[]", "dtype": "ScalarType", "device": "Device"}
    for each in distribution.parameters:
        schema[f"{each.name}_tensor"] = "Tensor?"
        schema[each.name] = "float" if each.kind == "real" else "SymInt[]"

    def empty(given: Arguments) -> torch.Tensor:
        check_type(distribution, element_type(given["dtype"]), "dtype")
        shape = result_shape(given)
        for each in distribution.parameters:
            check_broadcasts(each.name, given[f"{each.name}_tensor"], shape)
        return torch.empty(shape, dtype=given["dtype"], device=given["device"])

    read = _eager.reader_for(distribution)

    def kernel(given: Arguments) -> torch.Tensor:
        out, key = empty(given), RngKey(_arguments.joined(given["seed"]))
        if out.is_meta:
            return out
        values = [parameter_value(given, each.name) for each in distribution.parameters]
        offset = _arguments.offset_value(given)
        if out.is_cpu:
            prefer_huge_pages(out.data_ptr(), out.nbytes)
            place = given["shape"], None, offset, None, out
            if not given["region"] and read(key, *place, *values) is not None:
                return out
        view = _arrays.writable(out, "the result")
        resident = Destination(view).resident
        values = [*map(resident, values, [each.name for each in distribution.parameters])]
        offset = resident(offset, "offset")
        planned = plan(distribution, values, key, given["shape"], None, offset, None, view)
        if given["region"]:
            if len(given["region"]) != len(given["shape"]) + 1:
                raise ConfigurationError("region must hold a start, and a step for each axis")
            planned.request.start, *steps = given["region"]
            planned.request.steps = (*[0] * (out.ndim - len(steps)), *steps)
        dispatch.run(planned.request, view)
        return out

    def batched(given: Arguments, dims: Arguments, size: int) -> None:
        ndim = len(result_shape(given))
        for name in [f"{each.name}_tensor" for each in distribution.parameters]:
            if dims[name] is not None:
                given[name] = batch_first(given[name], dims[name], size, ndim)

    derivatives = {"mean_tensor": lambda _, tensor: tensor, "std_tensor": times_normals}
    carried: Any = derivatives if distribution.name == "normal" else {}
    return traceable(define(distribution.name, schema, kernel, empty, batched, carried))


def result_shape(given: Arguments) -> list[int]:
    return [*(() if given["offsets"] is None else given["offsets"].shape), *given["shape"]]


def parameter_value(given: Arguments, name: str) -> Any:
    tensor, number = given[f"{name}_tensor"], given[name]
    if tensor is not None:
        return tensor
    return number if isinstance(number, float) else _arguments.joined(number)


def check_broadcasts(name: str, tensor: torch.Tensor | None, shape: Sequence[int]) -> None:
    """Lengths may be symbols here, which the planner's own check cannot take."""
    pairs = () if tensor is None else zip(tensor.shape[::-1], shape[::-1], strict=False)
    if tensor is not None and (tensor.ndim > len(shape) or any(a not in (b, 1) for a, b in pairs)):
        raise ConfigurationError(
            f"{name} must broadcast to the result's shape {tuple(shape)}, "
            f"but shape {tuple(tensor.shape)} does not"
        )


def times_normals(given: Arguments, tensor: torch.Tensor) -> torch.Tensor:
    """The standard normals are drawn again, in the type that the sum was worked out in."""
    rows = 0 if given["offsets"] is None else given["offsets"].ndim
    dtype = torch.promote_types(tensor.dtype, torch.float32)
    stream = given["seed"], given["offsets"], given["offset"]
    place = tensor.shape[rows:], given.get("region", []), dtype, tensor.device
    normals: torch.Tensor = torch.ops.opake.normal(*stream, *place, None, 0.0, None, 1.0)
    return tensor * normals


def _lengths(shape: Any) -> list[int]:
    if not torch.compiler.is_compiling():
        return list(logical_shape(shape))
    lengths = list(shape) if isinstance(shape, (tuple, list)) else [shape]
    for length in lengths:
        if isinstance(length, (bool, float, str)):
            raise wrong_type("each length in shape", "an integer", length)
        if type(length) is int and length < 0:
            raise ConfigurationError("each length in shape must not be negative")
    return lengths


def torch_type(dtype: Any) -> torch.dtype:
    if isinstance(dtype, torch.dtype):
        return dtype
    name = dtype if isinstance(dtype, str) and dtype in TYPES else _type_name(dtype)
    found: torch.dtype = getattr(torch, name)
    return found


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _type_name(dtype: Any) -> str:
    return element_type(dtype).name


def result_device(device: Any, tensors: list[torch.Tensor]) -> torch.device:
    if device is None and tensors:
        away = [each for each in tensors if each.device.type != "cpu"]
        return (away or tensors)[0].device
    if device is not None and not isinstance(device, (str, int, torch.device)):
        raise wrong_type("device", "a torch.device or its name", device)
    try:
        return torch.empty(0, device=device).device  # with its index, or torch's default
    except (RuntimeError, AssertionError) as error:
        raise ConfigurationError(f"device cannot be used: {error}") from error


def _common_shape(tensors: list[torch.Tensor]) -> list[int]:
    try:
        return list(torch.broadcast_shapes(*[each.shape for each in tensors]))  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        raise ConfigurationError(f"the parameters' shapes do not broadcast: {error}") from error


def _public(distribution: Distribution) -> Callable[..., torch.Tensor]:
    operator, own_name, default_type = (
        _operator(distribution),
        distribution.name,
        distribution.types[0],
    )
    read = _eager.reader_for(distribution)
    has_location = bool(distribution.locations)
    defaults = {each.name: each.default for each in distribution.parameters}
    reals = [each.name for each in distribution.parameters if each.kind == "real"]

    def draw(
        key: RngKey,
        shape: Any = None,
        *,
        dtype: Any = None,
        offset: Any = 0,
        region: Any = None,
        out: torch.Tensor | None = None,
        device: Any = None,
        **parameters: Any,
    ) -> torch.Tensor:
        if _eager.is_unobserved(key) and _is_for_the_cpu(device, out):
            given = defaults | parameters
            if len(given) == len(defaults):
                drawn = read(key, shape, dtype, offset, region, out, *given.values())
                if drawn is not None:
                    return drawn
        seed = _arguments.seed_argument(key)
        offsets, number = _arguments.integer_arguments(offset, "offset")
        operands: list[Any] = []
        for name, value in {**defaults, **parameters}.items():
            if name not in defaults:
                raise TypeError(f"{own_name}() got an unexpected keyword argument {name!r}")
            if value is None and name not in parameters:
                raise TypeError(f"{own_name}() missing 1 required keyword-only argument: {name!r}")
            convert = _arguments.real_arguments if name in reals else _arguments.integer_arguments
            operands += convert(value, name)
        tensors = [each for each in operands if isinstance(each, torch.Tensor)]
        rows = [] if offsets is None else list(offsets.shape)
        if out is not None and not isinstance(out, torch.Tensor):
            raise wrong_type("out", "a tensor", out)

        if shape is not None:
            lengths = _lengths(shape)
        else:
            lengths = _common_shape(tensors) if out is None else list(out.shape[len(rows) :])
            if rows and out is None:
                _check_unambiguous(rows, dict(zip(defaults, operands[::2], strict=True)), lengths)
        picked = []
        if region is not None:
            part, start, steps = select(tuple(lengths), region)
            lengths, picked = list(part), [start, *steps]
        if dtype is None:
            dtype = default_type if out is None else out.dtype
            if out is None and has_location and not torch.compiler.is_compiling():
                _check_precision(distribution, defaults | parameters)
        # A list became a tensor on the host, which says nothing of where the result belongs.
        placed = [each for each in (offset, *parameters.values()) if isinstance(each, torch.Tensor)]
        where = result_device(device, placed if out is None else [out])
        element = torch_type(dtype)
        if out is not None:
            _check_out(out, rows + lengths, element, where)
        offsets, *operands = [_arguments.beside(each, where) for each in (offsets, *operands)]
        result: torch.Tensor = operator(
            seed, offsets, number, lengths, picked, element, where, *operands
        )
        return result if out is None else out.copy_(result)

    carried = "`mean` and `std` carry" if own_name == "normal" else "No argument carries"
    draw.__doc__ = docstring(distribution, _DOCSTRING.replace("GRADIENTS", f"{carried} gradients."))
    name_after(distribution, draw)
    return draw


def _check_unambiguous(
    rows: list[int], parameters: dict[str, torch.Tensor | None], common: list[int]
) -> None:
    """Lengths may be symbols here, and comparing those must not add a guard."""
    for name, tensor in parameters.items():
        if tensor is not None and tensor.ndim >= len(rows):
            pairs = zip(rows, tensor.shape, strict=False)
            if all([statically_known_true(own == other) for own, other in pairs]):  # noqa: C419
                raise ambiguity(name, tuple(rows), tuple(tensor.shape), tuple(common))


def _check_precision(distribution: Distribution, given: dict[str, Any]) -> None:
    """The operator is always told a type, so it cannot know that the caller chose none."""
    locations = [given[name] for name in distribution.locations]
    if all(_is_zero_or_narrow(each) for each in locations):
        return
    tensors = [each for each in given.values() if isinstance(each, torch.Tensor)]
    if not tensors or (_eager.has_values() and not any(each.is_meta for each in tensors)):
        plan(distribution, list(given.values()), NO_KEY)


def _is_zero_or_narrow(location: Any) -> bool:
    if isinstance(location, torch.Tensor):
        return location.is_floating_point() and location.itemsize < 8
    return type(location) in (int, float) and location == 0


def _is_for_the_cpu(device: object, out: object) -> bool:
    is_cpu = device is None or (type(device) in (str, torch.device) and str(device) == "cpu")
    return is_cpu and (out is None or isinstance(out, torch.Tensor))


def _check_out(
    out: torch.Tensor, shape: list[int], dtype: torch.dtype, device: torch.device
) -> None:
    if list(out.shape) != shape:
        raise ConfigurationError(f"out must have shape {tuple(shape)}, not {tuple(out.shape)}")
    if out.dtype != dtype:
        raise InputTypeError(f"dtype is {dtype}, but out holds {out.dtype}")
    if out.device != device:
        raise ConfigurationError(f"device is {device}, but out is on {out.device}")


DRAWS = {name: _public(each) for name, each in PUBLIC.items() if not each.is_vector}
