"""Device functions for your own Numba CUDA kernels. They need no array of states.

Each is a pure function of a key's seed, an offset and an index, which may be integers of any
type. The values are those of `opake.random`, bit for bit, even with ``fastmath=True``. Pass the
seed to a kernel as ``numpy.uint64(key.seed)``.
"""

from opake._backends.cuda import floats
from opake._backends.cuda.numba_hooks import cuda, device_function
from opake._backends.cuda.registers import Register, choose
from opake._backends.cuda.words import Block
from opake._core.dtypes import TYPES

__all__ = ["normal_float32", "normal_float64", "philox_block", "uniform_float32", "uniform_float64"]


@device_function(cuda.types.UniTuple(cuda.types.uint32, 4))
def philox_block(seed: Register, offset: Register, index: Register) -> list[Register]:
    """A tuple of four uint32: elements ``4 * index`` onwards of ``bits(key, offset=offset)``."""
    return _block(seed, offset, index).words()


@device_function(cuda.types.float32)
def uniform_float32(seed: Register, offset: Register, index: Register) -> Register:
    """Element `index` of ``uniform(key, offset=offset)``, which lies in [0, 1)."""
    word = _half(_half(_block(seed, offset, index >> 2).words(), index & 2), index & 1)
    return floats.uniforms(word, TYPES["float32"])[0]


@device_function(cuda.types.float64)
def uniform_float64(seed: Register, offset: Register, index: Register) -> Register:
    """Element `index` of ``uniform(key, dtype="float64", offset=offset)``."""
    pair = _half(_block(seed, offset, index >> 1).words(), index & 1)
    return floats.uniforms(pair, TYPES["float64"])[0]


@device_function(cuda.types.float32)
def normal_float32(seed: Register, offset: Register, index: Register) -> Register:
    """Element `index` of ``normal(key, offset=offset)``, a standard normal."""
    pair = _half(_block(seed, offset, index >> 2).words(), index & 2)
    return _half(floats.normal_pair32(*pair), index & 1)[0]


@device_function(cuda.types.float64)
def normal_float64(seed: Register, offset: Register, index: Register) -> Register:
    """Element `index` of ``normal(key, dtype="float64", offset=offset)``."""
    words = _block(seed, offset, index >> 1).words()
    return _half(floats.normals(words, TYPES["float64"]), index & 1)[0]


def _block(seed: Register, offset: Register, number: Register) -> Block:
    return Block("philox", [seed], offset, number)


def _half(values: list[Register], second: Register) -> list[Register]:
    middle = len(values) // 2
    return [choose(second > 0, values[middle + k], values[k]) for k in range(middle)]
