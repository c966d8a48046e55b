"""The Python end of driver.c."""

import ctypes
import itertools
import struct
from typing import NamedTuple

import numpy as np

from opake import _cpu
from opake._core.request import merged_axes

FUNCTIONS = (
    "isa_name",
    "use_isa",
    "round_upward",
    "fill",
    "permute",
    "exponentiate",
    "accumulate_weights",
    "pick_classes",
    "stream_open",
    "stream_next32",
    "stream_next64",
    "stream_next_double",
    "stream_draw",
    "stream_integers",
    "stream_shuffle",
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
        """Arguments are integers, contiguous arrays or `Memory`. The last two are updated."""
        parts = [_as_memory(argument) for argument in arguments]
        send = self.process.stdin.write
        send(struct.pack("<2Q", FUNCTIONS.index(function), len(parts)))
        for address, size, place in parts:
            send(struct.pack("<2Q", size, place % 2**64) + ctypes.string_at(address, size))
        self.process.stdin.flush()
        result = int.from_bytes(self._receive(8), "little")
        for address, size, _ in parts:
            ctypes.memmove(address, self._receive(size), size)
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
        axes = np.array(merged_axes(request, destination), np.int64)

        def reach(address, column, itemsize):
            moves = (axes[:, 0] - 1) * axes[:, column]
            before, after = -int(moves[moves < 0].sum()), int(moves[moves > 0].sum())
            return Memory(address - before, before + after + itemsize, before)

        def operand(value, column):
            if isinstance(value, int):
                return value
            if value.ndim == 0:
                return int.from_bytes(value.tobytes(), "little")
            return reach(value.ctypes.data, column, value.itemsize)

        element, addend = destination.type, request.addend
        first, second = request.parameters or (0, 0)
        self.call(
            "fill",
            reach(destination.pointer, 1, element.size),
            request.first,
            operand(request.offset, 3),
            reach(addend.pointer, 4, element.size) if addend else operand(first, 4),
            operand(second, 5),
            axes,
            request.seed,
            *_cpu.kernels(request.draw, element),
            request.parameters is not None,
            addend is not None,
        )
        self.fills += 1


def _as_memory(argument):
    if isinstance(argument, np.ndarray):
        return Memory(argument.ctypes.data, argument.nbytes)
    return argument if isinstance(argument, Memory) else Memory(0, 0, argument)
