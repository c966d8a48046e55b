"""Initialises a module's parameters, each from its own name."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.modules.batchnorm import _NormBase

from opake._core.checks import wrong_type
from opake._core.dtypes import element_type
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake.distributed import fill_dtensor
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import fold_in, uniform
from opake.torch._default_init import Law, default_law, has_own_rule

_Module = TypeVar("_Module", bound=nn.Module)

#: What torch.compile, activation checkpointing and FSDP put into names.
_WRAPPERS = "_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"


@eager
def init_(
    module: _Module, key: Key, rule: Callable[[str, nn.Parameter, Any], Any] | None = None
) -> _Module:
    """Initialise each parameter from ``fold_in(key, name)``, so that no layer moves another.

    The default laws are torch's own, for its standard layers, whose running statistics are reset
    too. Any other parameter is an error. A tied parameter goes by its first name. Each rank fills
    its own shard of a DTensor, with the values of the unsharded model.

    Parameters
    ----------
    module : torch.nn.Module
        Its parameters are filled in place.
    key : RngKey or SecretKey
        The same key always gives the same result.
    rule : callable, optional
        ``rule(name, parameter, key)`` gets the folded key, under ``torch.no_grad()``. It fills the
        parameter, or returns all its values, or returns ``NotImplemented`` to ask for the default.
        With a rule, a layer's running statistics are reset only if a parameter of it asks for that.

    Returns
    -------
    torch.nn.Module
        `module`.

    Examples
    --------
    >>> from torch import nn
    >>> from opake.random import key
    >>> small = init_(nn.Sequential(nn.Linear(4, 4)), key(0))
    >>> large = init_(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2)), key(0))
    >>> small[0].weight.equal(large[0].weight)
    True
    """
    source_of(key)
    if not isinstance(module, nn.Module):
        raise wrong_type("module", "a torch.nn.Module", module)
    if rule is not None and not callable(rule):
        raise wrong_type("rule", "callable", rule)
    for name, tensor in itertools.chain(module.named_parameters(), module.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise ConfigurationError(f"module's {name} is lazy; run one forward pass first")
    entries = [_Entry(module, *each) for each in module.named_parameters()]
    if rule is None:
        for entry in entries:
            entry.default()
        for layer in module.modules():  # those without parameters too
            if isinstance(layer, _NormBase) and not has_own_rule(layer):
                layer.reset_running_stats()
    with torch.no_grad():
        for entry in entries:
            own_key = fold_in(key, entry.name)
            answer = NotImplemented if rule is None else rule(entry.name, entry.parameter, own_key)
            if answer is NotImplemented:
                entry.fill(own_key)
            elif answer is not None and answer is not entry.parameter:
                entry.take(answer)
    return module


class _Entry:
    def __init__(self, root: nn.Module, path: str, parameter: nn.Parameter) -> None:
        *steps, self._attribute = path.split(".")
        self.name = ".".join([step for step in path.split(".") if step not in _WRAPPERS])
        self.parameter = parameter
        self._owners = list(itertools.accumulate(steps, getattr, initial=root))

    def default(self) -> Law:
        law = default_law(self._owners, self._attribute, self.parameter.shape)
        if law is None:
            raise ConfigurationError(
                f"module's {self.name} has no default, as a parameter of "
                f"{type(self._owners[-1]).__name__}; give a rule that fills it"
            )
        if element_type(self.parameter.dtype, f"the dtype of {self.name}").kind != "f":
            raise InputTypeError(
                f"module's {self.name} must hold floats, not {self.parameter.dtype}"
            )
        return law

    def fill(self, key: Key) -> None:
        (draw, parameters), layer = self.default(), self._owners[-1]
        if self.parameter.is_meta:
            return
        # A 16-bit uniform has few levels and a low mean, so it is drawn in float32 and rounded.
        is_narrow = draw is uniform and self.parameter.itemsize == 2
        out = torch.empty_like(self.parameter, dtype=torch.float32) if is_narrow else self.parameter
        if isinstance(out, DTensor):
            fill_dtensor(draw, key, out, **parameters)
        else:
            draw(key, out=out, **parameters)
        if is_narrow:
            self.parameter.copy_(out)
        if isinstance(layer, _NormBase):
            layer.reset_running_stats()

    def take(self, answer: object) -> None:
        parameter = self.parameter
        if getattr(answer, "shape", None) != parameter.shape:
            raise ConfigurationError(
                f"rule must return None, NotImplemented or values of shape "
                f"{tuple(parameter.shape)} for {self.name}"
            )
        values = torch.as_tensor(answer)
        if isinstance(parameter, DTensor) and not isinstance(values, DTensor):
            values = distribute_tensor(values, parameter.device_mesh, parameter.placements)
        parameter.copy_(values)
