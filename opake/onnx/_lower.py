"""Rewrites a model into standard operators only."""

from onnx import ModelProto, TensorProto, helper

from opake._core.checks import flag
from opake._core.native import IeeeMode
from opake.onnx import _graphs, _operators
from opake.onnx._builder import Builder
from opake.onnx._calls import Call
from opake.onnx._downgrade import check_ours, is_ours, restore_standard
from opake.onnx._expansions import expand
from opake.onnx._opset import with_bitwise_operators
from opake.onnx._sites import Site, find_sites, static_shapes, working_copy
from opake.onnx._weights import restore_weights


def lower(model: ModelProto, *, int32: bool = False) -> ModelProto:
    """Copy a model, with its Philox nodes rewritten into standard operators that give their bits.

    The result runs on an unmodified runtime. Nodes whose generator is unspecified become the
    standard random operators. The rewrite needs opset 18, so an older model is converted to it.

    Each node checks known answers as it runs, and fails if the runtime gets them wrong. So lower
    last, after any conversion to float16 or quantisation.

    Parameters
    ----------
    model : onnx.ModelProto
        It is left as it is.
    int32 : bool, default False
        Use neither 64-bit arithmetic nor float64, for runtimes such as OpenVINO. It is slower, and
        takes only uniforms, normals and `Bernoulli`, outside loops, with offsets in [0, 2**30).

    Raises
    ------
    ConfigurationError
        If a node breaks its operator's rules, or its output's type cannot be inferred. The message
        names the node.

    Examples
    --------
    >>> import onnx
    >>> from opake.random import key
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 18]>'
    ...     "noise (float[4] x) => (float[4] y) { y = RandomNormalLike (x) }"
    ... )
    >>> {node.domain for node in lower(make_deterministic(model, key(42))).graph.node}
    {''}
    """
    return lower_and_list(model, flag(int32, "int32"))[0]


def lower_and_list(model: ModelProto, int32: bool) -> tuple[ModelProto, list[str]]:
    """The new model, and a description of each node that changed."""
    copy = working_copy(model, is_ours)
    if any(map(_operators.is_philox, _graphs.walk(copy.graph.node))):
        copy = with_bitwise_operators(copy)
    sites = find_sites(copy, is_ours)
    changes = [_graphs.describe(site.node) for site in sites]
    elements = [check_ours(site) for site in sites]
    names, shapes = _graphs.Names(copy.graph), static_shapes(copy, is_ours)
    # Going backwards keeps the earlier positions right.
    for site, element, known in reversed(list(zip(sites, elements, shapes, strict=True))):
        if not _operators.is_philox(site.node):
            restore_standard(copy, site)
        elif element is None:
            reason = f"the type of {site.node.input[0]!r} is unknown; declare it in value_info"
            raise _graphs.refusal(site.node, reason)
        else:
            if int32:
                _check_narrow(copy, site, element)
            dtype = helper.tensor_dtype_to_np_dtype(element)
            with IeeeMode():
                nodes = expand(Call(site.node, dtype, Builder(names, int32), known, site.version))
            _graphs.replace_node(site.graph, site.position, nodes)
    _operators.drop_domain(copy)
    restore_weights(copy, model)
    return copy, changes


def _check_narrow(model: ModelProto, site: Site, element: int) -> None:
    node = site.node
    if node.op_type == "Bernoulli":
        p = site.types.get(node.input[0])
        element = TensorProto.DOUBLE if p is None else p.tensor_type.elem_type
    draws = node.op_type != "Dropout" or _operators.input_name(node, 2)
    if draws and (node.op_type in ("Dropout", "Multinomial") or element == TensorProto.DOUBLE):
        raise _graphs.refusal(node, "its values need float64, which int32=True leaves out")
    if "Normal" in node.op_type and element == TensorProto.BFLOAT16:
        raise _graphs.refusal(node, "OpenVINO rounds to bfloat16 wrongly, so int32=True refuses it")
    loops = [each for each in _graphs.walk(model.graph.node) if each.op_type in ("Loop", "Scan")]
    if any(inner == node for inner in _graphs.walk(loops)):
        raise _graphs.refusal(
            node, "in a loop its offsets need 64 bits, which int32=True leaves out"
        )
