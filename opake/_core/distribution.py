"""What a distribution is: said once, and read by the planner, the backends and the tests."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from opake._core.control import Body, Words, own_inputs, pruned
from opake._core.dtypes import ElementType
from opake._core.formula import Kind, Scope, Value, choose, constant, recording
from opake._core.transforms import Transform

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8")

#: The flag, beside one for each broken rule, that asks for a `Transformed`'s other transform.
SWITCH_FLAG = 1 << 62
#: The flag for an operand outside the limits that a caller has set, beyond the rules.
LIMIT_FLAG = 1 << 63
#: The flag for a row of chances whose sum is too large.
EXCESS_FLAG = 1 << 61
#: The flag for a spread that float32 cannot resolve beside its location.
COARSE_FLAG = 1 << 60
#: The flags of broken rules lie below those four.
RULE_FLAGS = COARSE_FLAG - 1


class Parameter(NamedTuple):
    name: str
    #: For the docstring.
    meaning: str
    #: None if it must be given.
    default: float | None = None
    #: An "integer" fits int64. A "bound" is any integer from -2**63 to 2**64. It is two operands:
    #: its low 64 bits, and after all the other operands, the nearest real.
    #: A "vector" has a real for each class of the result's last axis, and comes last.
    kind: Literal["real", "integer", "bound", "vector"] = "real"

    @property
    def described_type(self) -> str:
        return {"real": "float or array", "vector": "array"}.get(self.kind, "int or array")


class Pinned(NamedTuple):
    """The digest of a draw in one type, with each set of parameters in turn."""

    dtype: str
    examples: Sequence[Mapping[str, Any]]
    digest: str


def pinned(*examples: Mapping[str, Any], **digests: str) -> tuple[Pinned, ...]:
    """Between them, the examples should reach each of the formula's methods."""
    return tuple([Pinned(dtype, examples, digest) for dtype, digest in digests.items()])


class Transformed(NamedTuple):
    """A formula's answer where a hand-tuned kernel makes the elements."""

    transform: Transform
    #: The bits of the kernel's parameters, in its working type.
    parameters: Sequence[Value] = ()
    #: If `switch` holds for any element, the whole draw goes through `other` instead.
    switch: Value | None = None
    other: Transform | None = None


class Shares(NamedTuple):
    """A vector's answer: each class draws a mass, and gets its share of the row's total.

    Larger masses stand for more, and negative ones for less than float64 can hold. In a row that
    has one of those, each mass is first replaced by its `weight`, given the row's largest.
    """

    mass: "Distribution"
    weight: "Distribution"


class Splits(NamedTuple):
    """A vector's answer: the count is dealt down a tree of the classes (docs/spec/vectors.md).

    `split` takes a count and the weights on the left and the right, and draws what goes left.
    """

    split: "Distribution"
    #: If the weights are chances: the error for when all but the last have a sum above 1.
    excess: str | None = None


class Record(NamedTuple):
    """A formula as it ran for one element type."""

    operands: list[Value]
    rules: list[tuple[Value, str]]
    #: Has bit n set if rule n is broken, and perhaps SWITCH_FLAG and COARSE_FLAG.
    flags: Value
    #: The values of the operands alone that the draw proper reads.
    setup: list[Value]
    #: A body has one result. A real is rounded to the element type, through float32 if that is
    #: narrower. An integer is read as unsigned, and saturates, unless the distribution is signed.
    result: Body | Transformed | Shares | Splits
    #: The operands that decide COARSE_FLAG, if the type can have it.
    coarse_operands: frozenset[int]


Formula: TypeAlias = Callable[..., Value | Transformed | Shares | Splits]


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    #: Called with the element type, the words and the operands. Its docstring is the draw's.
    formula: Formula
    parameters: tuple[Parameter, ...]
    #: The names of the types that it can be drawn in. The first is the default.
    types: tuple[str, ...]
    pinned: tuple[Pinned, ...] = ()
    #: Whether `opake.random` offers it in the usual form.
    public: bool = True
    #: Whether the first operand is an array like the result, which the kernel reads unprepared.
    adds: bool = False
    #: Whether an integer result may be negative. It must then fit every type.
    signed: bool = False
    #: The parameters that say where the values lie, if the formula calls `note_spread`.
    locations: tuple[str, ...] = ()

    @functools.cached_property
    def name(self) -> str:
        return self.formula.__name__

    @functools.cached_property
    def operand_kinds(self) -> tuple[Kind, ...]:
        kinds: list[Kind] = [
            "real" if p.kind in ("real", "vector") else "integer" for p in self.parameters
        ]
        kinds += ["real" for p in self.parameters if p.kind == "bound"]
        return tuple(kinds)

    def parameter_of(self, operand: int) -> Parameter:
        return [*self.parameters, *[p for p in self.parameters if p.kind == "bound"]][operand]

    @functools.cached_property
    def is_vector(self) -> bool:
        return any(parameter.kind == "vector" for parameter in self.parameters)

    @property
    def example(self) -> Mapping[str, Any]:
        """Ordinary parameters, for a docstring."""
        return self.pinned[0].examples[0]

    @property
    def example_arguments(self) -> str:
        return "".join(f", {name}={value}" for name, value in self.example.items())

    def __repr__(self) -> str:
        return f"<distribution {self.name}>"

    def record(self, element: ElementType) -> Record:
        return _record(self, element)


def distribution(
    *parameters: Parameter, types: tuple[str, ...], **options: Any
) -> Callable[[Formula], Distribution]:
    """Make a `Distribution` of the decorated formula."""
    return lambda formula: Distribution(formula, parameters, types, **options)


@functools.cache
def _record(distribution: Distribution, element: ElementType) -> Record:
    operands = [
        Value("operand", kind, detail=n, depends=frozenset([n]))
        for n, kind in enumerate(distribution.operand_kinds)
    ]
    scope = Scope()
    token = recording.set(scope)
    try:
        answer = distribution.formula(element, Words(), *operands)
        flags = constant(0)
        for n, (holds, _) in enumerate(scope.rules):
            flags |= choose(holds, 0, 1 << n)
        if isinstance(answer, Transformed) and answer.switch is not None:
            flags |= choose(answer.switch, SWITCH_FLAG, 0)
        coarse = frozenset[int]()
        if scope.is_coarse is not None and element.name == "float32":
            flags |= choose(scope.is_coarse, COARSE_FLAG, 0)
            coarse = scope.is_coarse.depends or coarse
    finally:
        recording.reset(token)
    if isinstance(answer, Transformed):
        return Record(operands, scope.rules, flags, list(answer.parameters), answer, coarse)
    if not isinstance(answer, Value):
        return Record(operands, scope.rules, flags, [], answer, coarse)
    body = pruned(Body(scope.statements, [answer]))
    return Record(operands, scope.rules, flags, list(dict.fromkeys(_setup_of(body))), body, coarse)


def _setup_of(body: Body) -> list[Value]:
    read = list(body.results)
    for statement in body.statements:
        if not isinstance(statement, Value):
            read += [*own_inputs(statement), *_setup_of(statement.body)]
        elif statement.depends is None:
            read += statement.inputs
    return [value for value in read if value.depends is not None and value.operation != "constant"]
