"""Registers an operator with every part of torch. Exported programs hold its name and schema."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._functorch import partitioners
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from opake.exceptions import ConfigurationError

_LIBRARY: Any = torch.library.Library("opake", "DEF")  # type: ignore[no-untyped-call]

Arguments = dict[str, Any]

# A step often moves on before the backward pass. Inductor would drop a mere clone, and save the
# counter itself, so that the gradient silently had the next step's mask.
_LIBRARY.define("_snapshot(Tensor offsets) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
_LIBRARY.impl("_snapshot", torch.clone, "CompositeExplicitAutograd")
_snapshot = torch.ops.opake._snapshot.default
torch.library.register_fake(_snapshot, torch.empty_like, lib=_LIBRARY)
torch.library.register_vmap(_snapshot, lambda _, dims, x: (_snapshot(x), dims[0]), lib=_LIBRARY)
_choose_saved = partitioners.choose_saved_values_set


def _choose_snapshots_too(graph: Any, node_info: Any, *args: Any, **kwargs: Any) -> Any:
    """With no memory budget, the compiler saves only the inputs, whatever a node asks for."""
    saved = _choose_saved(graph, node_info, *args, **kwargs)
    if kwargs.get("memory_budget") != 0:
        return saved
    return [*saved, *[node for node in node_info.required_fw_nodes if node.target is _snapshot]]


partitioners.choose_saved_values_set = _choose_snapshots_too  # type: ignore[assignment]


def define(
    name: str,
    schema: Mapping[str, str],
    kernel: Callable[[Arguments], torch.Tensor],
    fake: Callable[[Arguments], torch.Tensor],
    batched: Callable[[Arguments, Arguments, int], None],
    derivatives: Mapping[str, Callable[[Arguments, torch.Tensor], torch.Tensor]],
) -> Any:
    """Register an operator. `schema` has the types of the arguments after the offsets.

    ``batched(arguments, dims, size)`` puts vmap's axis first in the tensors other than the offsets.
    A derivative multiplies a tensor by the result's slope in one argument, element by element.
    """
    types = {"seed": "SymInt[]", "offsets": "Tensor?", "offset": "SymInt[]", **schema}
    listed = ", ".join(f"{kind} {argument}" for argument, kind in types.items())
    _LIBRARY.define(f"{name}({listed}) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
    operator = getattr(torch.ops.opake, name).default

    def named(values: Sequence[Any]) -> Arguments:
        return dict(zip(types, values, strict=True))

    def vmap_rule(info: Any, dims: Sequence[Any], *values: Any) -> tuple[torch.Tensor, int]:
        arguments, axes = named(values), named(dims)
        if axes["offsets"] is None and info.randomness == "different":
            raise ConfigurationError(
                "vmap asks for different randomness, but every sample has the same offset; "
                "map over an offset too"
            )
        offsets = offset_tensor(arguments)
        arguments["offsets"] = batch_first(offsets, axes["offsets"], info.batch_size)
        batched(arguments, axes, info.batch_size)
        return operator(*arguments.values()), 0

    def without_values(*values: Any) -> torch.Tensor:
        """One meta argument sends a call here, and a real result would be memory never written."""
        arguments = named(values)
        result = fake(arguments)
        for argument, value in arguments.items():
            is_meta = isinstance(value, torch.Tensor) and value.device.type == "meta"
            if is_meta and result.device.type != "meta":
                own = "offset" if argument == "offsets" else argument.removesuffix("_tensor")
                raise ConfigurationError(
                    f"{own} is on the meta device, so it has no values for a result on "
                    f"{result.device}"
                )
        return result

    _LIBRARY.impl(name, lambda *values: kernel(named(values)), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, _autograd_kernel(operator, named, derivatives), "Autograd")
    torch.library.register_fake(operator, without_values, lib=_LIBRARY)
    torch.library.register_vmap(operator, vmap_rule, lib=_LIBRARY)
    return operator


def traceable(operator: Any) -> Callable[..., torch.Tensor]:
    """`torch.jit.trace` cannot record a device, so it gets a twin that takes the device's name."""
    name, schema = operator.name().removeprefix("opake::"), str(operator._schema)
    place = [each.name for each in operator._schema.arguments].index("device")
    _LIBRARY.define(f"_{name}_traced" + schema[schema.index("(") :].replace("Device ", "str "))
    _LIBRARY.impl(f"_{name}_traced", operator, "CompositeImplicitAutograd")
    twin = getattr(torch.ops.opake, f"_{name}_traced").default

    def call(*values: Any) -> Any:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return twin(*values[:place], str(values[place]), *values[place + 1 :])
        return operator(*values)

    return call


def offset_tensor(arguments: Arguments) -> torch.Tensor:
    offsets: torch.Tensor | None = arguments["offsets"]
    if offsets is not None:
        return offsets
    high, low = arguments["offset"]
    device = arguments["device"] if "device" in arguments else arguments["x"].device
    return torch.full((), high, dtype=torch.int64, device=device).mul(2**32).add(low)


def batch_first(tensor: torch.Tensor, dim: int | None, size: int, ndim: int = 0) -> torch.Tensor:
    """Move vmap's axis to the front, and put axes of length 1 after it to make `ndim`."""
    moved = tensor.expand(size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
    return moved[(slice(None), *[None] * (ndim - moved.ndim))]


def _autograd_kernel(
    operator: Any,
    named: Callable[[Sequence[Any]], Arguments],
    derivatives: Mapping[str, Callable[[Arguments, torch.Tensor], torch.Tensor]],
) -> Callable[..., Any]:
    """`torch.library.register_autograd` fails under `func.grad`, and gives `func.jvp` zeros.

    A single-level function is what torch's own operators have, and works under every transform.
    """

    def forward(*values: Any) -> Any:
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for outer transforms
            return untracked(values)

    def untracked(values: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*values)

    def setup_context(context: Any, inputs: Sequence[Any], output: torch.Tensor) -> None:
        arguments = named(inputs)
        tensors = {n: x for n, x in arguments.items() if isinstance(x, torch.Tensor)}
        context.forms = {n: (x.shape, x.dtype, x.device) for n, x in tensors.items()}
        context.result = {"shape": output.shape, "dtype": output.dtype, "device": output.device}
        context.arguments = arguments | dict.fromkeys(tensors)
        context.save_for_backward(arguments["offsets"])
        context.save_for_forward(arguments["offsets"])

    def restored(context: Any) -> Arguments:
        arguments: Arguments = context.arguments | {"offsets": context.saved_tensors[0]}
        return arguments

    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        arguments, results = restored(context), dict.fromkeys(context.arguments)
        for name, is_needed in named(context.needs_input_grad).items():
            if is_needed:
                shape, dtype, device = context.forms[name]
                term = derivatives[name](arguments, gradient)
                if term.shape != shape:  # a sum in 16 bits could overflow
                    term = term.to(torch.promote_types(term.dtype, dtype)).sum_to_size(shape)
                results[name] = term.to(device, dtype)
        return tuple(results.values())

    def jvp(context: Any, *tangents: torch.Tensor | None) -> Any:
        arguments, result = restored(context), context.result
        terms = [
            derivatives[name](
                arguments, each.to(result["device"], result["dtype"]).expand(result["shape"])
            )
            for name, each in named(tangents).items()
            if each is not None and name in derivatives
        ]
        return torch.stack(terms).sum(0)

    methods: Any = forward, setup_context, backward, jvp
    function: Any = type(
        operator.name().replace("::", "_"),
        (_SingleLevelFunction,),
        {method.__name__: staticmethod(method) for method in methods},
    )

    def kernel(*values: Any) -> Any:
        if not any(map(_is_tracked, values)):
            return untracked(values)
        for name, value in named(values).items():
            if name not in derivatives and _is_tracked(value):
                raise ConfigurationError(
                    f"{name.removesuffix('_tensor')} requires a gradient, which "
                    f"{operator.name()} cannot carry to it; detach it, or use torch.no_grad()"
                )
        seed, offsets, *rest = values
        with enable_single_level_autograd_function():
            return function.apply(seed, None if offsets is None else _snapshot(offsets), *rest)

    return kernel


def _is_tracked(value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    has_tangent = forward_ad.unpack_dual(value).tangent is not None  # type: ignore[no-untyped-call]
    return has_tangent or (value.requires_grad and torch.is_grad_enabled())
