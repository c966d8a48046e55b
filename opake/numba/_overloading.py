"""Turns a few lines of source into one of the generator's methods in jitted code.

The lines serve the usual calls. Any other, whether bad or rare, takes the GIL and goes to the
Python method, so its values and its errors cannot differ.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opake.generator import Generator, PortableGenerator
from opake.numba import _stream
from opake.numba._hooks import INLINED, TypingError, call_python, numba
from opake.numba._types import GeneratorType, cgutils, extending, types

#: The types of a call's arguments. One that is left out, or is None, has no entry.
Kinds = dict[str, Any]


class Body(NamedTuple):
    result: Any
    #: They return if they can. They see the arguments, `stream`, `element`, `np`, the functions of
    #: `_stream`, and its C functions with `c_` before their names.
    lines: list[str]
    #: The type that `dtype` names, or else the default.
    element: Any = None


def compiled_method(name: str, *parameters: str) -> Callable[[Callable[..., Body]], None]:
    """Each parameter is written as in a signature. Decorate ``body(generator_type, kinds)``."""
    names, listed = [each.split("=")[0] for each in parameters], ", ".join(["rng", *parameters])

    def register(body_for: Callable[..., Body]) -> None:
        def choose(rng: Any, *given: Any) -> Any:
            kinds = {n: kind for n, x in zip(names, given, strict=True) if (kind := _kind(x))}
            try:
                body = body_for(rng, kinds)
            except TypingError as error:
                raise TypingError(f"{name}: {error.msg}") from None
            return _function(name, listed, rng, kinds, body)

        # Numba reads a function's own parameters from its code.
        typer = eval(f"lambda {listed}: choose({', '.join(['rng', *names])})", {"choose": choose})
        extending.overload_method(GeneratorType, name, jit_options=INLINED)(typer)

    return register


def _kind(given: Any) -> Any:
    given = given.value if isinstance(given, types.Omitted) else given
    kind = given if isinstance(given, types.Type) else numba.typeof(given)
    return None if kind == types.none else kind


def _function(name: str, listed: str, rng: Any, kinds: Kinds, body: Body) -> Any:
    passed = [each for each in kinds if each not in ("dtype", "method")]
    fixed = {"dtype": np.dtype(body.element)} if "dtype" in kinds else {}
    call = PythonCall(rng.is_portable, name, passed, fixed, body.result)
    lines = [
        "stream = stream_of(rng)",
        *body.lines,
        f"drawn = in_python(({', '.join(['rng', *passed])},))",
        "return out" if "out" in kinds else "return drawn",
    ]
    known = {"np": np, "element": body.element, "in_python": _intrinsic_for(call)}
    scope = vars(_stream) | {f"c_{n}": each for n, each in vars(_stream.C).items()} | known
    exec("\n    ".join([f"def {name}({listed}):", *lines]), scope)
    return scope[name]


class Raised(Exception):
    """Jitted code can raise and catch only a class that it knows. This becomes the real error."""

    latest = threading.local()

    def __new__(cls, *_: object) -> Any:
        return cls.latest.error


@dataclass(eq=False)
class PythonCall:
    """Compiled code holds this as a pickle."""

    is_portable: bool
    name: str
    passed: list[str]
    fixed: dict[str, Any]
    result: Any

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        rng, *values = arguments
        method = getattr(PortableGenerator if self.is_portable else Generator, self.name)
        try:
            drawn = method(rng, **dict(zip(self.passed, values, strict=True)), **self.fixed)
        except BaseException as error:
            Raised.latest.error = error
            raise
        if not isinstance(self.result, types.Array):
            return drawn
        array = np.asarray(drawn, order="C")
        assert array.ndim == self.result.ndim  # Numba would not check.
        return array


def _intrinsic_for(call: PythonCall) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        api, (kind,) = context.get_python_api(builder), signature.args
        gil = api.gil_ensure()
        context.nrt.incref(builder, kind, *given)  # Boxing takes a reference over.
        arguments = api.from_native_value(kind, *given, context.get_env_manager(builder))
        drawn = call_python(api, call, [arguments])
        api.decref(arguments)
        with builder.if_then(cgutils.is_null(builder, drawn), likely=False):
            api.err_clear()
            api.gil_release(gil)
            context.call_conv.return_user_exc(builder, Raised, ())
        native = api.to_native_value(call.result, drawn)
        api.decref(drawn)
        api.gil_release(gil)
        with builder.if_then(native.is_error, likely=False):
            context.call_conv.return_exc(builder)
        return native.value

    return extending.intrinsic(lambda _, arguments: (call.result(arguments), generate))


def element_named(kinds: Kinds, default: str) -> Any:
    """NumPy's scalar type for `dtype`, or else for `out`."""
    kind = kinds.get("dtype", kinds.get("out"))
    if kind is None:
        return np.dtype(default).type
    if isinstance(kind, types.StringLiteral):
        return np.dtype(kind.literal_value).type
    if getattr(kind, "typing_key", None) in (bool, int, float):
        return np.dtype(kind.typing_key).type
    if not isinstance(getattr(kind, "dtype", None), types.Number | types.Boolean):
        raise TypingError(f"dtype must be a type of number, and out an array of them, not {kind}")
    return np.dtype(kind.dtype.name).type


def size_axes(kinds: Kinds) -> int | None:
    size = kinds.get("size")
    if size is None:
        return None
    lengths = size if isinstance(size, types.BaseTuple) else [size]
    if not all(isinstance(each, types.Integer) for each in lengths):
        raise TypingError(f"size must be an integer or a tuple of integers, not {size}")
    return len(lengths)


def broadcast_result(kinds: Kinds, parameters: list[str], element: Any) -> Any:
    """The type of an element-wise draw. With `out` there is nothing to bring back from Python."""
    for name in parameters:
        if not isinstance(kinds.get(name), types.Number | types.Boolean | types.Array):
            raise TypingError(f"{name} must be a number or an array, not {kinds.get(name)}")
    if "out" in kinds:
        return types.none
    axes = size_axes(kinds)
    if axes is None:
        axes = max([getattr(kinds[name], "ndim", 0) for name in parameters], default=0) or None
    return result_of(numba.from_dtype(np.dtype(element)), axes)


def result_of(item: Any, axes: int | None) -> Any:
    return item if axes is None else types.Array(item, axes, "C")
