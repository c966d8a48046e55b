"""The tests that ship in NumPy's wheel, run on Philox4x32, and on a Generator over MT19937."""

import importlib.util

import numpy as np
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
