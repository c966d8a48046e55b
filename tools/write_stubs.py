"""Writes the types of the keyed draws from their definitions: python -m tools.write_stubs"""

from pathlib import Path

from opake._core.distribution import Distribution
from opake._distributions import PUBLIC

STUB = Path(__file__).parents[1] / "opake" / "random" / "_draws.pyi"

_HEAD = """\
# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa: E501
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import ShapeLike
from opake._core.keys import RngKey
from opake._planning.selection import Region
from opake.random._addition import add_normal as add_normal

_Host: TypeAlias = Literal["cpu"] | None
_Item = TypeVar("_Item", bound=np.generic)
_Named: TypeAlias = type[_Item] | np.dtype[_Item]
_Out = TypeVar("_Out")

class _Place(TypedDict, total=False):
    offset: Any
    region: Region | None
"""

_OVERLOADS = {
    "dtype: None = None, out: None = None, device: _Host = None": "NDArray[np.{default}]",
    "dtype: _Named[_Item], out: None = None, device: _Host = None": "NDArray[_Item]",
    "dtype: object, out: None = None, device: _Host = None": "NDArray[Any]",
    "dtype: object = None, out: None = None, device: object": "Any",
    "dtype: object = None, out: _Out, device: object = None": "_Out",
}


def _declarations(draw: Distribution) -> str:
    fields = [
        f"    {p.name}: {'Any' if p.default is None else 'NotRequired[Any]'}"
        for p in draw.parameters
    ]
    lines = [f"class _{draw.name}(_Place):", *(fields or ["    pass"]), ""]
    for options, result in _OVERLOADS.items():
        arguments = f"key: RngKey, shape: ShapeLike | None = None, *, {options}"
        returned = result.format(default=draw.types[0])
        lines += [
            "@overload",
            f"def {draw.name}({arguments}, **rest: Unpack[_{draw.name}]) -> {returned}: ...",
        ]
    return "\n".join([*lines, ""])


def stub() -> str:
    names = f"__all__ = {sorted(['add_normal', *PUBLIC])}\n".replace("'", '"')
    return "\n".join([_HEAD, names, *map(_declarations, PUBLIC.values())])


if __name__ == "__main__":
    STUB.write_text(stub())
