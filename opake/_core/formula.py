"""The values that formulas are written over.

A formula is a Python function that runs once, on `Value`s, and so leaves a record of its
arithmetic. The backends turn that record into code. Python's loops unroll, and Python's `if`
specialises; `control` has the branches and loops that depend on the data.

Every value has 64 bits. Each real operation is one IEEE 754 operation, rounded on its own.
"""

import struct
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["real", "integer", "truth"]
Number: TypeAlias = "Value | float"


@dataclass
class Scope:
    """The statements of one body, as they are recorded."""

    parent: "Scope | None" = None
    #: Whether what depends on the operands alone may be worked out ahead.
    has_setup: bool = True
    statements: list[Any] = field(default_factory=list)
    known: dict[object, "Value"] = field(default_factory=dict)
    rules: list[tuple["Value", str]] = field(default_factory=list)
    is_coarse: "Value | None" = None

    def find(self, signature: object) -> "Value | None":
        found = self.known.get(signature)
        return self.parent.find(signature) if found is None and self.parent else found


recording: ContextVar[Scope] = ContextVar("recording")


def _operator(
    name: str, *kinds: Kind, result: Kind | None = None, swapped: bool = False
) -> Callable[["Value", Number], "Value"]:
    def operate(self: "Value", other: Number) -> "Value":
        pair = self, self.like(other)
        if self.kind not in kinds or pair[1].kind != self.kind:
            raise TypeError(f"cannot {name} {self.kind} and {pair[1].kind} values")
        return operation(name, result or self.kind, *(pair[::-1] if swapped else pair))

    return operate


class Value:
    """A float64, an integer that wraps, or a truth. Python's numbers take the other side's kind.

    Integers compare as signed, and shift by constants, with zeros coming in from both sides.
    """

    __slots__ = ("depends", "detail", "inputs", "kind", "operation")

    def __init__(
        self,
        operation: str,
        kind: Kind,
        inputs: tuple["Value", ...] = (),
        detail: Any = None,
        depends: frozenset[int] | None = None,
    ) -> None:
        self.operation, self.kind, self.inputs, self.detail = operation, kind, inputs, detail
        #: For set-up, the operands that alone decide this value. Otherwise None.
        self.depends = depends

    __add__ = __radd__ = _operator("add", "real", "integer")
    __sub__ = _operator("subtract", "real", "integer")
    __rsub__ = _operator("subtract", "real", "integer", swapped=True)
    __mul__ = __rmul__ = _operator("multiply", "real", "integer")
    __truediv__ = _operator("divide", "real")
    __rtruediv__ = _operator("divide", "real", swapped=True)
    __and__ = __rand__ = _operator("and", "integer", "truth")
    __or__ = __ror__ = _operator("or", "integer", "truth")
    __xor__ = __rxor__ = _operator("xor", "integer", "truth")
    __lt__ = _operator("less", "real", "integer", result="truth")
    __gt__ = _operator("less", "real", "integer", result="truth", swapped=True)
    __le__ = _operator("at_most", "real", "integer", result="truth")
    __ge__ = _operator("at_most", "real", "integer", result="truth", swapped=True)
    equals = _operator("equal", "real", "integer", result="truth")
    #: ``self if self < other else other``, and likewise: a NaN on either side gives `other`.
    at_most = _operator("minimum", "real")
    at_least = _operator("maximum", "real")

    def __lshift__(self, places: int) -> "Value":
        return operation("shift_left", "integer", self._of("integer"), detail=places)

    def __rshift__(self, places: int) -> "Value":
        return operation("shift_right", "integer", self._of("integer"), detail=places)

    def __invert__(self) -> "Value":
        return operation("not", "truth", self._of("truth"))

    def __neg__(self) -> "Value":
        return 0 - self if self.kind == "integer" else (self.as_bits() ^ 2**63).as_real()

    def __abs__(self) -> "Value":
        return (self.as_bits() & 2**63 - 1).as_real()

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known while recording; use `choose` or `replaced_if`")

    def sqrt(self) -> "Value":
        return operation("sqrt", "real", self._of("real"))

    def as_bits(self) -> "Value":
        return operation("as_bits", "integer", self._of("real"))

    def as_real(self) -> "Value":
        """The float64 that has these bits."""
        return operation("as_real", "real", self._of("integer"))

    def like(self, other: Number) -> "Value":
        return other if isinstance(other, Value) else constant(other, self.kind)

    def _of(self, kind: Kind) -> "Value":
        if self.kind != kind:
            raise TypeError(f"this needs a {kind} value, not a {self.kind} one")
        return self


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def constant(number: Number, kind: Kind | None = None) -> Value:
    """Without `kind`, a float is real, an int an integer, and a bool a truth."""
    if isinstance(number, Value):
        return number
    kind = kind or {float: "real", int: "integer", bool: "truth"}[type(number)]  # type: ignore[assignment]
    assert kind is not None
    if kind != "real" and isinstance(number, float):
        raise TypeError(f"{number} is not a {kind} value")
    bits = bits_of(number) if kind == "real" else int(number) % 2**64
    return Value("constant", kind, detail=bits, depends=frozenset())


def operation(name: str, kind: Kind, *inputs: Value, detail: Any = None) -> Value:
    """Record one operation, unless the same is already within reach."""
    scope = recording.get()
    names = tuple([each.detail if each.operation == "constant" else each for each in inputs])
    found = scope.find((name, kind, names, detail))
    if found is None:
        known = [each.depends for each in inputs if each.depends is not None]
        is_setup = scope.has_setup and inputs and len(known) == len(inputs)
        found = Value(name, kind, inputs, detail, frozenset().union(*known) if is_setup else None)
        scope.known[name, kind, names, detail] = found
        scope.statements.append(found)
    return found


def choose(condition: Value, chosen: Number, otherwise: Number) -> Value:
    """`chosen` where `condition` holds, and `otherwise` elsewhere. Both are always computed."""
    model = constant(otherwise if isinstance(otherwise, Value) else chosen)
    yes, no = model.like(chosen), model.like(otherwise)
    if yes.kind != no.kind:
        raise TypeError(f"cannot choose between {yes.kind} and {no.kind} values")
    if model.kind == "truth":
        return condition & yes | ~condition & no
    return operation("choose", model.kind, condition._of("truth"), yes, no)


def require(condition: Value, message: str) -> None:
    """A rule for the parameters. All elements are checked before any is drawn."""
    scope = recording.get()
    if condition.depends is None or scope.parent:
        raise TypeError("a rule depends on the parameters alone, and stands outside any branch")
    scope.rules.append((condition, message))


def note_spread(location: Value, spread: Value) -> None:
    """Say how far the values range. Four steps of float32 are too few for a default type."""
    recording.get().is_coarse = (spread > 0) & (spread < abs(location) * 2.0**-21)
