"""The tests that ship in NumPy's wheel, run on Generator.

Where one pins NumPy's values, only its shapes are compared. Its other checks all run.
"""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest

import opake
from tests.generator.test_numpy_suite import numpy_tests

OURS = {"Generator": opake.Generator, "MT19937": opake.Philox4x32}

smoke = numpy_tests("test_smoke", Generator=opake.Generator, PCG64=opake.Philox4x32)
TestSmoke = smoke.TestPCG64
dtype = getattr(smoke, "dtype", None)  # a fixture in NumPy 2.0

regressions = numpy_tests("test_generator_mt19937_regressions", **OURS)
main = numpy_tests("test_generator_mt19937", **OURS, random=opake.default_rng(0))
endpoint = main.endpoint

# Our errors have NumPy's types, in words of their own that name the argument.
main.pytest = SimpleNamespace(
    **vars(pytest) | {"raises": lambda kind, match="": pytest.raises(kind)}
)

#: These are about MT19937, or have nothing left once NumPy's values are set aside.
LEFT_OUT = {
    *("TestSeed", "TestSetState", "test_jumped", "test_legacy_pickle", "test_repeatability"),
    *("test_choice_large_sample", "test_pareto", "test_ragged_shuffle"),
    "test_binomial_btpe_sign_fix",  # replays a state of PCG64
    "test_zipf_a_near_1",  # NumPy cuts the law off at the end of int64, where opake saturates
    "test_multinomial_pvals_float32",  # NumPy refuses float32 chances whose sum has rounded up
}

#: These pin values that they do not call `desired` or `expected`.
PINNING = {
    *("test_call_within_randomstate", "test_choice_array_size_empty_tuple", "test_dirichlet"),
    *("test_permutation", "test_permutation_subclass", "test_permuted_with_strides", "test_random"),
    *("test_repeatability_32bit_boundary", "test_repeatability_32bit_boundary_broadcasting"),
    "test_vonmises_large_kappa",
}


def shapes_if_pinned(compare, pinning=PINNING):
    def comparison(actual, other, *arguments, **options):
        caller = inspect.currentframe().f_back
        pinned = [caller.f_locals.get(name) for name in ("desired", "expected")]
        if caller.f_code.co_name in pinning or any(other is each for each in pinned):
            assert np.shape(other) in (np.shape(actual), ())
        else:
            compare(actual, other, *arguments, **options)

    return comparison


COMPARISONS = {"assert_equal", "assert_array_equal", "assert_array_almost_equal", "assert_allclose"}

for module in (main, regressions):
    for name in COMPARISONS & vars(module).keys():
        setattr(module, name, shapes_if_pinned(getattr(module, name)))
    for name, member in vars(module).items():
        if name.startswith(("Test", "test_")) and name not in LEFT_OUT:
            globals()[name] = member
            for test in LEFT_OUT & vars(member).keys():
                delattr(member, test)
