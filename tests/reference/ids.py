"""docs/spec/offsets.md and docs/spec/data.md, in Python's integers and fractions."""

import math
import uuid
from fractions import Fraction

import numpy as np

from tests.reference.stream import bits, fold_in, permutation


def _hash(kind, length, words):
    state = 0
    for word in (kind + 8 * length, *words):
        x = ((state ^ word) + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        state = x ^ x >> 31
    return state


def _digest(part):
    if not isinstance(part, int):
        part = bytes.fromhex(part.hex) if isinstance(part, uuid.UUID) else part
        kind, data = (3, part.encode()) if isinstance(part, str) else (4, part)
    elif -(2**63) <= part < 2**64:
        kind, data = int(part < 0), (part % 2**64).to_bytes(8, "little")
    else:
        kind, data = 2, part.to_bytes(abs(part).bit_length() // 8 + 1, "little", signed=True)
    words = [int.from_bytes(data[n : n + 8], "little") for n in range(0, len(data), 8)]
    return _hash(kind, len(data), words)


def offset_of(*parts):
    return _hash(5, len(parts), map(_digest, parts))


def mixture_index(seed, lengths, weights, turn):
    own = fold_in(seed, "opake.data.mixture")
    sources = [n for n, weight in enumerate(weights) if weight]

    def weight_of(some):
        return sum(Fraction(weights[n]) for n in some)

    while len(sources) > 1:
        first, second = sources[: len(sources) // 2], sources[len(sources) // 2 :]
        light, heavy = (first, second) if weight_of(first) <= weight_of(second) else (second, first)
        share = weight_of(light) / weight_of(sources)
        j = math.floor(turn * share)
        start, end = math.ceil(j / share), math.ceil((j + 1) / share)
        word = int(bits(fold_in(fold_in(own, "split"), second[0]), j, np.arange(1), "uint64")[0])
        chosen = start + word * (end - start) // 2**64
        sources, turn = (light, j) if turn == chosen else (heavy, turn - j - (turn > chosen))
    (source,) = sources
    rounds, place = divmod(turn, lengths[source])
    source_seed = fold_in(fold_in(own, "source"), source)
    item = permutation(source_seed, rounds, lengths[source], np.array([place]))[0]
    return sum(lengths[:source]) + int(item)


DRAWS = {"offset_of": offset_of, "mixture_index": mixture_index}
