"""Prints what each lowered ONNX operator costs per element on onnxruntime, with one thread.

Beside it, timed in turn with it, is onnxruntime's own operator, whose values are unspecified.
The offset is fed, so that nothing random is computed while the session loads.
"""

import argparse
import platform
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, helper

from opake.onnx import lower, make_deterministic
from opake.random import key, uniform

Feeds = dict[str, np.ndarray]

CLASSES = 1000
ROWS = 16
REPEATS = 7


def cases(size: int) -> Iterator[tuple[str, np.dtype, list[np.ndarray], dict[str, Any]]]:
    """Each operator's name, type, inputs and attributes, for `size` elements of output."""
    for dtype in map(np.dtype, ("float32", "float64", "float16")):
        data = uniform(key(0), size, dtype=dtype)
        logits = uniform(key(0), (ROWS, CLASSES), dtype=dtype)
        fixed = {"shape": [size], "dtype": helper.np_dtype_to_tensor_dtype(dtype)}
        yield "RandomUniform", dtype, [], fixed
        yield "RandomUniformLike", dtype, [data], {}
        yield "RandomNormal", dtype, [], fixed
        yield "RandomNormalLike", dtype, [data], {}
        yield "Bernoulli", dtype, [data], {}
        yield "Multinomial", dtype, [logits], {"sample_size": size // ROWS}
        yield "Dropout", dtype, [data, np.array(0.1, np.float32), np.array(True)], {}


def standard_model(op_type: str, feeds: Feeds, attributes: dict[str, Any]) -> ModelProto:
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
        )
        for name, array in feeds.items()
    ]
    node = helper.make_node(op_type, list(feeds), ["y"], **attributes)
    graph = helper.make_graph([node], op_type, inputs, [helper.make_empty_tensor_value_info("y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def runner(model: ModelProto, feeds: Feeds) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda: session.run(None, feeds)


def best_seconds(runs: list[Callable[[], object]]) -> np.ndarray:
    def seconds(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return np.min([[seconds(run) for run in runs] for _ in range(REPEATS)], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=20, choices=range(4, 25), metavar="N")
    size = 2 ** parser.parse_args().log2_size
    onnxruntime.set_default_logger_severity(4)
    print(
        f"onnxruntime {onnxruntime.__version__}, {platform.machine()}, one thread, {size} elements"
    )
    print(f"Multinomial draws from {ROWS} rows of {CLASSES} classes.\n")
    print("| Operator | Type | Lowered, ns | onnxruntime's own, ns | Ratio |")
    print("|---|---|--:|--:|--:|")
    for op_type, dtype, inputs, attributes in cases(size):
        feeds = {f"x{position}": array for position, array in enumerate(inputs)}
        model = standard_model(op_type, feeds, attributes)
        lowered = lower(make_deterministic(model, key(1)))
        runs = [runner(lowered, feeds | {"rng_offset": np.array(1, np.int64)})]
        # onnxruntime draws in neither float16 nor, for Multinomial, float64.
        if dtype != np.float16 and (op_type != "Multinomial" or dtype == np.float32):
            runs.append(runner(model, feeds))
        ours, *own = best_seconds(runs) * 1e9 / size
        peer = f"{own[0]:.1f} | {ours / own[0]:.1f}" if own else "- | -"
        print(f"| {op_type} | {dtype} | {ours:.1f} | {peer} |")


if __name__ == "__main__":
    main()
