"""What mypy --strict makes of the keyed draws. The types expected are those that a call returns."""

import subprocess
import sys
from pathlib import Path

import opake.random
from opake._distributions import PUBLIC
from tests.support.draw_table import TYPES, required_parameters
from tools import write_stubs

ROOT = Path(__file__).parents[2]

# torch's own annotations take a minute to read.
TORCH = """
from typing import Any
class dtype: ...
class device: ...
class Generator: ...
class Tensor:
    def __array__(self, dtype: Any = None) -> Any: ...
    def __index__(self) -> int: ...
    def __len__(self) -> int: ...
"""

SAMPLE = """
import functools
from collections.abc import Callable
from typing import Any, assert_type

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray

import opake
from opake.distributed import dask_array
from opake.random import *

k = key(0)

class OnGpu:
    __cuda_array_interface__: dict[str, Any]

def precise(array: NDArray[np.float16], tensor: torch.Tensor, gpu: OnGpu) -> None:
    assert_type(normal(k, 3, device="cpu"), NDArray[np.float32])
    assert_type(normal(k, 3, dtype=array.dtype), NDArray[np.float16])
    assert_type(normal(k, 3, dtype="bfloat16"), NDArray[Any])
    assert_type(normal(k, 3, dtype=torch.dtype()), NDArray[Any])
    assert_type(normal(k, 3, device="cuda"), Any)
    assert_type(normal(k, out=array), NDArray[np.float16])
    assert_type(normal(k, out=tensor), torch.Tensor)
    assert_type(normal(k, out=gpu), OnGpu)
    assert_type(add_normal(k, array, std=2), NDArray[np.float16])
    assert_type(add_normal(k, tensor), torch.Tensor)
    assert_type(add_normal(k, gpu, inplace=True), OnGpu)
    assert_type(add_normal(k, gpu), Any)
    permutation(k, tensor, region=tensor).sum()
    categorical(k, array, (tensor, 2)).sum()
    assert_type(split(fold_in(key(tensor), tensor, "tag"), np.int8(2)), tuple[RngKey, ...])

def mistakes() -> None:
    normal(k, 3, sigma=1)  # type: ignore[call-overload]
    bernoulli(k, 3)  # type: ignore[call-overload]
    normal(0, 3)  # type: ignore[call-overload]
    normal(k, 3.0)  # type: ignore[call-overload]

def as_released(
    anything: Any,
    thing: object,
    text: str,
    flag: bool,
    dtype: DTypeLike | None,
    device: str | torch.device | None,
    out: NDArray[np.float64] | None,
    either: NDArray[np.float32] | torch.Tensor,
    options: dict[str, Any],
    numbers: dict[str, int],
    lengths: list[int],
) -> None:
    normal(key=k, shape=lengths, mean=thing, offset=thing, region=np.s_[1:, ...]).sum()
    normal(k, None, dtype=text).sum()
    normal(k, (np.int8(1), 2), dtype=dtype, device=device).sum()
    normal(k, 3, dtype=thing, out=None, device=thing).sum()
    normal(k, 3, dtype=dtype, out=out, device=device).sum()
    normal(k, 3, out=out).sum()
    normal(k, 3, out=thing).sum()
    normal(k, 3, out=anything).numpy()
    normal(k, 3, device=anything).copy_to_host()
    normal(k, 3, dtype=anything).sum()
    normal(k, 3, **options).sum()
    normal(k, 3, **numbers).sum()
    integers(k, 3, **numbers).sum()
    len(normal(k, out=either))
    len(add_normal(k, either, inplace=flag))
    add_normal(k, thing, inplace=flag).sum()
    add_normal(k, anything, **options).numpy()
    callback: Callable[[RngKey, int], Any] = normal
    functools.partial(normal, std=2)(k, 3).sum()
    functools.partial(add_normal, k, std=2)(thing).sum()
    dask_array(normal, k, 3, std=2)
    (normal if flag else uniform)(k, 3).sum()
    for draw in (normal, uniform, exponential, bits):
        draw(k, 3).sum()

def collected(text: str) -> None:
    for listed in [normal, uniform]:
        listed(k, 3).sum()
    {"normal": normal, "uniform": uniform}[text](k, 3, dtype="float64").sum()
"""


def calls():
    for name in PUBLIC:
        parameters = "".join(f", {each}={n!r}" for each, n in required_parameters(name).items())
        yield f"{name}(k, 3{parameters})"
        python = {"float64": "float", "int64": "int", "bool": "bool"}
        for each in TYPES[name]:
            if each != "bfloat16":
                for dtype in (repr(each), f"np.{each}", python.get(each)):
                    yield from [f"{name}(k, 3{parameters}, dtype={dtype})"] if dtype else []
    yield from [f"normal(k, 3, dtype={dtype!r})" for dtype in ("f8", "<f4", "e", "double")]


def test_the_types_are_precise_and_released_calls_still_pass(tmp_path):
    scope = {}
    exec("import numpy as np; from opake.random import *; k = key(0)", scope)
    lines = [f"assert_type({call}, NDArray[np.{eval(call, scope).dtype}])" for call in calls()]
    for name in opake.random.__all__:
        lines += [
            f"print({name}, opake.random.{name})",
            f"from opake.random import {name} as _{name}",
        ]
    (tmp_path / "sample.py").write_text("\n".join([SAMPLE, *lines]))
    (tmp_path / "torch.pyi").write_text(TORCH)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {tmp_path}:{ROOT}\nfollow_imports = silent\n"
        "[mypy-dask.*,torch.*.*,optree.*,cuda.*,numba.*,llvmlite.*,ml_dtypes.*]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = True\n"
        "[mypy-torch]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "sample.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("Success"), done.stdout + done.stderr


def test_the_stubs_are_current():
    for path, text in write_stubs.stubs().items():
        assert path.read_text() == text, "run python -m tools.write_stubs"
