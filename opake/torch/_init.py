"""Initialises a module's parameters, each from its own name."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import torch
from torch import nn
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.modules.batchnorm import _NormBase

from opake._core.checks import wrong_type
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import fold_in
from opake.torch._default_init import Law, default_law, has_own_rule
from opake.torch._initialiser import Initialiser, drawing_for, fill
from opake.torch._names import unwrapped

_Module = TypeVar("_Module", bound=nn.Module)


@eager
def init_(
    module: _Module,
    key: Key,
    rule: Callable[[str, nn.Parameter, Any], Any] | None = None,
    *,
    using: Callable[..., Any] | None = None,
) -> _Module:
    """Initialise each parameter from ``fold_in(key, name)``, so that no layer moves another.

    A model that has its own ``init_weights()``, as those of transformers do, gets that. Otherwise
    the laws are torch's own, for its standard layers, whose running statistics are reset too. Any
    other parameter is an error, before one is written. A tied parameter goes by its first name.
    Each rank fills its own shard of a DTensor, with the values of the unsharded model.

    Parameters
    ----------
    module : torch.nn.Module
        Its parameters are filled in place.
    key : RngKey or SecretKey
        The same key always gives the same result.
    rule : callable, optional
        ``rule(name, parameter, key)`` gets the folded key, under ``torch.no_grad()``. It fills the
        parameter, or returns all its values. None keeps what is there, and ``NotImplemented`` asks
        for what `using` gave, or else torch's default, or else what ``init_weights()`` gives.
        With a rule, a layer's running statistics are reset only if a parameter of it asks for that.
    using : callable, optional
        An initialiser written for torch's generator, called as ``using(module)``, or as ``using()``
        if it takes no argument. It runs over the default, and each of its draws is keyed by the
        parameter that it goes into. It is called twice, first as a rehearsal that writes nothing.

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
    >>> _ = init_(small, key(0), using=lambda model: nn.init.orthogonal_(model[0].weight))
    """
    source_of(key)
    if not isinstance(module, nn.Module):
        raise wrong_type("module", "a torch.nn.Module", module)
    for name, function in ("rule", rule), ("using", using):
        if function is not None and not callable(function):
            raise wrong_type(name, "callable", function)
    for name, tensor in itertools.chain(module.named_parameters(), module.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise ConfigurationError(f"module's {name} is lazy; run one forward pass first")
    with torch.no_grad():
        if rule is not None and using is None:
            _by_rule(module, key, rule)
        else:
            _by_initialiser(module, key, rule, using)
    return module


def _by_initialiser(module: nn.Module, key: Key, rule: Any, using: Any) -> None:
    initialiser = Initialiser(module, key, using)
    entries = _entries(module, key)
    unwritten = [each for each in entries if each.name not in initialiser.written]
    lawless = [each for each in unwritten if each.law() is None]
    _ask_first(lawless, rule, set)
    for layer in module.modules():  # those without parameters too
        if isinstance(layer, _NormBase) and not has_own_rule(layer):
            layer.reset_running_stats()
    # An initialiser may scale a parameter, or fill just a part, so torch's law comes first.
    for entry in entries:
        entry.fill()
    initialiser.run(initialiser.written)
    for entry in _entries(module, key) if rule else []:
        if entry.name not in [each.name for each in lawless]:
            entry.ask(rule)


def _by_rule(module: nn.Module, key: Key, rule: Any) -> None:
    entries = _entries(module, key)
    initialiser = functools.cache(lambda: Initialiser(module, key, None))
    lawless = [each for each in entries if each.law() is None]
    if declined := _ask_first(lawless, rule, lambda: initialiser().written):
        initialiser().run(declined)
    for entry in entries:
        if entry.law() is not None and not entry.ask(rule):
            entry.fill()


def _ask_first(entries: list["_Entry"], rule: Any, covered: Callable[[], set[str]]) -> set[str]:
    """Let the rule fill the parameters that have no law, and return the names that it declined.

    If one of those is not covered in another way, every parameter is put back.
    """
    before = [entry.parameter.clone() for entry in entries]
    try:
        declined = [entry for entry in entries if rule is None or not entry.ask(rule)]
        for entry in declined:
            if entry.name not in covered():
                entry.refuse()
    except Exception:
        for entry, values in zip(entries, before, strict=True):
            entry.parameter.copy_(values)
        raise
    return {entry.name for entry in declined}


def _entries(module: nn.Module, key: Key) -> list["_Entry"]:
    return [_Entry(module, key, *each) for each in module.named_parameters()]


class _Entry:
    def __init__(self, root: nn.Module, key: Key, path: str, parameter: nn.Parameter) -> None:
        *steps, self._attribute = path.split(".")
        self.name, self.parameter = unwrapped(path), parameter
        self._root_key, self._key = key, fold_in(key, self.name)
        self._owners = list(itertools.accumulate(steps, getattr, initial=root))

    def law(self) -> Law | None:
        """torch's own, if it has one for this layer and type."""
        if not self.parameter.is_floating_point() or self.parameter.itemsize < 2:
            return None
        return default_law(self._owners, self._attribute, self.parameter.shape)

    def refuse(self) -> NoReturn:
        if default_law(self._owners, self._attribute, self.parameter.shape) is not None:
            raise InputTypeError(
                f"module's {self.name} must hold floats, not {self.parameter.dtype}"
            )
        raise ConfigurationError(
            f"module's {self.name} has no default, as a parameter of "
            f"{type(self._owners[-1]).__name__}; give a rule that fills it, or returns None "
            "to keep it"
        )

    def ask(self, rule: Any) -> bool:
        """Whether the rule filled it."""
        with drawing_for(self._root_key, self.name, self.parameter):
            answer = rule(self.name, self.parameter, self._key)
        if answer is not NotImplemented and answer is not None and answer is not self.parameter:
            self._take(answer)
        return answer is not NotImplemented

    def fill(self) -> None:
        law = self.law()
        if law is None or self.parameter.is_meta:
            return
        fill(self.parameter, law.draw, self._key, **law.parameters)
        if isinstance(layer := self._owners[-1], _NormBase):
            layer.reset_running_stats()

    def _take(self, answer: object) -> None:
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
