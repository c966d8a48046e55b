"""PortableGenerator's element-wise methods: which formula each one is, and its calls in general.

_element_wise.pyx keeps the plain calls.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opake import _arrays
from opake._core.checks import check_broadcast, common_shape
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.eager import eager
from opake._core.formula import bits_of
from opake._core.native import IeeeMode
from opake._distributions import DISTRIBUTIONS
from opake._planning.operands import operands_of
from opake._planning.plan import check_rules
from opake.exceptions import ConfigurationError
from opake.generator._arguments import numpy_out, refuse
from opake.generator._sequential import Reserve, draw_next

# Ten standard deviations below the end of int64.
_LARGEST_MEAN = 2.0**63 - 10 * math.sqrt(2.0**63)


class Rule(NamedTuple):
    """Something that NumPy refuses, though the keyed draw takes it."""

    message: str
    #: Called with the parameters that `plain` names.
    is_broken: Callable[..., Any]
    #: The rule surely holds between these bounds, which are not negative.
    plain: Mapping[str, tuple[float, float]]


class Method(NamedTuple):
    name: str
    distribution: Distribution
    #: NumPy's names for the distribution's parameters. The method fixes any further ones.
    names: tuple[str, ...]
    rules: tuple[Rule, ...]

    @property
    def dtype(self) -> str:
        return "float64" if "float64" in self.distribution.types else "int64"

    def plain_bits(self) -> list[tuple[int, int]]:
        """For each operand, the bounds on its bits within which no rule can be broken."""
        bounds = [(0, 2**64 - 1)] * len(self.distribution.parameters)
        for rule in self.rules:
            for name, (lowest, highest) in rule.plain.items():
                n = self.names.index(name)
                bits = bits_of if self.distribution.parameters[n].kind == "real" else int
                bounds[n] = bits(lowest), bits(highest)
        return bounds


def _method(name: str, *rules: Rule, keyed: str = "", names: Sequence[str] | None = None) -> Method:
    distribution = DISTRIBUTIONS[keyed or name]
    if names is None:
        names = [parameter.name for parameter in distribution.parameters]
    return Method(name, distribution, tuple(names), rules)


def _unsigned(name: str) -> Rule:
    return Rule(f"{name} must not be negative, not even -0.0", np.signbit, {name: (0, math.inf)})


def _at_most(name: str, limit: float) -> Rule:
    return Rule(f"{name} must be at most {limit}", lambda x: x > limit, {name: (0, limit)})


_COUNTS_FIT = Rule(
    "n is too large or p too small: the counts could pass the end of int64",
    lambda n, p: (1 - p) / p * (n + 10 * np.sqrt(n)) > _LARGEST_MEAN,
    {"n": (0, 1e9), "p": (1e-9, 1)},
)

METHODS = {
    method.name: method
    for method in (
        _method("beta"),
        _method("binomial"),
        _method("chisquare"),
        _method("f"),
        _method("gamma", _unsigned("shape"), _unsigned("scale"), names=["shape", "scale"]),
        _method("geometric"),
        _method("gumbel", _unsigned("scale")),
        _method("hypergeometric", _at_most("ngood", 10**9 - 1), _at_most("nbad", 10**9 - 1)),
        _method("laplace", _unsigned("scale")),
        _method("logistic", _unsigned("scale")),
        _method("lognormal", _unsigned("sigma")),
        _method("logseries"),
        _method("negative_binomial", _COUNTS_FIT),
        _method("noncentral_chisquare", _unsigned("nonc")),
        _method("noncentral_f", _unsigned("nonc")),
        _method("pareto"),
        _method("poisson", _at_most("lam", _LARGEST_MEAN)),
        _method("power"),
        _method("rayleigh", _unsigned("scale")),
        _method("standard_cauchy", keyed="cauchy", names=[]),
        _method("standard_gamma", _unsigned("shape"), keyed="gamma", names=["shape"]),
        _method("standard_t", keyed="student_t"),
        _method("triangular"),
        _method("vonmises", _unsigned("kappa")),
        _method("wald"),
        _method("weibull", _unsigned("a")),
        _method("zipf"),
    )
}


@eager
def draw(
    reserve: Reserve,
    method: Method,
    element: ElementType,
    values: Sequence[Any],
    size: Any,
    out: Any,
) -> Any:
    """`values` are Python numbers, and arrays that float64 or int64 can hold."""
    _arrays.check_memory(size, "size")
    given = values[: len(method.names)]
    named = dict(zip(method.names, given, strict=True))
    shapes = {name: value.shape for name, value in named.items() if isinstance(value, np.ndarray)}
    common = common_shape(shapes)
    if out is None:
        try:
            result = np.empty(common if size is None else size, element.numpy)
        except ValueError:
            refuse(method.name, *given, size=size)
        destination, arguments = _arrays.writable(result), {"size": size}
    else:
        arguments = {"size": size, "dtype": element.numpy, "out": out}
        if not isinstance(out, np.ndarray) or (shapes and not out.flags.c_contiguous):
            refuse(method.name, *given, **arguments)
        destination = numpy_out(method.name, size, element, out, None, *given)
        values = [np.array(x) if np.may_share_memory(x, out) else x for x in values]
    try:
        check_broadcast("size", common, destination.shape)
    except ConfigurationError:
        refuse(method.name, *given, **arguments)

    operands = operands_of(method.distribution, values)
    keyed_names = [parameter.name for parameter in method.distribution.parameters]
    names = dict(zip(keyed_names, method.names, strict=False))
    check_rules(method.distribution, element, operands, names)
    _check_numpys_rules(method, named)
    result = draw_next(reserve, method.distribution, operands, destination)
    if out is not None:
        return out
    return result.item() if size is None and not shapes else result


def _check_numpys_rules(method: Method, given: Mapping[str, Any]) -> None:
    flags: Any = ["buffered", "external_loop", "zerosize_ok"]
    for rule in method.rules:
        arrays = [given[name] for name in rule.plain]
        with IeeeMode(), np.errstate(all="ignore"):
            for part in np.nditer(arrays, flags, op_dtypes=[np.float64] * len(arrays)):
                if np.any(rule.is_broken(*(part if isinstance(part, tuple) else [part]))):
                    raise ConfigurationError(rule.message)
