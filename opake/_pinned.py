"""Digests of every element-wise draw and type. A machine that matches them has the stream."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

from opake import _arrays, _dispatch
from opake._dtypes import TYPES
from opake._request import Request
from opake.random import _parameters

SEED = 0x0123456789ABCDEF
OFFSET = 0xFEDCBA9876543210
COUNT = 10007


class Pinned(NamedTuple):
    draw: str
    dtype: str
    #: All of the draw's, in the order of its signature.
    parameters: dict[str, Any]
    digest: str


PINNED = (
    Pinned("bits", "uint32", {}, "2a22f41a6eea91ee"),
    Pinned("bits", "uint64", {}, "c05dd832f1782fcd"),
    Pinned("uniform", "float32", {"low": -1.5, "high": 2.7}, "f980bb89521eb435"),
    Pinned("uniform", "float64", {"low": -1.5, "high": 2.7}, "7864666c1d4083bd"),
    Pinned("uniform", "float16", {"low": -1.5, "high": 2.7}, "231e715b3535a639"),
    Pinned("uniform", "bfloat16", {"low": -1.5, "high": 2.7}, "266518de8b46bd41"),
    Pinned("normal", "float32", {"mean": 0.1, "std": 1.7}, "73c088df414a61e7"),
    Pinned("normal", "float64", {"mean": 0.1, "std": 1.7}, "0a85deda78f49c0a"),
    Pinned("normal", "float16", {"mean": 0.1, "std": 1.7}, "f512f98dc159c974"),
    Pinned("normal", "bfloat16", {"mean": 0.1, "std": 1.7}, "254469eddcdd9a62"),
    Pinned("exponential", "float32", {"scale": 0.3}, "01b7ab70018f545a"),
    Pinned("exponential", "float64", {"scale": 0.3}, "c03595d32fa8b53e"),
    Pinned("exponential", "float16", {"scale": 0.3}, "dd49d340e3e7754d"),
    Pinned("exponential", "bfloat16", {"scale": 0.3}, "cf7d3fb74611637d"),
    Pinned("integers", "int8", {"low": -100, "high": 101}, "7a6e1607afe116b1"),
    Pinned("integers", "uint8", {"low": 0, "high": 251}, "d812f8d185c93380"),
    Pinned("integers", "int16", {"low": -999, "high": 30000}, "ea09462cf2537af4"),
    Pinned("integers", "uint16", {"low": 0, "high": 65000}, "b5da8e25d36f0912"),
    Pinned("integers", "int32", {"low": -7, "high": 1000}, "97ec9251fd5067fd"),
    Pinned("integers", "uint32", {"low": 0, "high": 3 * 2**30}, "1fc70a0e8554e6b8"),
    Pinned("integers", "int64", {"low": -5, "high": 2**31}, "0ddd8b7b68e4a9b7"),
    Pinned("integers", "uint64", {"low": 0, "high": 2**63 + 1}, "8cdb849201fdf176"),
    Pinned("bernoulli", "bool", {"p": 0.3}, "88ff48dfd23b148d"),
)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def drawn_bytes(row: Pinned, device: str = "cpu") -> bytes:
    element = TYPES[row.dtype]
    draw, parameters = getattr(_parameters, row.draw)(element, *row.parameters.values())
    # NumPy cannot name bfloat16 without an extra, but unsigned integers hold any type's bits.
    storage = _arrays.allocate((COUNT,), TYPES[f"uint{8 * element.size}"], device)
    _dispatch.run(Request(draw, SEED, OFFSET, parameters), replace(storage, type=element))
    return _arrays.to_host(storage.owner, "result").tobytes()
