"""The generator's methods in jitted code. Each writes the lines that serve its usual calls."""

import functools
import inspect
from typing import Any

import numpy as np

from opake._backends.cpu.engine import recipe_number
from opake._core.dtypes import TYPES
from opake._core.formula import bits_of
from opake.generator import Generator
from opake.generator._compiled import FORMULA_TABLES
from opake.generator._methods import LOGARITHMS, METHODS, Method
from opake.numba._hooks import TypingError
from opake.numba._overloading import (
    Body,
    Kinds,
    broadcast_result,
    compiled_method,
    element_named,
    result_of,
    size_axes,
)
from opake.numba._types import types


def _is_ordinary(scale: str) -> str:
    return f"0 <= np.float64({scale}).view(np.int64) < {bits_of(1e150)}"


#: By a method and its result's bytes: when one value needs no further check, and then that value.
_INLINE = {
    ("exponential", 8): (_is_ordinary("scale"), "scale * next_exponential8(stream)"),
    ("lognormal", 8): (
        f"abs(mean) < 1e150 and {_is_ordinary('sigma')}",
        "exponential_of(mean + sigma * next_normal8(stream))",
    ),
    ("normal", 8): (
        f"abs(loc) < 1e150 and {_is_ordinary('scale')}",
        "loc + scale * next_normal8(stream)",
    ),
    ("uniform", 8): (
        "-1e150 < low <= high < 1e150",
        "low + (np.float64(high) - np.float64(low)) * next_uniform8(stream)",
    ),
} | {
    (name, size): ("True", f"next_{METHODS[name].distribution.name}{size}(stream)")
    for name in ("random", "standard_exponential", "standard_normal")
    for size in (4, 8)
}


def _element_wise(method: Method, rng: Any, kinds: Kinds) -> Body:
    element = element_named(kinds, method.dtype)
    result, dtype = broadcast_result(kinds, list(method.rules), element), np.dtype(element)
    is_exponentiated = method.name == "lognormal" and not rng.is_portable
    if is_exponentiated:
        method = LOGARITHMS
    parameters = _parameter_bits(method, kinds)
    least_size = 8 if is_exponentiated else 4
    is_served = dtype.name in method.distribution.types and dtype.itemsize >= least_size
    if parameters is None or not is_served or ("out" in kinds and not _is_plain_out(method, kinds)):
        return Body(result, [], element)
    recipe = recipe_number(method.distribution, TYPES[dtype.name])
    limits = zip(parameters, method.limits(), strict=False)
    checks = [f"{low} <= {bits} <= {high}" for bits, (low, high) in limits if high < 2**63]
    usual, listed = " and ".join(checks) or "True", ", ".join(parameters)
    if "size" in kinds or "out" in kinds:
        lines = [
            "filled = out" if "out" in kinds else "filled = np.empty(size, element)",
            f"if {usual} and c_fill(stream, {recipe}, {listed}, filled.ctypes.data, filled.size):",
            "    c_exponentiate(filled.ctypes.data, filled.size)" if is_exponentiated else "",
            "    return filled",
        ]
    elif (method.name, dtype.itemsize) in _INLINE and method is not METHODS["lognormal"]:
        lines = ["if {}: return {}".format(*_INLINE[method.name, dtype.itemsize])]
    elif dtype.itemsize == 8 and dtype.kind != "u":
        table = FORMULA_TABLES[list(METHODS).index(method.name) % len(FORMULA_TABLES)]
        lines = [
            f"bits = c_next_by_formula(stream, {recipe}, {table}, {listed}) if {usual} else -1",
            "if bits != -1: return np.int64(bits).view(element)",
        ]
    else:
        lines = [
            "filled = np.empty(1, element)",
            f"if {usual} and c_fill(stream, {recipe}, {listed}, filled.ctypes.data, 1):",
            "    return filled[0]",
        ]
    return Body(result, lines, element)


def _parameter_bits(method: Method, kinds: Kinds) -> list[str] | None:
    """Three expressions of 64 bits, or None unless each parameter is a number of its own kind."""
    bits = []
    for name, parameter in zip(method.rules, method.distribution.parameters, strict=False):
        is_real = parameter.kind == "real"
        if not isinstance(kinds[name], (types.Integer, *[types.Float] * is_real)):
            return None
        bits.append(f"np.float64({name}).view(np.int64)" if is_real else f"np.int64({name})")
    return [*bits, *[str(bits_of(each)) for each in method.fixed], "0", "0"][:3]


def _is_plain_out(method: Method, kinds: Kinds) -> bool:
    out = kinds["out"]
    if not isinstance(out, types.Array) or "size" in kinds:
        return False
    named = element_named({n: kinds[n] for n in kinds.keys() & {"dtype"}}, method.dtype)
    return bool(out.layout == "C" and out.mutable and out.dtype.name == np.dtype(named).name)


def _register_element_wise(method: Method) -> None:
    own = list(inspect.signature(getattr(Generator, method.name)).parameters.values())[1:]
    listed = [
        each.name
        if each.default is each.empty
        else f"{each.name}={None if each.name == 'dtype' else each.default!r}"
        for each in own
        if each.name != "device"
    ]
    compiled_method(method.name, *listed)(functools.partial(_element_wise, method))


for _method in METHODS.values():
    if not _method.distribution.is_vector:
        _register_element_wise(_method)


@compiled_method("integers", "low", "high=None", "size=None", "dtype=None", "endpoint=False")
def _integers(_: Any, kinds: Kinds) -> Body:
    element, bounds = element_named(kinds, "int64"), [n for n in ("low", "high") if n in kinds]
    result, dtype = broadcast_result(kinds, ["low", *bounds], element), np.dtype(element)
    if dtype.kind not in "iub" or not all(isinstance(kinds[n], types.Integer) for n in bounds):
        return Body(result, [], element)
    wide = "np.uint64" if dtype == np.uint64 else "np.int64"
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    checks = [
        # Where a bound's type and the result's differ in sign, the top bit must be clear.
        *[f"np.int64({n}) >= 0" for n in bounds if (kinds[n] == types.uint64) != (most >= 2**63)],
        "(first < end or (first == end and endpoint))",
    ]
    if dtype.itemsize < 8:
        checks.append(f"{least} <= first and end - np.int64(not endpoint) <= {most}")
    lines = [
        f"first, end = {wide}({'low' if 'high' in kinds else 0}), {wide}({bounds[-1]})",
        f"if {' and '.join(checks)}:",
        "    gap = np.uint64(end) - np.uint64(first) - np.uint64(not endpoint)",
    ]
    if "size" not in kinds:
        lines += ["    return element(np.uint64(first) + next_below(stream, gap))"]
    else:
        lines += [
            "    filled = np.empty(size, element)",
            "    memory = filled.ctypes.data",
            "    c_fill_integers(stream, first, gap, memory, filled.itemsize, filled.size)",
            "    return filled",
        ]
    return Body(result, lines, element)


def _shuffling(array: str, result: str) -> list[str]:
    rows = f"{array}.ctypes.data, {array}.nbytes // len({array}), {array}.strides[0], len({array})"
    return [
        f"if axis == 0 and {array}.size:",
        f"    c_shuffle(stream, {rows})",
        f"    return {result}",
    ]


@compiled_method("shuffle", "x", "axis=0")
def _shuffle(_: Any, kinds: Kinds) -> Body:
    x = kinds.get("x")
    if not isinstance(x, types.Array | types.ListType):
        raise TypingError(f"x must be an array or a typed list, not {x}")
    has_rows = isinstance(x, types.Array) and (x.ndim == 1 or (x.ndim and x.layout == "C"))
    return Body(types.none, _shuffling("x", "None") if has_rows and x.mutable else [])


@compiled_method("permutation", "x", "axis=0")
def _permutation(_: Any, kinds: Kinds) -> Body:
    item, axes = _items(kinds, "x")
    copy = "x.copy()" if axes else "np.arange(np.int64(x))"
    return Body(result_of(item, axes or 1), [f"dealt = {copy}", *_shuffling("dealt", "dealt")])


@compiled_method("choice", "a", "size=None", "replace=True", "p=None", "axis=0", "shuffle=True")
def _choice(_: Any, kinds: Kinds) -> Body:
    (item, axes), picks = _items(kinds, "a"), size_axes(kinds)
    others = max(axes - 1, 0)
    is_lone = picks is None and not others
    result = result_of(item, None if is_lone else others + (picks or 0))
    if others:
        return Body(result, [])
    lines = [f"count = {'len(a)' if axes else 'np.int64(a)'}"]
    usual, picked = "if count > 0 and replace and axis == 0", "a[{}]" if axes else "{}"
    if "p" not in kinds and picks is None:
        place = "np.int64(next_below(stream, np.uint64(count - 1)))"
        lines += [f"{usual}: return {picked.format(place)}"]
    elif "p" not in kinds and picks:
        lines += [
            f"{usual}:",
            "    places = np.empty(size, np.int64)",
            "    c_fill_integers(stream, 0, count - 1, places.ctypes.data, 8, places.size)",
            f"    return {picked.format('places.ravel()')}.reshape(places.shape)",
        ]
    elif picks is None and (getattr(kinds["p"], "ndim", 0), getattr(kinds["p"], "dtype", 0)) == (
        1,
        types.float64,
    ):
        lines += [
            "total = total_of(p)",
            f"{usual} and len(p) == count and abs(total - 1) <= 2.0**-26:",
            f"    return {picked.format('next_class(stream, p, total)')}",
        ]
    return Body(result, lines)


def _items(kinds: Kinds, name: str) -> tuple[Any, int]:
    """The type of an array's items and how many axes it has, or those of a count of items."""
    kind = kinds.get(name)
    if isinstance(kind, types.Integer):
        return types.int64, 0
    if not isinstance(kind, types.Array) or not kind.ndim:
        raise TypingError(f"{name} must be an integer or an array with an axis, not {kind}")
    return kind.dtype, kind.ndim
