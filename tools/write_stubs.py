"""Writes the types of the draws from their definitions: python -m tools.write_stubs"""

import inspect
from pathlib import Path

from opake import Generator
from opake._core.distribution import Distribution
from opake._core.dtypes import SPELLINGS
from opake._core.scalar_functions import python_type, scalar_functions
from opake._distributions import PUBLIC
from opake.generator._methods import METHODS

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
        # Without a shape, the parameters' values decide between a scalar and an array.
        is_array = result.startswith("NDArray") and not draw.is_vector
        shape = "ShapeLike" if is_array else "ShapeLike | None = None"
        arguments = f"key: Key, shape: {shape}, *, {options}"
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


def _scalar_stub(seed: str, *more: str) -> str:
    results = {"f": "float", "b": "bool"}
    lines = [_HEAD.partition(", I001")[0] + "\nfrom typing import Any, SupportsIndex", ""]
    lines += ["from opake._core.keys import RngKey", ""] * ("RngKey" in seed)
    place = f"seed: {seed}, offset: SupportsIndex"
    lines += [f"def philox_block({place}, index: SupportsIndex) -> tuple[Any, Any, Any, Any]: ..."]
    lines += [f"def {name}({place}, start: SupportsIndex, out: Any) -> None: ..." for name in more]
    for function in scalar_functions(PUBLIC.values()):
        own = [
            f", {p.name}: {python_type(p)}{'' if p.default is None else ' = ...'}"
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
        "from opake.torch._keyed import keyed as keyed",
        "from opake.torch._offsets import offsets as offsets",
        *[
            f"from opake.torch._sampling import {n} as {n}"
            for n in ("permutation", "sample_logits")
        ],
        "from opake.torch._tokens import TokenSampler as TokenSampler",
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


_GENERATOR_HEAD = """\
# Written by tools/write_stubs.py. Only type checkers know this class.
# fmt: off
# ruff: noqa: E501
# mypy: disable-error-code="overload-overlap, overload-cannot-match, override"
from collections.abc import Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Item = TypeVar("_Item", bound=np.generic, covariant=True)

class _Typed(Protocol[_Item]):
    @property
    def dtype(self) -> np.dtype[_Item]: ...

class _Tensor(Protocol):
    def __dlpack_device__(self) -> Any: ...

_Array = TypeVar("_Array", bound=_Tensor)
_Named: TypeAlias = np.dtype[_Item] | type[_Item] | _Typed[_Item]
_Number: TypeAlias = float | np.integer[Any] | np.floating[Any]
_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Host: TypeAlias = Literal["cpu"] | None
"""


def _method_overload(name: str, result: str, required: str = "", **types: str) -> str:
    """`types` has what differs from a call with numbers. The argument `required` must be given."""
    usual = {"size": "None", "dtype": "object", "out": "None", "device": "_Host", "method": "str"}
    usual |= {"endpoint": "bool"}
    numbers, arguments = types.pop("numbers", "_Number"), ["self"]
    for each in list(inspect.signature(getattr(Generator, name)).parameters.values())[1:]:
        kind = (usual | types).get(each.name, numbers)
        needed = each.default is each.empty or each.name == required
        after_default = needed and arguments[-1].endswith("...")
        if (each.kind is each.KEYWORD_ONLY or after_default) and "*" not in arguments:
            arguments.append("*")
        optional = " | None" if (name, each.name) == ("integers", "high") else ""
        arguments.append(f"{each.name}: {kind}{optional}{'' if needed else ' = ...'}")
    return f"    @overload\n    def {name}({', '.join(arguments)}) -> {result}: ..."


def _method_overloads(name: str, usual: str) -> list[str]:
    sized = {"numbers": "ArrayLike", "size": "_Shape | None"}
    anywhere = sized | {"device": "object"}
    number = "np.int64" if name == "integers" else _PYTHON_TYPES[usual]
    own = {"dtype": "_Int64"} if name == "integers" else {}
    lines = [_method_overload(name, number, **own)]
    if name == "integers":
        lines += [_method_overload(name, "Any")]
    for each in [usual, "float32"] if usual == "float64" else [usual]:
        named = f"_{each.title()} | _Named[np.{each}]{' | None' * (each == usual)}"
        lines += [_method_overload(name, f"NDArray[np.{each}]", dtype=named, **sized)]
    return [
        *lines,
        _method_overload(name, "NDArray[_Item]", dtype="_Named[_Item]", **sized),
        _method_overload(name, "_Array", "out", out="_Array", **anywhere),
        _method_overload(name, "Any", out="object", **anywhere),
    ]


def _generator_stub() -> str:
    usual = {name: m.dtype for name, m in METHODS.items() if not m.distribution.is_vector}
    methods = [_method_overloads(*each) for each in (usual | {"integers": "int64"}).items()]
    spellings = "".join(map(_spellings, ["float64", "float32", "int64"]))
    lines = [_GENERATOR_HEAD + spellings, "class ElementWise(np.random.Generator):"]
    return "\n".join([*lines, *[line for method in methods for line in method], ""])


def stubs() -> dict[Path, str]:
    fills = "fill_exponential", "fill_normal", "fill_uniform"
    return {
        PACKAGE / "random/_draws.pyi": _keyed_stub(),
        PACKAGE / "generator/_element_wise.pyi": _generator_stub(),
        PACKAGE / "cuda.pyi": _scalar_stub("SupportsIndex"),
        PACKAGE / "numba/__init__.pyi": _scalar_stub("RngKey | SupportsIndex", *fills),
        PACKAGE / "torch/__init__.pyi": _torch_stub(),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
