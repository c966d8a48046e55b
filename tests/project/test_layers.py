"""Imports point down the layers of docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

#: Lowest first. A part may import itself and those of lower layers.
LAYERS = [
    ["_version", "exceptions"],
    ["_core"],
    ["_arrays"],
    ["_backends", "_checkpoints"],
    ["_distributions"],
    ["_planning"],
    ["generator", "cuda", "_self_check"],
    ["random", "_legacy", "numba", "run", "_introductions"],
    ["distributed"],
    ["_privacy"],
    ["auditing", "data", "dpftrl", "dpsgd", "onnx", "torch"],
    ["__init__"],
    ["__main__"],
]
C_LAYERS = [["generated"], ["ciphers", "kernels", "simd"], ["engine"], ["sampling", "sequential"]]

PYTHON = [
    path
    for folder in (ROOT / "opake", ROOT / "_ext" / "opake")
    for path in folder.rglob("*.*")
    if path.suffix in (".py", ".pyi", ".pyx", ".pxd")
]


def height(part, layers):
    return next(n for n, layer in enumerate(layers) if part in layer)


def imported_parts(text):
    for names in re.findall(r"^\s*from opake c?import (.+)", text, re.M):
        yield from re.findall(r"(?:^|, )(\w+)", names)
    yield from re.findall(r"^\s*(?:from|c?import) opake\.(\w+)", text, re.M)
    yield from ["__init__"] * len(re.findall(r"^\s*import opake$", text, re.M))


def test_python_imports_point_down():
    upward, seen = [], set()
    for path in PYTHON:
        own = Path(path.as_posix().rsplit("/opake/", 1)[1]).parts[0].split(".")[0]
        for part in set(imported_parts(path.read_text())) - {own}:
            seen.add((own, part))
            if height(part, LAYERS) >= height(own, LAYERS):
                upward.append(f"{path.relative_to(ROOT)} imports {part}")
    assert upward == []
    assert {("random", "_planning"), ("generator", "_backends"), ("_planning", "_arrays")} <= seen


@pytest.mark.parametrize("folder", [name for layer in C_LAYERS[1:] for name in layer])
def test_c_includes_point_down(folder):
    text = "".join(path.read_text() for path in (ROOT / "_ext" / folder).iterdir())
    heights = [height(part, C_LAYERS) for part in re.findall(r'#include "(\w+)/', text)]
    assert max(heights) <= height(folder, C_LAYERS)
