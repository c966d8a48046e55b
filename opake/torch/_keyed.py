"""Keys every draw of an unchanged model."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from opake import random
from opake._core.checks import integer_between, wrong_type
from opake._core.keys import RngKey
from opake.exceptions import ConfigurationError, InputTypeError
from opake.torch._arguments import seed_argument
from opake.torch._block import Axis, Block, Model, Place, show_draws_to_the_compiler
from opake.torch._names import unwrapped
from opake.torch._offsets import offsets
from opake.torch._recomputation import wrap_checkpointing


def keyed(
    model: nn.Module, key: RngKey, *, batch_axes: Mapping[str, Axis] | None = None
) -> "Keyed":
    """Return a function that opens a block, in which `model` draws from `key`.

    Inside ``with noise(step=step, rows=sample_ids):``, a sample's dropout and other noise depend
    on the key, the step, its id and the place in the model. They do not depend on the rest of the
    batch, or on padding at the end of an axis. `rows` takes what `opake.random.offsets` does.
    Without it, draws follow the step alone. A draw that cannot be keyed is an error.

    Parameters
    ----------
    model : torch.nn.Module
        It is not changed. Its modules are named now, so call this once they are all there.
    key : RngKey
        The same on every rank.
    batch_axes : dict, optional
        For a module's name, the axis that holds the batch in its draws and in those of the modules
        within it. "merged" is for a first axis that was reshaped from (batch, length). With None,
        the draws ignore the ids. The default is the first axis, except in torch's transformer
        layers that are not ``batch_first``.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> model = torch.nn.Dropout(0.5)
    >>> noise = keyed(model, key(0))
    >>> with noise(step=3, rows=["ada", "bob"]):
    ...     both = model(torch.ones(2, 50))
    >>> with noise(step=3, rows=["bob"]):
    ...     model(torch.ones(1, 40)).equal(both[1:, :40])
    True
    """
    seed_argument(key)
    if not isinstance(model, nn.Module):
        raise wrong_type("model", "a torch.nn.Module", model)
    if batch_axes is not None and not isinstance(batch_axes, Mapping):
        raise wrong_type("batch_axes", "a dict from modules' names to axes", batch_axes)
    modules = dict(model.named_modules())
    names = {path: _name_of(path, modules) for path in modules}
    axes: dict[str, Axis] = {}
    for name, axis in (batch_axes or {}).items():
        if name not in names.values():
            raise ConfigurationError(f"batch_axes has {name!r}, which is no module's name")
        is_named = axis is None or (isinstance(axis, str) and axis == "merged")
        axes[name] = axis if is_named else integer_between(axis, f"batch_axes[{name!r}]", 0, 63)
    places: dict[str, Place] = {}
    for path, module in modules.items():
        name, outer = names[path], places[path.rpartition(".")[0]].axis if path else 0
        own_key = random.fold_in(key, "opake.torch.keyed", name)
        places[path] = Place(module, name, own_key, axes.get(name, _batch_axis(module, outer)))
    wrap_checkpointing()
    show_draws_to_the_compiler()
    return Keyed(Model(list(places.values())))


class Keyed:
    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, *, step: Any, rows: Any = None) -> Block:
        if isinstance(step, torch.Tensor):
            if step.ndim or step.is_floating_point():
                raise ConfigurationError(f"step must be one integer, not {step.dtype} {step.shape}")
        elif not torch.compiler.is_compiling():
            step = integer_between(step, "step", 0, 2**63 - 1)
        return Block(self._model, offsets(step), None if rows is None else _hashed(step, rows), {})


def _hashed(step: Any, rows: Any) -> torch.Tensor:
    try:
        if isinstance(rows, torch.Tensor):
            hashed = offsets(step, rows)
        else:
            hashed = torch.tensor(random.offsets(step, rows).view("int64"))
    except InputTypeError as error:
        raise InputTypeError(str(error).replace("columns[1]", "rows")) from None
    if hashed.ndim != 1:
        raise ConfigurationError(f"rows must have one id for each sample, not {hashed.shape}")
    return hashed


def _name_of(path: str, modules: dict[str, nn.Module]) -> str:
    """DistributedDataParallel adds "module" to a path, a name too common to drop everywhere."""
    steps = path.split(".")
    outer = [modules[".".join(steps[:n])] for n in range(len(steps))]
    is_added = [isinstance(each, nn.parallel.DistributedDataParallel) for each in outer]
    return unwrapped(".".join([s for s, added in zip(steps, is_added, strict=True) if not added]))


def _batch_axis(module: nn.Module, outer: Axis) -> Axis:
    if outer is None:
        return None
    if isinstance(module, (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)):
        return 0 if module.self_attn.batch_first else 1
    return 0 if isinstance(module, nn.MultiheadAttention) else outer
