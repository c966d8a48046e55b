"""A formula's words, and its branches and loops.

A scalar backend jumps. The CPU's vector backend gathers the elements that take a branch or need
another turn, and runs the body on those alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from opake._core.formula import Number, Scope, Value, choose, constant, operation, recording

PLANES = 256


@dataclass(frozen=True, eq=False)
class Body:
    statements: list["Statement"]
    results: list[Value]


@dataclass(frozen=True, eq=False)
class Branch:
    """The outputs are the body's results if the condition holds, and `otherwise` if not."""

    outputs: list[Value]
    body: Body
    condition: Value
    otherwise: list[Value]


@dataclass(frozen=True, eq=False)
class Loop:
    """The body's results are whether to go on, and then the outputs, which begin with the state."""

    outputs: list[Value]
    body: Body
    state: list[Value]
    initial: list[Value]
    turns: int


@dataclass(frozen=True, eq=False)
class Table:
    """The output is the body's result, which a backend may look up by `index`.

    That is a pair of words, whose top bits count, or else a real that is a whole number.
    """

    outputs: list[Value]
    body: Body
    index: Value


Statement: TypeAlias = Value | Branch | Loop | Table


class Words(NamedTuple):
    """An element's own pairs of words, one on each of some planes (docs/spec/planes.md)."""

    first_plane: int = 0
    stride: int = 1
    #: Within `first_accepted`: how far each attempt moves the planes, and how many there are.
    attempt_stride: int = 0
    attempts: int = 1

    def pair(self, number: int = 0) -> Value:
        """64 bits, with the first of the two words high."""
        plane = self.first_plane + number * self.stride
        if plane + (self.attempts - 1) * self.attempt_stride >= PLANES:
            raise ValueError("this formula runs out of planes")
        if self.attempt_stride and number * self.stride >= self.attempt_stride:
            raise ValueError("this pair belongs to the next attempt")
        return operation("pair", "integer", detail=(plane, self.attempt_stride))

    def after(self, count: int) -> "Words":
        """All but the first `count` pairs."""
        return self._replace(first_plane=self.first_plane + count * self.stride)

    def parts(self, count: int) -> list["Words"]:
        """Deal the pairs out in turn, for `count` independent draws within one element."""
        return [self.after(n)._replace(stride=self.stride * count) for n in range(count)]


def _recorded(compute: Callable[[], Sequence[Number]], has_setup: bool = True) -> Body:
    outer = recording.get()
    scope = Scope(outer, has_setup and outer.has_setup)
    token = recording.set(scope)
    try:
        return Body(scope.statements, [constant(result) for result in compute()])
    finally:
        recording.reset(token)


def _stand_ins(values: Sequence[Value]) -> list[Value]:
    return [Value("stand_in", value.kind) for value in values]


def _added(statement: Branch | Loop | Table, expected: Sequence[Value] = ()) -> list[Value]:
    if any(a.kind != b.kind for a, b in zip(statement.outputs, expected, strict=False)):
        raise TypeError("a body gives values of other kinds than those they replace")
    recording.get().statements.append(statement)
    return statement.outputs


def replaced_if(
    condition: Value, values: Sequence[Number], compute: Callable[[], Sequence[Number]]
) -> list[Value]:
    """`compute()`, which runs only where `condition` holds, or else `values`."""
    otherwise, body = [constant(value) for value in values], _recorded(compute)
    return _added(Branch(_stand_ins(body.results), body, condition, otherwise), otherwise)


def repeated(
    step: Callable[..., Sequence[Number]], state: Sequence[Number], turns: int
) -> list[Value]:
    """Call ``done, *state = step(*state)`` until it is done, at least once and at most `turns`.

    The step reads no words of its own; `first_accepted` is the loop that does.
    """
    initial = [constant(value) for value in state]
    current = _stand_ins(initial)

    def turn() -> list[Number]:
        done, *results = step(*current)
        return [~constant(done), *results]

    body = _recorded(turn)
    return _added(Loop(_stand_ins(body.results[1:]), body, current, initial, turns), initial)


def first_accepted(
    words: Words,
    attempt: Callable[[Words], Sequence[Number]],
    otherwise: Sequence[Number],
    *,
    pairs: int,
    attempts: int,
) -> list[Value]:
    """Rejection sampling. ``attempt(words)`` gives whether it is accepted, and then its values.

    Each attempt has the next `pairs` pairs. If all are rejected, the result is `otherwise`.
    """
    if words.attempt_stride:
        raise ValueError("an attempt cannot hold attempts of its own")
    own = words._replace(attempt_stride=pairs * words.stride, attempts=attempts)

    def step() -> list[Number]:
        accepted, *values = map(constant, attempt(own))
        pairs = zip(values, otherwise, strict=True)
        return [accepted, *[choose(accepted, value, fallback) for value, fallback in pairs]]

    return repeated(step, [], attempts)


def tabulated(pair: Value, search: Callable[[], Value]) -> Value:
    """`search()`: an integer from 0 to 254 that never falls as `pair`, read as unsigned, rises.

    It reads no other words. With scalar parameters, a backend may look most results up.
    """
    body = _recorded(lambda: [search()], has_setup=False)
    return _added(Table(_stand_ins(body.results), body, pair))[0]


def remembered(whole: Value, compute: Callable[[Value], Value]) -> Value:
    """`compute(whole)`, which reads no words. With scalar parameters, a backend may look it up."""
    body = _recorded(lambda: [compute(whole)])
    return _added(Table(_stand_ins(body.results), body, whole))[0]


def own_inputs(statement: Branch | Loop | Table) -> list[Value]:
    """What a statement reads outside its body."""
    if isinstance(statement, Branch):
        return [statement.condition, *statement.otherwise]
    return statement.initial if isinstance(statement, Loop) else [statement.index]


def inputs_of(statement: Statement) -> list[Value]:
    """The values from before a statement that it reads, its body included."""
    if isinstance(statement, Value):
        return list(statement.inputs)
    return own_inputs(statement) + captured(statement)


def outputs_of(statement: Statement) -> list[Value]:
    return [statement] if isinstance(statement, Value) else statement.outputs


def captured(statement: Branch | Loop | Table) -> list[Value]:
    """The values, constants aside, that a body reads and does not make."""
    made = set(statement.state if isinstance(statement, Loop) else [])
    read: list[Value] = []
    for inner in statement.body.statements:
        read += inputs_of(inner)
        made.update(outputs_of(inner))
    unique = dict.fromkeys(read + statement.body.results)
    return [value for value in unique if value not in made and value.operation != "constant"]


def attempt_stride(body: Body) -> int:
    """How far each turn of a loop with this body moves the planes. 0 if it makes no attempts."""
    strides = [0]
    for statement in body.statements:
        if isinstance(statement, Branch):
            strides.append(attempt_stride(statement.body))
        elif isinstance(statement, Value) and statement.operation == "pair":
            strides.append(statement.detail[1])
    return max(strides)


def pruned(body: Body) -> Body:
    """The body without the statements that its results do not need."""
    needed, kept = set(body.results), list[Any]()
    for statement in reversed(body.statements):
        if not needed.isdisjoint(outputs_of(statement)):
            if not isinstance(statement, Value):
                statement = replace(statement, body=pruned(statement.body))
            kept.append(statement)
            needed.update(inputs_of(statement))
    return Body(kept[::-1], body.results)
