"""opake on a GPU, beside torch, CuPy, cuRAND, Numba and a plain fill.

    python -m benchmarks.gpu [--elements N]

It needs CuPy and a CUDA build of torch. Every entry runs on the default stream, and fills the same
array where its library allows.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import cupy
import numpy as np
import torch
from cupy_backends.cuda.libs import curand
from numba import cuda
from numba.cuda import random as numba_random
from numba.cuda.cudadrv.devicearray import DeviceNDArray

import opake.cuda  # also what lets Numba compile on NumPy 2.5
from opake import random

Call = Callable[[], object]

ROUNDS, CALLS = 15, 5
SMALL_ELEMENTS, SMALL_CALLS = 1024, 200
NUMBA_GRID = 1024, 256
KEY = random.key(1)

FILL, CURAND = "plain fill", "cuRAND Philox"

#: The least ratio of opake's speed to a peer's, in float32.
TARGETS = {("uniform", FILL): 0.9, ("normal", "torch"): 1.0, ("normal", CURAND): 1.0}

#: A draw, its parameter and a type. Each draw's values are on both sides of its change of method.
FORMULA_JOBS = [
    ("gamma", 2.5, "float32"),
    ("gamma", 2.5, "float64"),
    ("gamma", 0.3, "float32"),
    ("poisson", 10.0, "int64"),
    ("poisson", 1000.0, "int64"),
]


def numba_call(draw: str, dtype: str, array: cupy.ndarray) -> Call:
    next_value = getattr(numba_random, f"xoroshiro128p_{draw}_{dtype}")

    @cuda.jit
    def fill(states: DeviceNDArray, out: DeviceNDArray) -> None:
        thread = cuda.grid(1)
        for index in range(thread, out.size, cuda.gridsize(1)):
            out[index] = next_value(states, thread)

    states = numba_random.create_xoroshiro128p_states(NUMBA_GRID[0] * NUMBA_GRID[1], seed=1)
    return partial(fill[NUMBA_GRID], states, cuda.as_cuda_array(array))


def curand_call(draw: str, dtype: str, array: cupy.ndarray) -> Call:
    generator = curand.createGenerator(curand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    function = getattr(curand, f"generate{draw.title()}{'Double' if dtype == 'float64' else ''}")
    parameters = (0.0, 1.0) if draw == "normal" else ()
    return partial(function, generator, array.data.ptr, array.size, *parameters)


def large_calls(draw: str, dtype: str, elements: int) -> dict[str, Call]:
    out = torch.empty(elements, dtype=getattr(torch, dtype), device="cuda")
    calls = {
        "opake": partial(getattr(random, draw), KEY, out=out),
        FILL: partial(out.fill_, 1.5),
        "torch": partial(torch.randn if draw == "normal" else torch.rand, elements, out=out),
    }
    if out.element_size() >= 4:  # the others have no 16-bit draws
        array, generator = cupy.from_dlpack(out), cupy.random.default_rng(1)
        method = generator.standard_normal if draw == "normal" else generator.random
        # With `out`, CuPy allocates anyway and then copies, which would flatter opake.
        calls["CuPy"] = partial(method, elements, dtype=array.dtype)
        calls[CURAND] = curand_call(draw, dtype, array)
        calls["numba.cuda.random"] = numba_call(draw, dtype, array)
    return calls


def formula_calls(draw: str, parameter: float, dtype: str, elements: int) -> dict[str, Call]:
    """torch and CuPy take each result from their pools. torch's counts are float32."""
    out = torch.empty(elements, dtype=getattr(torch, dtype), device="cuda")
    generator = cupy.random.default_rng(1)
    if draw == "gamma":
        own = partial(random.gamma, KEY, out=out, a=parameter)
        shapes = torch.tensor(parameter, dtype=out.dtype, device="cuda").expand(elements)
        torchs = partial(torch._standard_gamma, shapes)  # what torch.distributions.Gamma calls
        cupys = partial(generator.standard_gamma, parameter, elements, dtype=np.dtype(dtype))
    else:
        own = partial(random.poisson, KEY, out=out, lam=parameter)
        torchs = partial(torch.poisson, torch.tensor(parameter, device="cuda").expand(elements))
        cupys = partial(generator.poisson, parameter, elements)
    return {"opake": own, FILL: partial(out.fill_, 1), "torch": torchs, "CuPy": cupys}


def small_calls() -> dict[str, Call]:
    tensor, array = torch.empty(SMALL_ELEMENTS, device="cuda"), cupy.empty(SMALL_ELEMENTS, "f4")
    generator, rows = cupy.random.default_rng(1), tensor.view(8, -1)
    return {
        "opake, into a tensor": partial(random.normal, KEY, out=tensor),
        "opake, into a CuPy array": partial(random.normal, KEY, out=array),
        "opake, a new array": partial(random.normal, KEY, SMALL_ELEMENTS, device="cuda"),
        "opake, transposed": partial(random.normal, KEY, out=rows.T),
        "opake, array offsets": partial(random.normal, KEY, offset=np.arange(8), out=rows),
        "torch": partial(torch.randn, SMALL_ELEMENTS, out=tensor),
        "CuPy": partial(generator.standard_normal, SMALL_ELEMENTS, dtype=array.dtype, out=array),
    }


def gpu_seconds(call: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # keeps the GPU busy while the host queues the rest
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / CALLS


def host_seconds(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(SMALL_CALLS):
        call()
    return (time.perf_counter() - start) / SMALL_CALLS


def medians(calls: dict[str, Call], timer: Callable[[Call], float]) -> dict[str, float]:
    """The rivals take turns. The first round, which compiles, is dropped."""
    rounds = [{name: timer(call) for name, call in calls.items()} for _ in range(ROUNDS + 1)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in calls}


def verdict(ratio: float, target: float | None) -> str:
    return "" if target is None else f"  target {target}x: {'met' if ratio >= target else 'MISSED'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--elements", type=int, default=2**28, help="an even number")
    elements, verdicts = parser.parse_args().elements, []
    print(f"opake {opake.__version__} on {torch.cuda.get_device_name()}, {elements} elements")
    for dtype in ("float32", "float64", "bfloat16"):
        for draw in ("uniform", "normal"):
            print(f"\n{draw + ' ' + dtype:26}{'ms':>9}{'GB/s':>8}{'opake is':>10}")
            seconds = medians(large_calls(draw, dtype, elements), gpu_seconds)
            gigabytes = elements * getattr(torch, dtype).itemsize / 1e9
            for name, taken in seconds.items():
                ratio = taken / seconds["opake"]
                target = TARGETS.get((draw, name)) if dtype == "float32" else None
                verdicts.append(note := verdict(ratio, target))
                print(f"  {name:24}{taken * 1e3:9.3f}{gigabytes / taken:8.0f}{ratio:9.2f}x{note}")

    for draw, parameter, dtype in FORMULA_JOBS:
        print(f"\n{f'{draw}({parameter:g}) {dtype}':26}{'ms':>9}{'G/s':>8}{'opake is':>10}")
        seconds = medians(formula_calls(draw, parameter, dtype, elements), gpu_seconds)
        for name, taken in seconds.items():
            ratio = taken / seconds["opake"]
            verdicts.append(note := verdict(ratio, 1.0 if name == "CuPy" else None))
            print(f"  {name:24}{taken * 1e3:9.3f}{elements / taken / 1e9:8.1f}{ratio:9.2f}x{note}")

    print(f"\nmicroseconds on the host for {SMALL_ELEMENTS} normals")
    for name, taken in medians(small_calls(), host_seconds).items():
        print(f"  {name:26}{taken * 1e6:7.1f}")
    if missed := sum("MISSED" in each for each in verdicts):
        raise SystemExit(f"{missed} targets were missed")


if __name__ == "__main__":
    main()
