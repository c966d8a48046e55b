"""Keys, words, the hand-tuned draws and the samples of docs/spec."""

import hashlib
import math
import re
from pathlib import Path

import numpy as np

from tests.reference.chacha import secret_block

M0, M1, LOW = 0xD2511F53, 0xCD9E8D57, 0xFFFFFFFF


def _read_coefficients():
    folder = Path(__file__).parents[2] / "docs/spec"
    pages = "".join(page.read_text("utf-8") for page in folder.glob("*.md"))
    table = "".join(re.findall(r"```coefficients(.*?)```", pages, re.DOTALL))
    rows = re.findall(r"([A-Z][A-Z0-9_]+)([^A-Z]+)", table)
    return {name: [float.fromhex(text) for text in values.split()] for name, values in rows}


COEFFICIENTS = _read_coefficients()


def fold_in(seed, value):
    def record(item):
        if isinstance(item, str):
            return b"s" + item.encode() + b"|"
        if not -(2**127) <= item < 2**127:
            size = abs(item).bit_length() // 8 + 1
            return b"l" + (item % 256**size).to_bytes(size, "little") + b"|"
        return b"i" + (item % 2**128).to_bytes(16, "little") + b"|"

    if isinstance(seed, bytes):
        return hashlib.blake2b(record(value), digest_size=32, key=seed).digest()
    digest = hashlib.blake2b(record(seed) + record(value), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def u64(numbers):
    if isinstance(numbers, np.ndarray) and numbers.dtype != object:
        return numbers.astype(np.uint64)
    return np.array(np.array(numbers, object) % 2**64, np.uint64)


@np.errstate(over="ignore")
def block(seed, offset, number):
    """The four words of each block, along a new first axis."""
    offset, number = np.broadcast_arrays(u64(offset), u64(number))
    if isinstance(seed, bytes):
        return secret_block(seed, offset, number)
    c0, c1, c2, c3 = number & LOW, number >> 32, offset & LOW, offset >> 32
    k0, k1 = seed & LOW, seed >> 32 & LOW
    for _ in range(10):
        p, q = c0 * M0, c2 * M1
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & LOW, (p >> 32) ^ c3 ^ k1, p & LOW
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return np.array([c0, c1, c2, c3])


def word(seed, offset, index, retry=0):
    index = u64(index)
    words = block(seed, offset, np.asarray(index // 4 + (retry << 56)))
    return np.choose((index % 4).astype(int), words)


def pair(seed, offset, index, retry=0):
    first = u64(index) * 2
    return word(seed, offset, np.asarray(first), retry), word(
        seed, offset, np.asarray(first + 1), retry
    )


def working_type(dtype):
    return np.float64 if dtype == "float64" else np.float32


@np.errstate(over="ignore")
def round_to(values, dtype):
    values = np.asarray(values, np.float64)
    if dtype != "bfloat16":
        return values.astype(dtype)
    # Rounding to odd in float32 first makes the second rounding exact.
    near = values.astype(np.float32)
    truncated = near.view(np.uint32) - (np.abs(near) > np.abs(values))
    odd = (truncated | (near != values)).astype(np.uint64)
    return np.asarray((odd + 0x7FFF + (odd >> 16 & 1)) & 0xFFFF0000, np.uint32).view(np.float32)


def bits(seed, offset, index, dtype="uint32"):
    if dtype.endswith("32"):
        return word(seed, offset, index).astype(dtype)
    a, b = pair(seed, offset, index)
    return (a << 32 | b).astype(dtype)


def uniform(seed, offset, index, dtype="float32", low=0, high=1):
    if dtype == "float64":
        a, b = pair(seed, offset, index)
        unit = ((a >> 5) * 2**26 + (b >> 6)) / 2**53
    else:
        precision = {"float32": 24, "float16": 11, "bfloat16": 8}[dtype]
        unit = (word(seed, offset, index) >> (32 - precision)) / 2**precision
    low, high = (round_to(bound, dtype).astype(np.float64) for bound in (low, high))
    span = round_to(high - low, dtype).astype(np.float64)
    return round_to(low + round_to(unit * span, dtype).astype(np.float64), dtype)


def bernoulli(seed, offset, index, dtype="bool", *, p):
    scaled, first = np.asarray(p, np.float64) * 2**32, word(seed, offset, index)
    coins = first < np.floor(scaled)
    if np.any(ties := (scaled < 2**12) & (first == np.floor(scaled))):
        blocks = u64(index) // 4 + np.uint64(2**56)
        fellows = np.choose((u64(index) % 4).astype(int), block(seed, offset, blocks))
        coins = coins | ties & (fellows < np.floor(scaled % 1 * 2**32))
    return coins.astype("float32" if dtype == "bfloat16" else dtype)


def integers(seed, offset, index, dtype="int64", low=0, *, high):
    bounds = np.array(low, object), np.array(high, object)
    everything = np.broadcast_arrays(u64(offset), u64(index), *bounds)
    offset, index, low, high = (array.ravel() for array in everything)
    span, values = high - low, np.zeros(low.shape, object)
    modulus = np.array([2**32 if s <= 2**32 else 2**64 for s in span], object)
    left = np.arange(low.size)
    for retry in range(256):
        a, b = pair(seed, offset[left], index[left], retry)
        narrow = word(seed, offset[left], index[left], retry)
        product = np.where(span[left] <= 2**32, narrow, a << 32 | b).astype(object) * span[left]
        values[left] = low[left] + product // modulus[left]
        left = left[product % modulus[left] < modulus[left] % span[left]]
        if left.size == 0:
            break
    return values.astype(dtype).reshape(everything[0].shape)


def polynomial(name, z):
    coefficients = np.array(COEFFICIENTS[name], z.dtype)
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * z + coefficient
    return total


def half_minus_log(u):
    real, width = u.dtype.type, 8 * u.dtype.itemsize
    m, e = np.frexp(np.minimum(u, np.nextafter(real(1), real(0))))
    small = m < real(math.sqrt(0.5))
    m, e = np.where(small, m + m, m), (e - small).astype(real)
    s = (1 - m) / (1 + m)
    z = s * s
    series = polynomial(f"ATANH_{width}", z)
    return (s + s * z * series) - e * real(COEFFICIENTS[f"HALF_LN2_{width}"][0])


def box_muller(u, angle):
    real, width = u.dtype.type, 8 * u.dtype.itemsize
    n = 24 if width == 32 else 52
    turned = (angle + 2 ** (n - 3)) % 2**n
    quarter = turned >> (n - 2)
    x = ((turned % 2 ** (n - 2) + 0.5) / 2 ** (n - 2) - 0.5).astype(real)
    z = x * x
    r = np.sqrt(half_minus_log(u))
    r = np.where(quarter >= 2, -r, r)
    along = r * polynomial(f"COSINE_{width}", z)
    across = r * (x * polynomial(f"SINE_{width}", z))
    return np.where(quarter % 2, -across, along), np.where(quarter % 2, along, across)


def open_unit32(a, fine):
    return (a >> 1).astype(np.float32) * np.float32(2**-31) + np.asarray(fine, np.float32)


def open_unit64(a, b):
    return a * 2.0**-32 + (b + 0.5) * 2.0**-64


def normal_inputs(seed, offset, index, dtype):
    """`u` and the angle's integer, for the pair that each element belongs to."""
    j = np.asarray(u64(index) // 2)
    if dtype == "float64":
        a, b, c, d = block(seed, offset, j)
        return open_unit64(a, b), (c << 32 | d) >> 12
    a, b = pair(seed, offset, j)
    return open_unit32(a, ((b & 255) + 0.5) * 2**-39), b >> 8


def exponential_input(seed, offset, index, dtype):
    if dtype == "float64":
        return open_unit64(*pair(seed, offset, index))
    return open_unit32(word(seed, offset, index), 2**-32)


@np.errstate(over="ignore")
def normal(seed, offset, index, dtype="float32", mean=0, std=1):
    cosine, sine = box_muller(*normal_inputs(seed, offset, index, dtype))
    mean, std = (np.asarray(x, np.float64).astype(working_type(dtype)) for x in (mean, std))
    return round_to(mean + std * np.where(u64(index) % 2, sine, cosine), dtype)


@np.errstate(over="ignore")
def exponential(seed, offset, index, dtype="float32", scale=1):
    half = half_minus_log(exponential_input(seed, offset, index, dtype))
    scale = np.asarray(scale, np.float64).astype(working_type(dtype))
    return round_to((half + half) * scale, dtype)


@np.errstate(over="ignore")
def exp(x):
    inside = np.clip(x, -746, 710)
    n = np.rint(inside * COEFFICIENTS["LOG2_E"][0] - 0.5)
    r = (inside - n * COEFFICIENTS["LN2_PARTS"][0]) - n * COEFFICIENTS["LN2_PARTS"][1]
    return np.where(x < -746, 0.0, np.ldexp(polynomial("EXP_64", r), n.astype(int)))


def categorical(seed, offset, logits, shape):
    logits = np.asarray(logits, np.float64)
    gaps = logits - logits.max(axis=-1, keepdims=True)
    sums = np.cumsum(np.where(gaps < -43, 0, exp(gaps)), axis=-1)
    targets = uniform(seed, offset, indices(shape), "float64") * sums[..., -1]
    return (sums <= targets[..., None]).sum(axis=-1)


def permutation(seed, offset, n, positions):
    if n <= 256 or isinstance(seed, bytes):
        return np.argsort(bits(seed, offset, np.arange(n), "uint64"), kind="stable")[positions]
    keys = word(seed, offset, np.arange(32))
    column_bits = (n - 1).bit_length() // 2
    rows = ((n - 1) >> column_bits) + 1

    def scramble(x, j):
        t = (x ^ keys[j]) * M0 & LOW
        return ((t ^ t >> 15) + keys[j + 1] & LOW) * M1 & LOW

    def step(values):
        row, column = values >> column_bits, values % 2**column_bits
        for j in range(0, 32, 4):
            column = (column + (scramble(row, j) >> (32 - column_bits))) % 2**column_bits
            row = (row + (scramble(column, j + 2) * rows >> 32)) % rows
        return row << column_bits | column

    values = step(u64(positions))
    while (values >= n).any():
        values = np.where(values >= n, step(values), values)
    return values.astype(np.int64)


def indices(shape):
    """The element index of each place in an array of this shape."""
    return np.arange(np.prod(shape, dtype=int), dtype=np.uint64).reshape(shape)
