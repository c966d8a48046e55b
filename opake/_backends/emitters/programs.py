"""Cuts a formula into the steps that _ext/engine/machine.c runs, and numbers their columns."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from opake._backends.emitters import vector_c
from opake._core.control import (
    Body,
    Branch,
    Loop,
    Statement,
    Table,
    attempt_stride,
    captured,
    inputs_of,
    outputs_of,
)
from opake._core.formula import Value


@dataclass
class Step:
    """A `formula_step` of _ext/engine/recipe.h."""

    kind: str
    numbers: dict[str, int] = field(default_factory=dict)
    columns: dict[str, list[int]] = field(default_factory=dict)


class Program:
    def __init__(
        self, operands: Sequence[Value], body: Body, stage_number: Callable[[str], int]
    ) -> None:
        self._stage_number = stage_number
        self._ids = {operand: n for n, operand in enumerate(operands)}
        self.steps, (self.result,) = self._body(body)
        self.column_count = len(self._ids)

    @property
    def most_held(self) -> int:
        """A step with a body also holds lists of elements, and copies of what the body reads."""
        bodies = [step for step in self.steps if "length" in step.numbers]
        copied = [len(step.columns["reads"] + step.columns["state"]) + 5 for step in bodies]
        return self.column_count + sum(copied)

    def _columns(self, values: Sequence[Value]) -> list[int]:
        return [self._ids.setdefault(value, len(self._ids)) for value in values]

    def _body(self, body: Body, loops: bool = False) -> tuple[list[Step], list[int]]:
        statements, results = _with_own_columns(body, loops)
        steps: list[Step] = []
        for are_values, group in itertools.groupby(statements, lambda s: isinstance(s, Value)):
            stretch = list(group)
            if are_values:
                later = statements[statements.index(stretch[-1]) + 1 :]
                needed = {*results, *itertools.chain(*map(inputs_of, later))}
                steps += self._stages([s for s in stretch if isinstance(s, Value)], needed)
            else:
                steps += [
                    step for s in stretch if not isinstance(s, Value) for step in self._control(s)
                ]
        return steps, self._columns(results)

    def _stages(self, values: list[Value], needed: set[Value]) -> list[Step]:
        """The words, then the set-up for each set of operands, then all the rest."""
        steps, groups = [], dict[frozenset[int] | None, list[Value]]()
        for value in values:
            if value.operation == "pair":
                numbers = {"number": value.detail[0], "plane_stride": value.detail[1]}
                steps.append(Step("PAIR", numbers, {"writes": self._columns([value])}))
            else:
                groups.setdefault(value.depends, []).append(value)
        for depends in sorted(groups, key=lambda each: (each is None, len(each or ()))):
            for own in vector_c.passes(groups[depends]) if depends is None else [groups[depends]]:
                others = {each for value in set(values) - set(own) for each in value.inputs}
                steps.append(self._stage(own, needed | others))
        return steps

    def _stage(self, own: list[Value], needed: set[Value]) -> Step:
        read = dict.fromkeys([each for value in own for each in value.inputs])
        reads = [value for value in read if value not in own and value.operation != "constant"]
        writes = [value for value in own if value in needed]
        number = self._stage_number(vector_c.stage(reads, own, writes))
        columns = {"reads": self._columns(reads), "writes": self._columns(writes)}
        return Step("STAGE" if own[0].depends is None else "SETUP", {"number": number}, columns)

    def _control(self, statement: Branch | Loop | Table) -> list[Step]:
        reads, state, initial, numbers = captured(statement), [], [], {}
        inner, results = self._body(statement.body, isinstance(statement, Loop))
        if isinstance(statement, Branch):
            numbers["marks"] = self._ids[statement.condition]
            # The outputs start as the other side's values, in the same columns.
            for output, column in zip(
                statement.outputs, self._columns(statement.otherwise), strict=True
            ):
                self._ids[output] = column
        elif isinstance(statement, Loop):
            numbers["marks"], *results = results
            numbers |= {"number": statement.turns, "plane_stride": attempt_stride(statement.body)}
            state, initial = statement.state, statement.initial
        else:
            reads = list(dict.fromkeys([statement.index, *reads]))
            numbers["number"] = int(statement.index.kind == "real")
        lists = {"reads": reads, "writes": statement.outputs, "state": state, "initial": initial}
        columns = {name: self._columns(values) for name, values in lists.items()}
        kind = type(statement).__name__.upper()
        return [
            Step(kind, numbers | {"length": len(inner)}, columns | {"results": results}),
            *inner,
        ]


def _with_own_columns(body: Body, loops: bool) -> tuple[list[Statement], list[Value]]:
    """Add marks for each condition, and copies of the values whose columns would be overwritten."""
    statements: list[Statement] = []
    unclaimed: set[Value] = set()

    def added(operation: str, value: Value) -> Value:
        depends = value.depends if operation == "marks" else None
        statements.append(made := Value(operation, value.kind, (value,), depends=depends))
        return made

    def claimed(value: Value, still_needed: set[Value]) -> Value:
        if value not in unclaimed or value in still_needed:
            return added("copy", value)
        unclaimed.remove(value)
        return value

    for n, statement in enumerate(body.statements):
        if isinstance(statement, Branch):
            later = {*body.results, *itertools.chain(*map(inputs_of, body.statements[n + 1 :]))}
            statement = replace(
                statement,
                condition=added("marks", statement.condition),
                otherwise=[claimed(value, later) for value in statement.otherwise],
            )
        elif isinstance(statement, Loop):
            statement = replace(statement, initial=[added("copy", v) for v in statement.initial])
        statements.append(statement)
        unclaimed.update(
            v for v in outputs_of(statement) if v.depends is None and v.operation != "pair"
        )
    marks = [added("marks", body.results[0])] if loops else []
    return statements, marks + [claimed(value, set()) for value in body.results[len(marks) :]]
