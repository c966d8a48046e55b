"""Code that passes strict mypy with NumPy's generator passes with both of opake's."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

HEADER = """
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
import opake

Doubles = NDArray[np.float64]
Singles = NDArray[np.float32]
"""

FOR_ALL = """
def with_{name}(doubles: Doubles, singles: Singles, size: int | None) -> np.random.Generator:
    rng = {make}(1)
    assert_type(rng.normal(0, 1), float)
    assert_type(rng.gamma([1.0, 2.0]), Doubles)
    assert_type(rng.integers(5, size=3), NDArray[np.int64])
    assert_type(rng.permutation(5), NDArray[np.int64])
    doubles = rng.permuted(doubles, out=doubles)
    assert_type(rng.bytes(5), bytes)
    assert_type(rng.standard_exponential(3, method="inv"), Doubles)
    rng.shuffle([1, 2])
    rng.shuffle(doubles, axis=1)
    rng.bit_generator.state = rng.bit_generator.state
    children: list[np.random.Generator] = rng.spawn(2)
    walker = rng
    walker = walker.spawn(1)[0]
"""
FLOATS = """
    assert_type(rng.{method}(), float)
    assert_type(rng.{method}(dtype=np.float32), float)
    assert_type(rng.{method}(3), Doubles)
    assert_type(rng.{method}(size=(2, 3), dtype="float64"), Doubles)
    assert_type(rng.{method}(doubles.shape, np.float32), Singles)
    assert_type(rng.{method}(3, "f4"), Singles)
    assert_type(rng.{method}(3, singles.dtype), Singles)
    assert_type(rng.{method}(out=doubles), Doubles)
    assert_type(rng.{method}(dtype=np.float32, out=singles), Singles)
    rng.{method}(size)
    rng.{method}(2.5)  # type: ignore[call-overload]
"""
OUR_OWN = """
class Tensor:
    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

def with_tensors(rng: opake.PortableGenerator, tensor: Tensor) -> None:
    assert_type(rng.random(out=tensor), Tensor)
    assert_type(rng.standard_normal(3, np.float16), NDArray[np.float16])
    assert_type(rng.permuted(tensor, out=tensor), Tensor)
    assert_type(rng.bit_generator.jumped(), opake.Philox4x32)
    rng.standard_normal(3, "bfloat16", device="cuda")
    rng.shuffle(tensor)
"""
MAKERS = {
    "numpy": "np.random.default_rng",
    "default": "opake.default_rng",
    "portable": "opake.portable_rng",
}


def test_the_same_code_has_the_same_types(tmp_path):
    methods = "random", "standard_normal", "standard_exponential"
    floats = "".join(FLOATS.format(method=method) for method in methods)
    functions = [
        FOR_ALL.format(name=name, make=make) + floats + "    return rng\n"
        for name, make in MAKERS.items()
    ]
    (tmp_path / "sample.py").write_text("".join([HEADER, *functions, OUR_OWN]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "sample.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.startswith("Success"), done.stdout + done.stderr
