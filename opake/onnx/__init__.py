"""Deterministic ONNX random operators, which run bit for bit on stock runtimes.

`make_deterministic` gives a model's random nodes seeds and an offset input. The result runs in
onnx's reference evaluator with `reference_ops`, and in a stock onnxruntime after `lower`.
"""

from opake._core.naming import publish
from opake._core.optional import require as _require

_require("onnx", "onnx")

from opake.onnx._cases import write_test_cases  # noqa: E402
from opake.onnx._downgrade import downgrade  # noqa: E402
from opake.onnx._from_torch import from_torch  # noqa: E402
from opake.onnx._lower import lower  # noqa: E402
from opake.onnx._reference import reference_ops  # noqa: E402
from opake.onnx._schemas import register_schemas  # noqa: E402
from opake.onnx._upgrade import make_deterministic  # noqa: E402

__all__ = [
    "downgrade",
    "from_torch",
    "lower",
    "make_deterministic",
    "reference_ops",
    "register_schemas",
    "write_test_cases",
]

publish(__name__)
