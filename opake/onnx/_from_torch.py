"""Exports a torch module whose draws are opake's."""

from typing import Any

from onnx import ModelProto

from opake._core.checks import wrong_type
from opake._core.optional import require
from opake.exceptions import ConfigurationError
from opake.onnx._graphs import walk
from opake.onnx._operators import STANDARD


def from_torch(module: Any, args: tuple[Any, ...], **export_options: Any) -> ModelProto:
    """Export a module that draws with `opake.torch`, as a model with ``ai.opake`` nodes.

    After `lower`, onnxruntime gives eager torch's bits for `dropout`, `uniform`, `normal`,
    `bernoulli` and `add_normal`, and for what `keyed` makes of those. An offset that comes from a
    tensor among `args` stays an input. Any other draw, of opake's or of torch's, is an error.

    Parameters
    ----------
    module : torch.nn.Module
        It is exported in the mode that it is in, so call ``train()`` to keep dropout.
    args : tuple
        Example inputs.
    **export_options
        For ``torch.onnx.export``, such as `dynamic_shapes` and `input_names`. `optimize` defaults
        to False, since it takes a factor that is near 1 for 1.

    Examples
    --------
    >>> import torch
    >>> import opake.torch
    >>> from opake.random import key
    >>> class Noisy(torch.nn.Module):
    ...     def forward(self, x, step, key=key(0)):
    ...         return opake.torch.dropout(key, x, 0.1, offset=step)
    >>> model = from_torch(Noisy().eval(), (torch.ones(4), torch.tensor(0)))
    >>> [node.op_type for node in model.graph.node if node.domain == "ai.opake"]
    ['Dropout']
    """
    torch = require("torch", "torch")
    from opake.onnx._torch_nodes import Nodes  # It imports torch, which is optional.

    if not isinstance(module, torch.nn.Module):
        raise wrong_type("module", "a torch.nn.Module", module)
    if export_options.get("f") is not None or not export_options.get("dynamo", True):
        raise ConfigurationError("from_torch takes neither f nor dynamo=False; save its result")
    options = {"dynamo": True, "optimize": False, "verbose": False} | export_options
    with Nodes().around(module):
        model: ModelProto = torch.onnx.export(module, args, **options).model_proto
    _refuse_torch_s_draws(model)
    return model


def _refuse_torch_s_draws(model: ModelProto) -> None:
    for node in walk([node for owner in (model.graph, *model.functions) for node in owner.node]):
        if node.op_type in STANDARD and not node.domain:
            raise ConfigurationError(
                f"module draws from torch's generator, in a {node.op_type} node; use opake.torch, "
                "or open a block of opake.torch.keyed in its forward"
            )
