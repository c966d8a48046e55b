"""Numba's types for a generator and a key. opake loads this when Numba first meets either."""

from importlib import import_module
from typing import Any

from opake._core.keys import RngKey, seed_of
from opake._version import __version__
from opake.generator import Philox4x32, PortableGenerator
from opake.generator._compiled import make_tables
from opake.numba._hooks import call_python, numba

boxing, cgutils, extending, imputils, numpys = (
    import_module(f"numba.{name}")
    for name in (
        "core.boxing",
        "core.cgutils",
        "extending",
        "core.imputils",
        "np.random.generator_core",
    )
)
types = numba.types


class GeneratorType(types.NumPyRandomGeneratorType):  # type: ignore[name-defined, misc]
    """A signature that names NumPy's type takes this one too, and runs NumPy's algorithms."""

    def __init__(self, is_portable: bool) -> None:
        super().__init__("")
        # Cached code knows the layout of a stream, so another release must not load it.
        self.name = f"opake-{__version__}.{'Portable' * is_portable}Generator"
        self.is_portable = is_portable

    def can_convert_to(self, _: Any, other: Any) -> Any:
        is_numpys = type(other) is types.NumPyRandomGeneratorType
        return numba.core.typeconv.Conversion.safe if is_numpys else None


class KeyType(types.Type):  # type: ignore[name-defined, misc]
    """It holds the seed, and is not a number, so that ``key + 1`` is an error."""


KEY = KeyType("RngKey")


def type_of(value: Any) -> Any:
    if isinstance(value, RngKey):
        return KEY
    if not isinstance(value.bit_generator, Philox4x32):
        return types.NumPyRandomGeneratorType(value)
    import_module("opake.numba._methods")
    return GeneratorType(isinstance(value, PortableGenerator))


extending.register_model(GeneratorType)(numpys.NumPyRandomGeneratorTypeModel)
extending.lower_cast(GeneratorType, types.NumPyRandomGeneratorType)(lambda *given: given[-1])
extending.box(GeneratorType)(boxing.box_numpy_random_generator)


@extending.unbox(GeneratorType)  # type: ignore[untyped-decorator]
def _unbox_generator(kind: Any, value: Any, c: Any) -> Any:
    native = cgutils.alloca_once(c.builder, c.context.get_value_type(kind), zfill=True)
    is_error = cgutils.alloca_once_value(c.builder, cgutils.true_bit)
    prepared = call_python(c.pyapi, prepare, [value])
    with c.builder.if_then(cgutils.is_not_null(c.builder, prepared)):
        c.pyapi.decref(prepared)
        unboxed = boxing.unbox_numpy_random_generator(kind, value, c)
        c.builder.store(unboxed.value, native)
        c.builder.store(unboxed.is_error, is_error)
    return extending.NativeValue(c.builder.load(native), is_error=c.builder.load(is_error))


def prepare(generator: Any) -> None:
    make_tables(generator.bit_generator)


@extending.register_model(KeyType)
class _KeyModel(extending.models.PrimitiveModel):  # type: ignore[name-defined, misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(types.uint64).get_value_type())


@extending.unbox(KeyType)  # type: ignore[untyped-decorator]
def _unbox_key(_: Any, value: Any, c: Any) -> Any:
    bits = cgutils.alloca_once(c.builder, c.context.get_value_type(KEY), zfill=True)
    seed = call_python(c.pyapi, seed_of, [value])
    with c.builder.if_then(cgutils.is_not_null(c.builder, seed)):
        c.builder.store(c.pyapi.long_as_ulonglong(seed), bits)
        c.pyapi.decref(seed)
    return extending.NativeValue(c.builder.load(bits), is_error=cgutils.is_null(c.builder, seed))


@extending.box(KeyType)  # type: ignore[untyped-decorator]
def _box_key(_: Any, value: Any, c: Any) -> Any:
    seed = c.pyapi.long_from_ulonglong(value)
    key = call_python(c.pyapi, RngKey, [seed])
    c.pyapi.decref(seed)
    return key


@imputils.lower_constant(KeyType)  # type: ignore[untyped-decorator]
def _constant_key(context: Any, builder: Any, _: Any, key: RngKey) -> Any:
    return context.get_constant(types.uint64, seed_of(key))


@extending.lower_cast(KeyType, types.Integer)  # type: ignore[untyped-decorator]
def _key_as_seed(context: Any, builder: Any, _: Any, wanted: Any, value: Any) -> Any:
    return context.cast(builder, value, types.uint64, wanted)


@extending.intrinsic  # type: ignore[untyped-decorator]
def seed_bits(_: Any, seed: Any) -> Any:
    """A key or an integer, as a uint64."""
    return types.uint64(seed), lambda c, builder, _, given: c.cast(
        builder, *given, seed, types.uint64
    )


extending.overload_attribute(KeyType, "seed")(lambda key: lambda key: seed_bits(key))
