"""The operators for onnx's reference evaluator, on the keyed draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op

from opake._core.native import IeeeMode
from opake.exceptions import ConfigurationError, OpakeError
from opake.onnx import _operators
from opake.onnx._graphs import refusal
from opake.onnx._schemas import check_node
from opake.random import RngKey, bernoulli, categorical, normal, random_key, uniform

Array = NDArray[Any]
Settings = dict[str, Any]


def reference_ops() -> list[type[OpRun]]:
    """The operators for ``onnx.reference.ReferenceEvaluator(model, new_ops=reference_ops())``.

    They are the seven of the `ai.opake` domain, and a default-domain `RandomUniform` that takes
    the same attributes and offset.

    Examples
    --------
    >>> import numpy as np, onnx.reference
    >>> from opake.random import key
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 18]>'
    ...     "noise (float[4] x) => (float[4] y) { y = RandomNormalLike (x) }"
    ... )
    >>> seeded = make_deterministic(model, key(42))
    >>> evaluator = onnx.reference.ReferenceEvaluator(seeded, new_ops=reference_ops())
    >>> feeds = {"x": np.zeros(4, np.float32), "rng_offset": np.array(7)}
    >>> np.array_equal(evaluator.run(None, feeds), evaluator.run(None, feeds))
    True
    """
    return list(_OPERATORS)


def _shape(values: Settings, like: tuple[Array, ...], offset: Any) -> tuple[int, ...]:
    """A keyed draw puts the offsets' axis in front by itself."""
    return (like[0].shape if like else tuple(values["shape"]))[np.ndim(offset) :]


def _uniform(key: RngKey, offset: Any, dtype: Any, values: Settings, *like: Array) -> list[Array]:
    low, high = values["low"], values["high"]
    return [
        uniform(key, _shape(values, like, offset), low=low, high=high, dtype=dtype, offset=offset)
    ]


def _normal(key: RngKey, offset: Any, dtype: Any, values: Settings, *like: Array) -> list[Array]:
    mean, std = values["mean"], values["scale"]
    return [
        normal(key, _shape(values, like, offset), mean=mean, std=std, dtype=dtype, offset=offset)
    ]


def _whole_words(p: Any) -> Any:
    """A chance as a whole number of words, since the operators never look at further bits."""
    with np.errstate(all="ignore"):
        return np.where((p > 0) & (p < 2.0**-20), np.floor(p * 2.0**32) / 2.0**32, p)


def _bernoulli(key: RngKey, offset: Any, dtype: Any, values: Settings, p: Array) -> list[Array]:
    chances = _whole_words(p.astype(np.float64))
    return [bernoulli(key, _shape(values, (p,), offset), p=chances, dtype=dtype, offset=offset)]


def _multinomial(
    key: RngKey, offset: Any, dtype: Any, values: Settings, logits: Array
) -> list[Array]:
    rows = logits.astype(np.float64)[:, None, :]
    shape = (len(logits), values["sample_size"])
    if np.ndim(offset) == 0:
        return [categorical(key, rows, shape, offset=offset).astype(dtype)]
    each = [
        categorical(key, row, shape[1], offset=own) for row, own in zip(rows, offset, strict=True)
    ]
    return [np.array(each, dtype).reshape(shape)]


def _dropout(
    key: RngKey, offset: Any, dtype: Any, values: Settings, data: Array, ratio: Any, training: Any
) -> list[Array]:
    if not training:
        return [data, np.ones(data.shape, bool)]
    if not 0 <= ratio < 1:
        raise ConfigurationError(f"ratio must lie in [0, 1), not {ratio}")
    mask = bernoulli(key, _shape(values, (data,), offset), p=_whole_words(1 - ratio), offset=offset)
    working: Any = np.float64 if dtype == np.float64 else np.float32
    with np.errstate(all="ignore"):
        product = data.astype(working) * (mask * working(1 / (1 - ratio)))
        if dtype.itemsize == 1:
            product = numpy_helper.saturate_cast(product, dtype)
        return [np.asarray(product, dtype), mask]


_DRAWS: dict[str, Callable[..., list[Array]]] = {
    "RandomUniform": _uniform,
    "RandomUniformLike": _uniform,
    "RandomNormal": _normal,
    "RandomNormalLike": _normal,
    "Bernoulli": _bernoulli,
    "Multinomial": _multinomial,
    "Dropout": _dropout,
}


class _Operator(OpRun):
    # Otherwise the evaluator applies the standard schema of the same name.
    op_schema = None

    def _run(self, *given: Any, **attributes: Any) -> tuple[Array, ...]:
        with IeeeMode():
            return self._run_node(self._bound_node(attributes), given)

    def _run_node(self, node: NodeProto, given: tuple[Any, ...]) -> tuple[Array, ...]:
        arrays = {
            name: np.asarray(value)
            for name, value in zip(node.input, given, strict=True)
            if name and value is not None
        }
        # A function's caller may have omitted an input.
        node.input[:] = [name if name in arrays else "" for name in node.input]
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        }
        element = check_node(
            node, types, self.run_params["opsets"].get(node.domain, 1) if node.domain else 1
        )
        assert element is not None
        dtype = helper.tensor_dtype_to_np_dtype(element)
        positions = range(_operators.offset_position(node.op_type) + 1)
        inputs: list[Any] = [arrays.get(_operators.input_name(node, at)) for at in positions]
        given_offset = inputs.pop()
        offset: Any = 0 if given_offset is None else given_offset
        if node.op_type == "Dropout":
            inputs[1:] = 0.5 if inputs[1] is None else float(inputs[1]), bool(inputs[2])
        values = _operators.settings(node.op_type, node.attribute)
        key = _operators.key_of(values)
        if key is None and node.op_type != "Multinomial":
            results = self._run_standard(node, inputs, dtype)
        else:
            if key is None:  # onnx has no Multinomial of its own to fall back on.
                seed = np.float32(values.get("seed", np.nan))
                key, offset = random_key() if np.isnan(seed) else RngKey(seed.view("u4")), 0
            try:
                results = _DRAWS[node.op_type](key, offset, dtype, values, *inputs)
            except OpakeError as error:
                raise refusal(node, error) from None
        return tuple(results[: len(list(filter(None, node.output)))])

    def _bound_node(self, attributes: dict[str, Any]) -> NodeProto:
        """A copy of the node, with the values of the attributes that a function links."""
        node = NodeProto()
        node.CopyFrom(self.onnx_node)
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                name, kind = attribute.name, attribute.type
                attribute.CopyFrom(helper.make_attribute(name, attributes[name], attr_type=kind))
        return node

    def _run_standard(self, node: NodeProto, inputs: list[Any], dtype: Any) -> list[Array]:
        _operators.make_standard(node)
        standard = load_op("", node.op_type, _operators.EXTENDED_OPSET)(node, self.run_params)
        output, *mask = standard.run(*inputs)
        return [output.astype(dtype, copy=False), *mask]


# The evaluator finds an operator by its class's name.
_OPERATORS: list[type[OpRun]] = [
    type(op_type, (_Operator,), {"op_domain": domain, "__module__": __name__})
    for domain, op_type in [*((_operators.DOMAIN, name) for name in _DRAWS), ("", "RandomUniform")]
]
