"""``python -m opake.onnx IN OUT --seed N [--lower]`` makes a model file deterministic."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import Error as ProtobufError  # type: ignore[import-untyped]
from onnx.checker import ValidationError

from opake.onnx import _files
from opake.onnx._lower import lower_and_list
from opake.onnx._upgrade import upgrade
from opake.random import key

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Convert one file, and list the nodes that changed."""
    parser = argparse.ArgumentParser(
        prog="python -m opake.onnx",
        description="Give a model's random nodes fixed seeds, and an int64 input, rng_offset, "
        "that numbers the run.",
        epilog="python -m opake.onnx.conformance writes and runs test cases for runtimes.",
    )
    parser.add_argument("source", metavar="IN", type=Path, help="the model to read")
    parser.add_argument(
        "target",
        metavar="OUT",
        type=Path,
        help="the model to write; external data goes to OUT.data",
    )
    parser.add_argument("--seed", metavar="N", type=int, required=True, help="the key's seed")
    parser.add_argument(
        "--lower", action="store_true", help="use standard operators only, for stock runtimes"
    )
    parser.add_argument(
        "--int32", action="store_true", help="lower for a runtime without 64 bits, such as OpenVINO"
    )
    parser.add_argument(
        "--optional-offset", action="store_true", help="let rng_offset default to 0"
    )
    parser.add_argument(
        "--per-row", action="store_true", help="take an offset for each row of a batch"
    )
    options = parser.parse_args(arguments)

    with _exit_on_failure("read", options.source):
        model, source = _files.read(options.source)
    with _exit_on_failure("convert", options.source):
        model, seeded = upgrade(
            model, key(options.seed), "rng_offset", options.optional_offset, options.per_row
        )
        model, lowered = (
            lower_and_list(model, options.int32) if options.lower or options.int32 else (model, [])
        )
    with _exit_on_failure("write", options.target):
        _files.write(model, source, options.target)
    changes = [f"seeded {node}" for node in seeded] + [f"lowered {node}" for node in lowered]
    print("\n".join(changes) or "no node needed a change")


@contextmanager
def _exit_on_failure(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    # A damaged name is a TypeError, since protobuf gives bytes for text that is not UTF-8.
    except (OSError, TypeError, ValueError, ProtobufError, ValidationError) as error:
        sys.exit(f"error: cannot {verb} {str(path)!r}: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
