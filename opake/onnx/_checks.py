"""What a lowered node checks as it runs, and how it fails."""

from typing import Any

import numpy as np

from opake.onnx._builder import Builder, Value

_INEXACT = (
    "this runtime, or a later conversion of the model, does not compute random values exactly"
)


class Checks:
    """A broken rule stops the run, at a node that is named for it.

    Some runtimes ignore a bad index, so the result is spoilt too.
    """

    def __init__(self, builder: Builder, subject: str) -> None:
        self._builder, self._subject = builder, subject
        self._faults: list[Value] = []

    def require(self, is_valid: Value, rule: str, lookup: str = "Gather") -> Value:
        """Returns an int32 scalar, 0, which a step can wait for."""
        broken = is_valid.apply("Not").cast(np.int32).reshape([-1]).apply("Concat", [0], axis=0)
        fault = broken.apply("ReduceMax", keepdims=0)
        name = self._builder.names.fresh(f"{self._subject}: {rule}")
        # A lookup in a table of one entry would be optimised away.
        entry = fault.like([0, 0]).apply(lookup, (fault * 2).reshape([1]), name=name)
        self._faults.append(fault.apply("Max", entry.reshape([])).apply("Min", 1))
        return self._faults[-1]

    def require_answers(self, values: Value, expected: Any) -> None:
        """The flat values must start with these."""
        # tract would push a Slice up through every round, and never finish.
        first = values.apply("Gather", self._builder.constant(range(len(expected)), np.int32))
        # OpenVINO ignores a bad index in Gather, but not here. On one thread it can then swallow
        # the error and return its last result, which is harmless only if every run fails.
        are_right = self._builder.node("Equal", first, first.like(expected), dtype=bool)
        self.require(are_right, _INEXACT, "GatherElements")

    def fault(self) -> Value:
        """1 if any rule so far is broken, and otherwise 0."""
        first, *others = self._faults
        return first.apply("Max", *others) if others else first

    def spoilt(self, values: Value) -> Value:
        """The values as they are, or else NaN, or negative integers."""
        if values.dtype.kind != "f":
            return values - self.fault().cast(values.dtype) * (values + 1)
        factor = values.like([1, np.nan]).apply("Gather", self.fault())
        return values.apply("Mul", factor)
