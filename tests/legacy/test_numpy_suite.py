"""The RandomState tests that ship in NumPy's wheel, run under the patch.

Where one pins NumPy's values, only its shapes are compared. Its other checks all run.
"""

from types import SimpleNamespace

import pytest

import opake
from tests.generator.test_numpy_suite import numpy_tests
from tests.generator.test_numpy_suite_on_philox import COMPARISONS, shapes_if_pinned


@pytest.fixture(autouse=True)
def patched():
    with opake.patch_numpy():
        yield


with opake.patch_numpy():
    MODULES = [numpy_tests(f"test_{name}") for name in ("randomstate", "randomstate_regression")]

#: These are about MT19937, or have nothing left once NumPy's values are set aside.
LEFT_OUT = {
    *("test_integer_repeat", "test_pareto", "test_repeatability", "test_repr"),
    "test_randomstate_ctor_old_style_pickle",  # takes NumPy's own pickle apart
    "test_multinomial_pvals_float32",  # NumPy refuses float32 chances whose sum has rounded up
}

#: These pin values that they do not call `desired` or `expected`.
PINNING = {
    *("test_array", "test_call_within_randomstate", "test_dirichlet", "test_p_zero_stream"),
    *("test_permutation", "test_permutation_subclass", "test_randn", "test_random_integers"),
    *("test_random_sample", "test_repeatability_32bit_boundary_broadcasting", "test_scalar"),
    "test_tomaxint",
}

for module in MODULES:
    # Our errors have NumPy's types, in words of their own that name the argument.
    module.pytest = SimpleNamespace(
        **vars(pytest) | {"raises": lambda kind, match="": pytest.raises(kind)}
    )
    for name in COMPARISONS & vars(module).keys():
        setattr(module, name, shapes_if_pinned(getattr(module, name), PINNING))
    for name, member in vars(module).items():
        if name in ("int_func", "restore_singleton_bitgen"):
            globals()[name] = member
        if name.startswith(("Test", "test_")) and name not in LEFT_OUT:
            globals()[name] = member
            for test in LEFT_OUT & vars(member).keys():
                delattr(member, test)
