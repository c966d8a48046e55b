"""Runs an initialiser that was written for torch's generator, with keyed draws."""

import collections
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from opake import random
from opake._core.keys import Key
from opake.distributed import fill_dtensor
from opake.exceptions import ConfigurationError
from opake.torch import _stand_ins
from opake.torch._names import unwrapped

#: A parameter's or a buffer's name, or else the number of a draw that has not reached one yet.
Owner = str | int


def fill(out: Tensor, draw: Callable[..., Any], key: Key, **parameters: Any) -> Tensor:
    if out.is_meta:
        return out
    # A 16-bit uniform has few levels and a low mean, so it is drawn in float32 and rounded.
    if draw is random.uniform and out.itemsize == 2:
        return out.copy_(fill(torch.empty_like(out, dtype=torch.float32), draw, key, **parameters))
    if isinstance(out, DTensor):
        return fill_dtensor(draw, key, out, **parameters)
    draw(key, out=out, **parameters)
    return out


class Initialiser:
    """The model's own ``init_weights``, and then `using`. It is rehearsed as it is made.

    The rehearsal writes nothing. It finds what cannot be keyed, which tensors would be written,
    and into which of them a draw such as ``torch.randn(shape)`` goes in the end.
    """

    def __init__(self, model: nn.Module, key: Key, using: Callable[..., Any] | None) -> None:
        self._model, self._key = model, key
        self._using = using
        self._functions = [each for each in _own_initialisers(model) if each != using]
        self._functions += [] if using is None else [using]
        self._destinations: dict[int, str] = {}
        self.written = self.run(set())

    def run(self, writable: set[str]) -> set[str]:
        """Write only the tensors of these names. Returns the names that it would have written."""
        if not self._functions:
            return set()
        before = {name: tensor.data for name, tensor in _tensors_of(self._model).items()}
        draws = _Draws(self._key, before, writable, self._destinations)
        written: set[str] = set()
        for function in self._functions:
            draws.written = set()
            self._call(function, draws, before, writable)
            if function is self._using and before and not draws.written:
                raise ConfigurationError(
                    "using wrote no parameter; if it is for one layer, pass "
                    "lambda model: model.apply(...)"
                )
            written |= draws.written
        return written

    def _call(
        self, function: Any, draws: "_Draws", before: dict[str, Tensor], writable: set[str]
    ) -> None:
        for part in (*self._model.modules(), *self._model.parameters(), *self._model.buffers()):
            vars(part).pop("_is_hf_initialized", None)  # transformers skips what has this mark.
        try:
            with draws:
                function(*([] if _takes_no_argument(function) else [self._model]))
        finally:
            # No operator shows an assignment, such as one to `weight.data`.
            for name, tensor in _tensors_of(self._model).items():
                if name in before and _storage(tensor) not in draws.names:
                    draws.note_write(name, [tensor])
                    tensor.data = tensor.data if name in writable else before[name]
                    draws.names[_storage(tensor)] = [name]


def drawing_for(key: Key, name: str, parameter: Tensor) -> TorchDispatchMode:
    """Keys whatever a rule draws from torch's generator, all by one name."""
    return _Draws(key, {name: parameter}, {name}, {}, name)


def _own_initialisers(module: nn.Module) -> Iterator[Callable[[], Any]]:
    own = getattr(module, "init_weights", None)
    if inspect.ismethod(own) and _takes_no_argument(own):
        yield own
    else:
        for child in module.children():
            yield from _own_initialisers(child)


def _takes_no_argument(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in parameters)


def _tensors_of(model: nn.Module) -> dict[str, Tensor]:
    named = itertools.chain(model.named_parameters(), model.named_buffers())
    return {unwrapped(path): tensor for path, tensor in named if tensor.layout == torch.strided}


def _storage(tensor: Tensor) -> object:
    """What a tensor and its views have in common. A sparse one has no storage."""
    if tensor.layout != torch.strided:
        return tensor
    return (tensor._local_tensor if isinstance(tensor, DTensor) else tensor).untyped_storage()


class _Draws(TorchDispatchMode):
    """Follows what each tensor was made from, so that each draw is keyed by its owner's name."""

    def __init__(
        self,
        key: Key,
        tensors: dict[str, Tensor],
        writable: set[str],
        destinations: dict[int, str],
        default: str = "",
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._key, self._writable, self._destinations = key, writable, destinations
        table: Any = WeakIdKeyDictionary
        self.names, self._owners = table(), table()
        for name, tensor in tensors.items():
            self.names[_storage(tensor)] = [*self.names.get(_storage(tensor), ()), name]
        self.written: set[str] = set()
        self._counts: collections.Counter[str] = collections.Counter()
        self._unowned, self._name = itertools.count(), default
        self._default = default

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        inputs = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        if is_random and name not in _stand_ins.STAND_INS:
            raise ConfigurationError(f"the initialiser calls {name}, which cannot be keyed")
        is_write = func._schema.is_mutable and torch.Tag.inplace_view not in func.tags
        targets = tree_leaves(kwargs.get("out", args[:1])) if is_write else []
        names = [n for x in targets for n in self.names.get(_storage(x), ())]
        for each in names:
            self.note_write(each, inputs)
        if not self._writable.issuperset(names):
            return targets[0] if func._schema.returns else None
        owners = self._owners_of(inputs)
        if is_random:
            owners = owners or [next(self._unowned)]
            first = owners[0]
            self._name = (
                first if isinstance(first, str) else self._destinations.get(first, self._default)
            )
            result = _stand_ins.run(_stand_ins.STAND_INS[name], self, args, kwargs)
        else:
            result = func(*args, **kwargs)
        for output in tree_leaves(result):
            if isinstance(output, Tensor):
                self._owners[_storage(output)] = owners
        return result

    def note_write(self, name: str, sources: list[Tensor]) -> None:
        self.written.add(name)
        for owner in self._owners_of(sources):
            if isinstance(owner, int):
                self._destinations.setdefault(owner, name)

    def _owners_of(self, tensors: list[Tensor]) -> list[Owner]:
        storages = map(_storage, tensors)
        owners = [self.names.get(each) or self._owners.get(each, ()) for each in storages]
        return list(dict.fromkeys(itertools.chain(*owners)))

    def draw(self, name: str, like: Tensor, dtype: torch.dtype, **parameters: Any) -> Tensor:
        key, offset = self._next_stream()
        out = torch.empty_like(like, dtype=dtype)
        return fill(out, getattr(random, name), key, offset=offset, **parameters)

    def permutation(self, like: Tensor) -> Tensor:
        key, offset = self._next_stream()
        return torch.as_tensor(random.permutation(key, len(like), offset=offset))

    def _next_stream(self) -> tuple[Key, int]:
        """Offset 0 belongs to torch's law for the parameter."""
        self._counts[self._name] += 1
        return random.fold_in(self._key, self._name), self._counts[self._name]
