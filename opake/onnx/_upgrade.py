"""Puts a model's random nodes in Philox mode."""

import itertools
from collections.abc import Iterator

from onnx import ModelProto, NodeProto, TensorProto, helper

from opake._core.checks import flag, wrong_type
from opake._core.keys import seed_of
from opake.exceptions import ConfigurationError
from opake.onnx import _graphs, _operators
from opake.onnx._graphs import refusal
from opake.onnx._offsets import feed_offsets, spread_offset
from opake.onnx._schemas import check_node
from opake.onnx._sites import BITWISE_OPSET, Site, find_sites, working_copy
from opake.onnx._weights import restore_weights
from opake.random import RngKey, fold_in

_TAG = "opake.onnx.node"

# onnxruntime's own random operators, which its optimiser can leave in a saved model.
_FOREIGN = {
    ("com.microsoft", op_type)
    for op_type in ("BiasDropout", "BitmaskBiasDropout", "BitmaskDropout", "Sampling")
}


def make_deterministic(
    model: ModelProto,
    key: RngKey,
    *,
    offset_input: str | None = "rng_offset",
    optional_offset: bool = False,
    per_row: bool = False,
) -> ModelProto:
    """Copy a model, with every random node in Philox mode under a seed of its own.

    Each iteration of a `Loop` or `Scan` draws fresh values. So does each call of a local function,
    since functions that hold random nodes are inlined. Nodes already in Philox mode stay as they
    are, and a model with nothing to convert gains no input.

    Parameters
    ----------
    model : onnx.ModelProto
        It is left as it is.
    key : RngKey
        Node ``n`` gets ``fold_in(key, "opake.onnx.node", n)``, in place of any seed it had.
    offset_input : str or None, default "rng_offset"
        The name of a new int64 scalar input, which numbers the run. None means a constant 0.
    optional_offset : bool, default False
        Give that input a default of 0, so that the model's existing callers keep working.
    per_row : bool, default False
        Make it a vector, with an offset for each row. A row's values then do not depend on its
        batch. Every random node's first axis must be the batch. This takes version 2 of the domain.

    Raises
    ------
    ConfigurationError
        If a node cannot be converted. The message names it.

    Examples
    --------
    >>> import onnx
    >>> from opake.random import key
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 18]>'
    ...     "noise (float[4] x) => (float[4] y) { y = RandomNormalLike (x) }"
    ... )
    >>> [each.name for each in make_deterministic(model, key(42)).graph.input]
    ['x', 'rng_offset']
    """
    return upgrade(model, key, offset_input, optional_offset, per_row)[0]


def upgrade(
    model: ModelProto, key: RngKey, offset_input: str | None, optional_offset: bool, per_row: bool
) -> tuple[ModelProto, list[str]]:
    """The new model, and a description of each node that changed."""
    seed_of(key, "key", "the seeds are written into the model, for anyone to read")
    optional_offset, per_row = flag(optional_offset, "optional_offset"), flag(per_row, "per_row")
    if offset_input is None and (optional_offset or per_row):
        raise ConfigurationError("optional_offset and per_row need an offset_input, not None")
    if not isinstance(offset_input, str | None):
        raise wrong_type("offset_input", "a string or None", offset_input)
    if offset_input == "":
        raise ConfigurationError("offset_input must not be empty; None means a constant 0")
    copy = working_copy(model, _needs_seed)
    _refuse_old_dropouts(copy)
    sites = find_sites(copy, _needs_seed)
    if sites:
        if offset_input is not None:
            _add_input(copy, offset_input, optional_offset, per_row)
        _operators.import_domain(copy, 2 if per_row else 1)
        for site in sites:
            check_node(site.node, site.types, site.version)
        opset = _graphs.import_opset(copy, "", BITWISE_OPSET)
        feed_offsets(copy.graph, opset, offset_input or "", _needs_seed, per_row)
        for site, seed in zip(sites, _unused_seeds(copy, key), strict=False):
            _seed(site.node, seed)
            _check_seeded(site, per_row)
        if optional_offset and per_row:
            if opset < 9:
                raise ConfigurationError("optional_offset with per_row needs opset 9 or later")
            names = _graphs.Names(copy.graph)
            for site in sites:
                spread_offset(site, names)
    restore_weights(copy, model)
    return copy, [_graphs.describe(site.node) for site in sites]


def _check_seeded(site: Site, per_row: bool) -> None:
    """Philox mode has rules of its own."""
    offset = _operators.input_name(site.node, _operators.offset_position(site.node.op_type))
    rows = {offset: helper.make_tensor_type_proto(TensorProto.INT64, [None])} if per_row else {}
    check_node(
        site.node, {**site.types, **rows} if rows else site.types, 2 if per_row else site.version
    )


def _needs_seed(node: NodeProto) -> bool:
    if (node.domain, node.op_type) in _FOREIGN:
        raise refusal(node, f"this {node.domain} operator has no deterministic form")
    if not _operators.is_operator(node) or _operators.is_philox(node):
        return False
    # Without a training_mode, a Dropout only passes its input on.
    return node.op_type != "Dropout" or bool(_operators.input_name(node, 2))


def _refuse_old_dropouts(model: ModelProto) -> None:
    """Before opset 7, a Dropout is in training mode unless it says otherwise."""
    entry = _graphs.opset_entry(model, "")
    if entry is None or entry.version >= 7:
        return
    for node in _graphs.walk(model.graph.node):
        if node.op_type == "Dropout" and node.domain in _graphs.STANDARD_DOMAINS:
            is_test = any(each.name == "is_test" and each.i for each in node.attribute)
            if not is_test:
                raise refusal(node, "in training mode, it needs opset 12 or later")


def _unused_seeds(model: ModelProto, key: RngKey) -> Iterator[int]:
    """A model may have been through here before, with the same key."""
    taken = {
        attribute.i
        for owner in (model.graph, *model.functions)
        for node in filter(_operators.is_philox, _graphs.walk(owner.node))
        for attribute in node.attribute
        if attribute.name == "seed_int64"
    }
    seeds = (_signed(fold_in(key, _TAG, number).seed) for number in itertools.count())
    return (seed for seed in seeds if seed not in taken)


def _add_input(model: ModelProto, name: str, has_default: bool, per_row: bool) -> None:
    for graph in (model.graph, *_graphs.graphs_within(model.graph)):
        if name in (*_graphs.defined_names(graph), *(value.name for value in graph.value_info)):
            raise ConfigurationError(f"offset_input {name!r} already names a value in the model")
    shape = [f"{name}_rows"] * per_row
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, shape))
    if has_default:
        model.graph.initializer.append(
            helper.make_tensor(name, TensorProto.INT64, [1] * per_row, [0])
        )
        model.ir_version = max(model.ir_version, 4)  # before which a caller could not override it


def _signed(seed: int) -> int:
    return (seed + 2**63) % 2**64 - 2**63


def _seed(node: NodeProto, seed: int) -> None:
    node.domain = _operators.DOMAIN
    _operators.remove_attributes(node, ("seed", *_operators.ADDED_ATTRIBUTES))
    node.attribute.append(helper.make_attribute("generator", _operators.PHILOX))
    node.attribute.append(helper.make_attribute("seed_int64", seed))
