"""A program that calls every method of a generator in turn, so each call depends on all before it.

tests/data/stored/default-rng-0.1.json holds what it got from `opake.default_rng(2026)` in 0.1.0.
"""

import copy

import numpy as np

COVARIANCE = [[4.0, 1.0, 0.5], [1.0, 3.0, -1.0], [0.5, -1.0, 2.0]]

CALLS = [
    ("random", 3),
    ("gamma", 2.5, 2.0, 3),
    ("standard_normal", 3),
    ("integers", 0, 1000, 5),
    ("normal", [1.0, 2.0], 0.5),
    ("poisson", [0.5, 12.0, 4000.0]),
    ("random", 3, "float32"),
    ("lognormal", 0.3, 0.7, 3),
    ("multivariate_normal", [1.0, -2.0, 0.5], COVARIANCE, 3),
    ("standard_normal",),
    ("integers", 0, 200, 7, "uint8"),
    ("standard_exponential", 3),
    ("bytes", 7),
    ("uniform", -1.0, 2.0, 3),
    ("choice", 50, 4),
    ("exponential", 2.0, 3),
    ("choice", 50, 4, False),
    ("choice", 3, 4, True, [0.2, 0.5, 0.3]),
    ("choice", 3, 2, False, [0.2, 0.5, 0.3]),
    ("shuffle", np.arange(9)),
    ("standard_normal", 3, "float32"),
    ("shuffle", list(range(9))),
    ("permutation", 9),
    ("permuted", np.arange(6).reshape(2, 3)),
    ("integers", [5, 2**40]),
    ("integers", 2, None, 5, "bool"),
    ("beta", 0.7, 3.0, 3),
    ("binomial", [20, 1000], 0.3),
    ("chisquare", 3.0, 3),
    ("dirichlet", [0.5, 1.0, 2.0], 2),
    ("f", 4.0, 9.0, 3),
    ("geometric", 0.05, 3),
    ("gumbel", 1.0, 2.0, 3),
    ("hypergeometric", 300, 700, 100, 3),
    ("laplace", 1.0, 2.0, 3),
    ("logistic", 1.0, 2.0, 3),
    ("logseries", 0.9, 3),
    ("multinomial", 100, [0.2, 0.5, 0.3], 2),
    ("multivariate_hypergeometric", [5, 70, 30], 40, 2),
    ("negative_binomial", 4.5, 0.2, 3),
    ("noncentral_chisquare", 3.0, 6.0, 3),
    ("noncentral_f", 3.0, 7.0, 2.0, 3),
    ("pareto", 3.0, 3),
    ("power", 3.0, 3),
    ("rayleigh", 2.0, 3),
    ("standard_cauchy", 3),
    ("standard_gamma", 0.3, 3),
    ("standard_t", 5.0, 3),
    ("triangular", 0.0, 1.0, 3.0, 3),
    ("vonmises", 1.0, 4.0, 3),
    ("wald", 1.0, 2.0, 3),
    ("weibull", 1.5, 3),
    ("zipf", 2.0, 3),
    ("spawn", 2),
    ("random",),
]


def results(method_named):
    """Yields each method's name and its result as plain values."""
    for name, *arguments in copy.deepcopy(CALLS):
        result = method_named(name)(*arguments)
        if name == "shuffle":
            result = arguments[0]
        elif name == "spawn":
            result = [child.random() for child in result]
        yield name, list(result) if name == "bytes" else np.asarray(result).tolist()
