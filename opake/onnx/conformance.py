"""``python -m opake.onnx.conformance`` writes the test cases, or runs them on a runtime."""

import argparse
import importlib
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake.exceptions import ConfigurationError
from opake.onnx._cases import Case, cases, write_test_cases
from opake.onnx._lower import lower
from opake.onnx._runtimes import RUNTIMES

__all__ = ["main"]

#: From best to worst.
_VERDICTS = "exact", "not lowered", "stopped", "spoilt", "WRONG"


def main(arguments: Sequence[str] | None = None) -> None:
    """Write the cases, or print a verdict on each. A run exits with 1 unless all are exact.

    Parameters
    ----------
    arguments : sequence of str, optional
        The command line's, which are the default.

    Examples
    --------
    >>> main(["write", "cases"])
    wrote ... cases to cases
    """
    parser = argparse.ArgumentParser(prog="python -m opake.onnx.conformance")
    commands = parser.add_subparsers(dest="command", required=True)
    write = commands.add_parser("write", help="write node tests, in onnx's backend layout")
    write.add_argument("directory", type=Path)
    write.add_argument("--lowered", action="store_true", help="use standard operators only")
    run = commands.add_parser("run", help="run the lowered cases, and print which are exact")
    run.add_argument("runtime", choices=RUNTIMES, help="onnx is its reference evaluator")
    run.add_argument("--int32", action="store_true", help="lower without 64-bit arithmetic")
    options = parser.parse_args(arguments)
    try:
        if options.command == "write":
            folders = write_test_cases(options.directory, lowered=options.lowered)
            return print(f"wrote {len(folders)} cases to {options.directory}")
        importlib.import_module(options.runtime)
    except (OSError, ImportError) as error:
        sys.exit(f"error: {error}")

    tally = Counter[str]()
    for case in cases():
        verdict, reason = _judged(case, options.runtime, options.int32)
        tally[verdict] += 1
        print(f"{verdict:12}{case.name}  {' '.join(reason.split())[:160]}".rstrip(), flush=True)
    print(", ".join(f"{tally[verdict]} {verdict}" for verdict in _VERDICTS if tally[verdict]))
    if tally.keys() != {"exact"}:
        sys.exit(1)


def _judged(case: Case, runtime: str, int32: bool) -> tuple[str, str]:
    try:
        model = lower(case.model, int32=int32)
    except ConfigurationError as error:
        return "not lowered", str(error)
    try:
        run = RUNTIMES[runtime](model)
        pairs = [
            pair for given, wanted in case.runs for pair in zip(run(given), wanted, strict=True)
        ]
    except Exception as error:  # each runtime has errors of its own
        return "stopped", str(error)
    verdicts = {_compared(*pair) for pair in pairs}
    # A mask has no invalid value, but stands beside an output that has.
    if case.model.graph.node[0].op_type == "Dropout" and _compared(*pairs[0]) == "spoilt":
        verdicts = {_compared(*pair) for pair in pairs[::2]}
    return max(verdicts, key=_VERDICTS.index), ""


def _compared(actual: NDArray[Any], expected: NDArray[Any]) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return "WRONG"
    if actual.tobytes() == expected.tobytes():
        return "exact"
    is_invalid = actual < 0 if actual.dtype.kind == "i" else np.isnan(actual.astype(float))
    return "spoilt" if is_invalid.all() else "WRONG"


if __name__ == "__main__":
    main()
