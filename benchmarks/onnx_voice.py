"""A Piper voice on onnxruntime and OpenVINO: its noise, its speed, and a sentence in a batch.

python -m benchmarks.onnx_voice en_US-ljspeech-medium.onnx

The voice is in rhasspy/piper-voices on Hugging Face. This needs onnxruntime and openvino.
"""

import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import openvino

from opake.onnx import lower, make_deterministic
from opake.random import integers, key

Run = Callable[[dict[str, Any]], list[Any]]


def on_onnxruntime(model: onnx.ModelProto) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda feeds: session.run(None, feeds)


def on_openvino(model: onnx.ModelProto) -> Run:
    core, settings = (
        openvino.Core(),
        {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1},
    )
    compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings)
    return lambda feeds: list(compiled(list(feeds.values())).values())


def sentences(*seeds: int) -> dict[str, Any]:
    phonemes = np.stack([integers(key(seed), 100, low=3, high=60) for seed in seeds])
    scales = np.float32([0.667, 1, 0.8])
    return {"input": phonemes, "input_lengths": np.full(len(seeds), 100), "scales": scales}


def timed(name: str, load: Callable[[onnx.ModelProto], Run], model: onnx.ModelProto) -> list[Any]:
    feeds = sentences(0) | ({"rng_offset": np.array(7)} if len(model.graph.input) > 3 else {})
    start = time.perf_counter()
    try:
        run = load(model)
        results = run(feeds)
    except RuntimeError as error:
        print(f"{name}: stopped, {' '.join(str(error).split())[-250:]}")
        return []
    if results[0].size == 0:
        print(f"{name}: no error, and no audio")
        return []
    first = time.perf_counter() - start
    best = min(timeit.repeat(lambda: run(feeds), number=1, repeat=7))
    each = best / results[0].size * 1e6
    print(f"{name}: {len(model.graph.node)} nodes, {first:.1f} s to start, {each:.2f} us a sample")
    return results


def main(path: str) -> None:
    voice = onnx.load(path)
    noises = [node.output[0] for node in voice.graph.node if node.op_type.startswith("Random")]
    voice.graph.output.extend(onnx.ValueInfoProto(name=name) for name in noises)
    seeded = make_deterministic(voice, key(1))
    timed("onnxruntime, original", on_onnxruntime, voice)
    expected = timed("onnxruntime, lowered", on_onnxruntime, lower(seeded))
    timed("OpenVINO, original", on_openvino, voice)
    timed("OpenVINO, lowered", on_openvino, lower(seeded))
    actual = timed("OpenVINO, int32", on_openvino, lower(seeded, int32=True))
    print("the same noise:", list(map(np.array_equal, actual[1:], expected[1:])))
    print("largest difference in the audio:", abs(actual[0] - expected[0]).max())

    run = on_onnxruntime(lower(make_deterministic(voice, key(1), per_row=True)))
    for seeds in [0], [0, 1], [1, 0]:
        _, durations, _ = run(sentences(*seeds) | {"rng_offset": np.array(seeds)})
        print(
            f"per_row, batch {seeds}: sentence 0's durations get", durations[seeds.index(0), 0, :3]
        )


if __name__ == "__main__":
    main(sys.argv[1])
