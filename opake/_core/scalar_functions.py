"""Which functions of one element there are, for Numba, CUDA, C and Cython alike."""

import inspect
from collections.abc import Iterable
from typing import NamedTuple

from opake._core.distribution import Distribution, Parameter
from opake._core.dtypes import TYPES, ElementType

PLACE = "seed", "offset", "index"


class ScalarFunction(NamedTuple):
    distribution: Distribution
    element: ElementType

    @property
    def name(self) -> str:
        return f"{self.distribution.name}_{self.element.name}"

    @property
    def parameters(self) -> list[Parameter]:
        """They go by position too, so one that comes before a required one has no default."""
        own = list(self.distribution.parameters)
        return [
            each if all(p.default is not None for p in own[n:]) else each._replace(default=None)
            for n, each in enumerate(own)
        ]

    @property
    def signature(self) -> inspect.Signature:
        kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        defaults = dict.fromkeys(PLACE, None) | {p.name: p.default for p in self.parameters}
        return inspect.Signature(
            [
                inspect.Parameter(name, kind, default=empty if value is None else value)
                for name, value in defaults.items()
            ]
        )

    @property
    def summary(self) -> str:
        draw = f'{self.distribution.name}(key(seed), dtype="{self.element.name}", offset=offset)'
        return f"Element `index` of ``opake.random.{draw}``."

    def docstring(self, example: str) -> str:
        """`example` is a template of the draw, the type, and the example's further arguments."""
        lines = [self.summary, "", "Parameters", "-" * 10]
        lines += [
            "seed, offset : int",
            "    A key's seed, or in `opake.numba` the key, and which stream.",
        ]
        lines += ["index : int", "    From 0 to below 2**56."]
        for each in self.parameters:
            default = "" if each.default is None else f", default {each.default}"
            lines += [f"{each.name} : {python_type(each)}{default}", f"    {each.meaning}"]
        draw, arguments = self.distribution.name, self.distribution.example_arguments
        shown = example.format(draw=draw, type=self.element.name, arguments=arguments)
        return "\n".join([*lines, "", "Examples", "-" * 8, shown])


def python_type(parameter: Parameter) -> str:
    return "float" if parameter.kind == "real" else "int"


def scalar_functions(distributions: Iterable[Distribution]) -> list[ScalarFunction]:
    """One in each element-wise draw's default type, and one in its wider twin."""
    twins = {"float32": ["float64"], "uint32": ["uint64"]}
    return [
        ScalarFunction(each, TYPES[name])
        for each in distributions
        if each.public and not each.is_vector
        for name in [each.types[0], *twins.get(each.types[0], [])]
    ]
