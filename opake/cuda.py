"""Device functions for your own Numba CUDA kernels. They need no array of states.

Each is a pure function of a key's seed, an offset and an index, which may be integers of any
type. The values are those of `opake.random`, bit for bit, even with ``fastmath=True``. Pass the
seed to a kernel as ``numpy.uint64(key.seed)``.
"""

from opake._cuda import floats
from opake._cuda.philox import Block
from opake._cuda.values import Value, choose, cuda, device_function
from opake._dtypes import TYPES

__all__ = ["normal_float32", "normal_float64", "philox_block", "uniform_float32", "uniform_float64"]


@device_function(cuda.types.UniTuple(cuda.types.uint32, 4))
def philox_block(seed: Value, offset: Value, index: Value) -> list[Value]:
    """A tuple of four uint32: elements ``4 * index`` onwards of ``bits(key, offset=offset)``."""
    return Block(seed, offset, index).words()


@device_function(cuda.types.float32)
def uniform_float32(seed: Value, offset: Value, index: Value) -> Value:
    """Element `index` of ``uniform(key, offset=offset)``, which lies in [0, 1)."""
    word = _half(_half(Block(seed, offset, index >> 2).words(), index & 2), index & 1)
    return floats.uniforms(word, TYPES["float32"])[0]


@device_function(cuda.types.float64)
def uniform_float64(seed: Value, offset: Value, index: Value) -> Value:
    """Element `index` of ``uniform(key, dtype="float64", offset=offset)``."""
    pair = _half(Block(seed, offset, index >> 1).words(), index & 1)
    return floats.uniforms(pair, TYPES["float64"])[0]


@device_function(cuda.types.float32)
def normal_float32(seed: Value, offset: Value, index: Value) -> Value:
    """Element `index` of ``normal(key, offset=offset)``, a standard normal."""
    pair = _half(Block(seed, offset, index >> 2).words(), index & 2)
    return _half(floats.normal_pair32(*pair), index & 1)[0]


@device_function(cuda.types.float64)
def normal_float64(seed: Value, offset: Value, index: Value) -> Value:
    """Element `index` of ``normal(key, dtype="float64", offset=offset)``."""
    words = Block(seed, offset, index >> 1).words()
    return _half(floats.normals(words, TYPES["float64"]), index & 1)[0]


def _half(values: list[Value], second: Value) -> list[Value]:
    middle = len(values) // 2
    return [choose(second > 0, values[middle + k], values[k]) for k in range(middle)]
