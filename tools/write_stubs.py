"""Writes the types of the draws from their definitions: python -m tools.write_stubs"""

from pathlib import Path

from opake._core.distribution import Distribution
from opake._core.dtypes import SPELLINGS
from opake._core.scalar_functions import python_type, scalar_functions
from opake._distributions import PUBLIC

PACKAGE = Path(__file__).parents[1] / "opake"

_CHANGES = "add_normal", "dropout", "stochastic_round"

_HEAD = """\
# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa: E501, I001
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
from typing import Any, Literal, NotRequired, Protocol, TypeAlias, TypedDict, TypeVar
from typing import Unpack, overload

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import ShapeLike
from opake._core.keys import Key
from opake._planning.selection import Region
from opake.random._addition import add_normal as add_normal

class _HostArray(Protocol):
    def __array__(self) -> Any: ...

class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

_Host: TypeAlias = Literal["cpu"] | None
_Item = TypeVar("_Item", bound=np.generic)
_Named: TypeAlias = type[_Item] | np.dtype[_Item]
_Out = TypeVar("_Out", bound=_HostArray | _CudaArray)

class _Place(TypedDict, total=False):
    offset: Any
    region: Region | None
"""

_ANY_CALL = "dtype: object = None, out: object = None, device: object = None"

# A bool is an int to a type checker, and an int is a float, so the narrowest goes first.
_PYTHON_TYPES = {"bool": "bool | np.bool", "int64": "int", "float64": "float"}
_NUMPY_TYPES = list(dict.fromkeys([*_PYTHON_TYPES, *[each.name for each in SPELLINGS.values()]]))


def _spellings(name: str) -> str:
    texts = [s for s, each in SPELLINGS.items() if isinstance(s, str) and each.name == name]
    python = f" | type[{_PYTHON_TYPES[name]}]" if name in _PYTHON_TYPES else ""
    return f"_{name.title()}: TypeAlias = Literal{sorted(texts)}{python}\n".replace("'", '"')


def _overloads(draw: Distribution) -> dict[str, str]:
    """The result for each kind of call."""
    on_host = {
        "None = None": f"np.{draw.types[0]}",
        **{f"_{name.title()}": f"np.{name}" for name in _NUMPY_TYPES if name in draw.types},
        "_Named[_Item]": "_Item",
        "object": "Any",
    }
    return {
        **{
            f"dtype: {dtype}, out: None = None, device: _Host = None": f"NDArray[{item}]"
            for dtype, item in on_host.items()
        },
        "dtype: object = None, out: None = None, device: object": "Any",
        "dtype: object = None, out: _Out, device: object = None": "_Out",
        _ANY_CALL: "Any",
    }


def _declarations(draw: Distribution) -> str:
    fields = [
        f"    {p.name}: {'Any' if p.default is None else 'NotRequired[Any]'}"
        for p in draw.parameters
    ]
    lines = [f"class _{draw.name}(_Place):", *(fields or ["    pass"]), ""]
    overloads = [(options, draw.name, result) for options, result in _overloads(draw).items()]
    if all(p.default is not None for p in draw.parameters):
        # mypy gives a list of draws the signatures that they have in common.
        overloads.append((_ANY_CALL, "Place", "Any"))
    for options, rest, result in overloads:
        arguments = f"key: Key, shape: ShapeLike | None = None, *, {options}"
        lines += [
            "@overload",
            f"def {draw.name}({arguments}, **rest: Unpack[_{rest}]) -> {result}: ...",
        ]
    return "\n".join([*lines, ""])


def _keyed_stub() -> str:
    names = f"__all__ = {sorted(['add_normal', *PUBLIC])}\n".replace("'", '"')
    return "\n".join(
        [_HEAD, "".join(map(_spellings, _NUMPY_TYPES)), names, *map(_declarations, PUBLIC.values())]
    )


def _scalar_stub(*more: str) -> str:
    results = {"f": "float", "b": "bool"}
    lines = [_HEAD.partition(", I001")[0] + "\nfrom typing import Any, SupportsIndex", ""]
    place = "seed: SupportsIndex, offset: SupportsIndex"
    lines += [f"def philox_block({place}, index: SupportsIndex) -> tuple[Any, Any, Any, Any]: ..."]
    lines += [f"def {name}({place}, start: SupportsIndex, out: Any) -> None: ..." for name in more]
    for function in scalar_functions(PUBLIC.values()):
        own = [
            f", {p.name}: {python_type(p)}{'' if p.default is None else f' = {p.default}'}"
            for p in function.parameters
        ]
        result = results.get(function.element.kind, "int")
        lines.append(
            f"def {function.name}({place}, index: SupportsIndex{''.join(own)}) -> {result}: ..."
        )
    return "\n".join([*lines, ""])


def _torch_stub() -> str:
    lines = [
        _HEAD.partition(", I001")[0] + "\nfrom typing import Any",
        "",
        "from torch import Tensor",
        "",
        "from opake._core.keys import RngKey",
        *[f"from opake.torch._changes import {n} as {n}" for n in _CHANGES],
        "from opake.torch._init import init_ as init_",
        "",
    ]
    rest = "dtype: Any = None, offset: Any = 0, region: Any = None, out: Tensor | None = None"
    for draw in PUBLIC.values():
        own = "".join(
            f"{p.name}: Any{' = ...' * (p.default is not None)}, " for p in draw.parameters
        )
        arguments = f"key: RngKey, shape: Any = None, *, {own}{rest}, device: Any = None"
        lines += [f"def {draw.name}({arguments}) -> Tensor: ..."] * (not draw.is_vector)
    return "\n".join([*lines, ""])


def stubs() -> dict[Path, str]:
    fills = "fill_exponential", "fill_normal", "fill_uniform"
    return {
        PACKAGE / "random/_draws.pyi": _keyed_stub(),
        PACKAGE / "cuda.pyi": _scalar_stub(),
        PACKAGE / "numba/__init__.pyi": _scalar_stub(*fills),
        PACKAGE / "torch/__init__.pyi": _torch_stub(),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
