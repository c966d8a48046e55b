"""randompack as a peer: its default, and the mode that has the same bits on every platform."""

from functools import partial

import randompack

from benchmarks.timing import Call

#: Its name for a method of NumPy's, and for each argument in NumPy's order.
_METHODS = {
    "random": ("unif",),
    "uniform": ("unif", "a", "b"),
    "standard_normal": ("normal",),
    "normal": ("normal", "mu", "sigma"),
    "standard_exponential": ("exp",),
    "exponential": ("exp", "scale"),
    "lognormal": ("lognormal", "mu", "sigma"),
    "standard_gamma": ("gamma", "shape"),
    "gamma": ("gamma", "shape", "scale"),
    "beta": ("beta", "a", "b"),
    "chisquare": ("chi2", "nu"),
    "standard_t": ("t", "nu"),
    "f": ("f", "nu1", "nu2"),
    "gumbel": ("gumbel", "mu", "beta"),
    "pareto": ("pareto", "alpha"),
    "weibull": ("weibull", "shape"),
}


def calls(name: str, *arguments: object, **options: object) -> dict[str, Call]:
    modes = {"randompack": randompack.Rng(), "randompack, exact": randompack.Rng(bitexact=True)}
    return {mode: partial(getattr(rng, name), *arguments, **options) for mode, rng in modes.items()}


def peer(method: str, *values: float, **options: object) -> dict[str, Call]:
    """The same draw as NumPy's method, if randompack has it."""
    if method not in _METHODS:
        return {}
    name, *parameters = _METHODS[method]
    least = {"xm": 1.0} if name == "pareto" else {}
    return calls(name, **dict(zip(parameters, values, strict=True)), **least, **options)
