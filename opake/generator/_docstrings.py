"""The parameters and the example in the docstring of each method of the generators."""

import inspect

from opake.generator._methods import METHODS

#: A type and a meaning, by "method.parameter", or else by the parameter's name alone.
_PARAMETERS = {
    "size": (
        "int or tuple of ints, optional",
        "The result's shape, less any axis of classes. It defaults to that of the parameters.",
    ),
    "out": ("NumPy array, torch tensor or CUDA array, optional", "Filled in place and returned."),
    "device": (
        '"cpu", "cuda", "cuda:N" or a library\'s device, optional',
        "The values are the same on each.",
    ),
    "standard_exponential.method": ('{"zig", "inv"}', "A `Philox4x32` ignores it."),
    "integers.low": ("int or array", "The lowest value. Alone, it is the upper limit, from 0."),
    "integers.high": ("int or array, optional", "One more than the highest value."),
    "integers.dtype": ("dtype, default int64", "Any integer type, or bool."),
    "endpoint": ("bool, default False", "Let `high` itself come up."),
    "length": ("int", "It is not negative."),
    "a": ("int or array", "The items, or how many there are."),
    "replace": ("bool, default True", "Whether an item may come up again."),
    "p": ("array, optional", "Each item's chance. They sum to 1, and default to equal ones."),
    "shuffle": ("bool, default True", "It changes nothing: a sample is always in random order."),
    "x": ("array, tensor or sequence", "The items."),
    "permutation.x": ("int, array, tensor or sequence", "The items, or how many there are."),
    "axis": ("int, default 0", "The axis along which the items lie."),
    "permuted.axis": ("int, optional", "Without it, all the elements are shuffled together."),
    "permuted.out": ("array, optional", "Filled and returned. It may be a tensor if `x` is."),
    "mean": ("array with one axis", "Each coordinate's mean."),
    "cov": ("square array", "The covariances: symmetric, and positive semidefinite."),
    "check_valid": ('{"warn", "raise", "ignore"}', "What to do if `cov` is not so."),
    "tol": ("float, default 1e-8", "How far from that `cov` may be."),
    "multivariate_normal.method": ('{"svd", "eigh", "cholesky"}', "How `cov` is factored."),
    "alpha": ("array with one axis", "Each class's concentration, which is not negative."),
    "n": ("int or array", "How many trials."),
    "pvals": ("array", "The chances, on the last axis. The last class gets what the others leave."),
    "colors": ("array of ints with one axis", "How many items of each color there are."),
    "nsample": ("int", "How many are taken, without replacement."),
    "method": ('{"marginals", "count"}', "Both give the same values."),
}

#: By a method's default type.
_DTYPES = {
    "float64": ("dtype, default float64", "Or float32, float16 or bfloat16."),
    "int64": (
        "dtype, default int64",
        "Any integer type. A count past its end becomes its largest.",
    ),
}

#: The other methods draw three values, with their distribution's first pinned parameters.
_EXAMPLES = {
    "integers": ("set(rng.integers(1, 3, size=100).tolist())", "{1, 2}"),
    "bytes": ("len(rng.bytes(5))", "5"),
    "choice": ("sorted(rng.choice(3, size=3, replace=False).tolist())", "[0, 1, 2]"),
    "shuffle": ("cards = [3, 1, 2]\n>>> rng.shuffle(cards)\n>>> sorted(cards)", "[1, 2, 3]"),
    "permutation": ("sorted(rng.permutation(3).tolist())", "[0, 1, 2]"),
    "permuted": ("rng.permuted([[1, 2], [3, 4]], axis=1).sum(axis=1).tolist()", "[3, 7]"),
    "multivariate_normal": (
        "rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], size=3).shape",
        "(3, 2)",
    ),
    "dirichlet": ("rng.dirichlet([1, 2], size=3).shape", "(3, 2)"),
    "multinomial": ("rng.multinomial(10, [0.2, 0.8], size=2).sum(axis=1).tolist()", "[10, 10]"),
    "multivariate_hypergeometric": (
        "rng.multivariate_hypergeometric([2, 3], 5).tolist()",
        "[2, 3]",
    ),
}


def complete(generator: type, factory: str) -> None:
    for name, method in vars(generator).items():
        if name.startswith("_"):
            continue
        own, arguments = {}, ""
        if name in METHODS and name not in _EXAMPLES:
            distribution = METHODS[name].distribution
            own["dtype"] = _DTYPES[METHODS[name].dtype]
            for called, each in zip(METHODS[name].rules, distribution.parameters, strict=False):
                own[called] = each.described_type, each.meaning
                arguments += f"{called}={distribution.example.get(each.name, each.default):g}, "
        lines = [inspect.getdoc(method) or "", "", "Parameters", "-" * 10]
        for called in list(inspect.signature(method).parameters)[1:]:
            kind, meaning = (
                own.get(called) or _PARAMETERS.get(f"{name}.{called}") or _PARAMETERS[called]
            )
            lines += [f"{called} : {kind}", f"    {meaning}"]
        call, result = _EXAMPLES.get(name, (f"rng.{name}({arguments}size=3).shape", "(3,)"))
        lines += ["", "Examples", "-" * 8, f">>> rng = {factory}(42)", f">>> {call}", result]
        method.__module__, method.__doc__ = "opake", "\n".join(lines)
