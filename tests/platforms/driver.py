"""The Python end of driver.c."""

import ctypes
import itertools
import struct
from typing import NamedTuple

import numpy as np

from opake._arrays.overlap import byte_bounds
from opake._backends.cpu import engine
from opake._core.formula import bits_of
from opake._core.request import filled_axes, vector_axes
from opake._core.views import View

FUNCTIONS = (
    "isa_name",
    "use_isa",
    "round_upward",
    "fill",
    "permute",
    "exponentiate",
    "categorical",
    "stream_open",
    "stream_next32",
    "stream_next64",
    "stream_next_double",
    "integers",
    "shuffle",
)


class Memory(NamedTuple):
    """Bytes of this process, and the place among them that a pointer argument stands for."""

    address: int
    size: int
    place: int = 0


class Driver:
    def __init__(self, process):
        self.process = process
        self.fills = 0

    def call(self, function, *arguments):
        """Arguments are integers, contiguous arrays or views. The last two are updated."""
        parts = [_as_memory(argument) for argument in arguments]
        send = self.process.stdin.write
        send(struct.pack("<2Q", FUNCTIONS.index(function), len(parts)))
        for address, size, place in parts:
            send(struct.pack("<2Q", size, place % 2**64) + ctypes.string_at(address, size))
        self.process.stdin.flush()
        result = int.from_bytes(self._receive(8), "little")
        received = [(address, self._receive(size), size) for address, size, _ in parts]
        for reply in reversed(received):  # an output comes before an addend that may be the same
            ctypes.memmove(*reply)
        return result

    def _receive(self, size):
        data = self.process.stdout.read(size)
        assert len(data) == size, f"the driver ended with status {self.process.wait()}"
        return data

    def supported_isas(self):
        name = np.zeros(1, "S16")
        ranks = itertools.takewhile(lambda rank: self.call("isa_name", rank, name), range(99))
        return [name[0].decode() for _ in ranks]

    def fill(self, request, destination):
        """Stands in for the CPU backend."""
        operands = [request.offset, *request.operands]
        axes_of = vector_axes if request.distribution.is_vector else filled_axes
        axes = np.array(axes_of(destination, request.steps, operands), np.int64)
        kinds = ["integer", *request.distribution.operand_kinds]
        scalars = [
            bits_of(x) if kind == "real" and type(x) is not View else x
            for x, kind in zip(operands, kinds, strict=True)
        ]
        tracks = [destination, request.start, *scalars]
        formats = [
            (ord(x.type.letter), x.type.size, 0) if type(x) is View else (0, 0, 0) for x in tracks
        ]
        recipe = engine.recipe_number(request.distribution, destination.type)
        settings = recipe, request.switched, *request.source.key_words, request.shift
        self.call("fill", *settings, np.array(formats, np.uint8), axes, *tracks)
        self.fills += 1


def _as_memory(argument):
    if isinstance(argument, np.ndarray):
        return Memory(argument.ctypes.data, argument.nbytes)
    if isinstance(argument, View):
        start, end = byte_bounds(argument)
        return Memory(start, end - start, argument.pointer - start)
    return Memory(0, 0, argument)
