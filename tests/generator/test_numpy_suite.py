"""The tests that ship in NumPy's wheel, imported and run on opake's classes."""

import importlib.util

import numpy as np
import pytest
import randomgen

import opake


def numpy_tests(name, **replacements):
    """A private instance of one of NumPy's test modules, with some of its names replaced."""
    spec = importlib.util.find_spec(f"numpy.random.tests.{name}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module).update(replacements)
    return module


def adopt(module, names, suffix):
    for name in names:
        globals()[name + suffix] = getattr(module, name)


smoke = numpy_tests("test_smoke", Generator=opake.Generator, PCG64=opake.Philox4x32)
adopt(smoke, ["TestPCG64"], "SmokeOnPhilox")
dtype = getattr(smoke, "dtype", None)  # a fixture in NumPy 2.0

direct = numpy_tests("test_direct", Generator=opake.Generator)


def outside_words(seed):
    key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    words = randomgen.Philox(key=key, counter=2**128 - 1, number=4, width=32).random_raw(1000)
    return {"seed": [seed], "data": words.astype(np.uint32)}


class TestBitGenerator(direct.Base):
    @classmethod
    def setup_class(cls):
        cls.bit_generator, cls.bits, cls.dtype = opake.Philox4x32, 32, np.uint32
        cls.data1, cls.data2 = outside_words(0xDEADBEEF), outside_words(0)
        cls.seed_error_type = TypeError
        cls.invalid_init_types, cls.invalid_init_values = [(3.2,), ([None],)], [(-1,)]


# Most of this module pins MT19937's values, so all of it judges the path for foreign generators.
foreign = numpy_tests(
    "test_generator_mt19937", Generator=opake.Generator, random=opake.Generator(np.random.MT19937())
)
adopt(foreign, ["TestIntegers", "TestRandomDist", "TestBroadcast", "TestSetState"], "OnMT19937")
endpoint = foreign.endpoint

# These parts pin no values, so they judge opake's own paths too.
own = numpy_tests(
    "test_generator_mt19937",
    Generator=opake.Generator,
    MT19937=opake.Philox4x32,
    random=opake.default_rng(0),
)
VALUE_FREE = [
    "TestThread",
    "TestSingleEltArrayInput",
    "test_broadcast_size_error",
    "test_broadcast_size_scalar",
    "test_single_arg_integer_exception",
    "test_c_contig_req_out",
    "test_contig_req_out",
]
adopt(own, VALUE_FREE, "OnPhilox")


@pytest.mark.parametrize(
    "name",
    [
        "test_uniform_range_bounds",
        "test_uniform_zero_range",
        "test_uniform_neg_range",
        "test_scalar_exception_propagation",
        "test_normal_0",
        "test_lognormal_0",
        "test_exponential_0",
        "test_shuffle_masked",
        "test_shuffle_exceptions",
        "test_shuffle_not_writeable",
        "test_choice_return_shape",
        "test_random_unsupported_type",
        "test_standard_normal_unsupported_type",
    ],
)
def test_edge_cases_on_philox(name):
    tests = own.TestRandomDist()
    tests.seed = 1234567890  # NumPy 2.0 sets it in setup_method
    getattr(tests, name)()  # each makes its own assertions
