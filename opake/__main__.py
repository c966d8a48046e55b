"""Describes this machine, and checks that each of its backends gives the pinned values.

The exit status is 1 if a value differs, or if a GPU that is present fails to draw.
"""

import argparse
import sys

import numpy as np

import opake
from opake import _self_check
from opake._backends.cpu import engine
from opake.exceptions import OpakeError

__all__ = ["main"]


def main() -> int:
    """Print the report, and return the exit status."""
    argparse.ArgumentParser("python -m opake", description=__doc__).parse_args()
    print(f"opake {opake.__version__}, NumPy {np.__version__}")
    print(f"instruction set: {engine.current_isa()}")
    print(f"threads: {opake.get_num_threads()}")
    gpus = _list_gpus()
    print(flush=True)
    passed = [*map(_check_isa, engine.supported_isas()), *[_check(gpu, gpu) for gpu in gpus]]
    return 0 if all(passed) else 1


def _list_gpus() -> list[str]:
    try:
        from opake._core import cuda_driver as driver

        gpus = [f"cuda:{index}" for index in range(driver.device_count())]
    except OpakeError as error:
        print(f"GPUs: none can be used: {error}")
        return []
    for index, gpu in enumerate(gpus):
        try:
            device = driver.device(index)
        except (OpakeError, MemoryError) as error:
            print(f"{gpu}: {error}")
        else:
            print("{}: {}, compute capability {}.{}".format(gpu, device.name, *device.capability))
    return gpus


def _check_isa(isa: str) -> bool:
    previous = engine.current_isa()
    engine.use_isa(isa)
    try:
        return _check(f"cpu, {isa}", "cpu")
    finally:
        engine.use_isa(previous)


def _check(label: str, device: str) -> bool:
    try:
        wrong = _self_check.mismatches(device)
    except (OpakeError, MemoryError) as error:
        print(f"{label}: FAILED: {error}", flush=True)
        return False
    verdict = (
        f"MISMATCH in {', '.join(wrong)}"
        if wrong
        else f"all {len(_self_check.PINNED)} digests match"
    )
    print(f"{label}: {verdict}", flush=True)
    return not wrong


if __name__ == "__main__":
    sys.exit(main())
