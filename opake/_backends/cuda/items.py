"""Reads the items of a user's array, in the type that it has."""

from typing import NamedTuple

from opake._backends.cuda.instructions import from_unsigned, to_float64
from opake._backends.cuda.storage import widened
from opake._backends.llvm.flow import load
from opake._backends.llvm.registers import Register
from opake._core.dtypes import TYPES


class Item(NamedTuple):
    """An address and the name of the type there, or else a number's bits and no name."""

    at: Register
    type_name: str

    def integer(self) -> Register:
        if not self.type_name:
            return self.at
        element = TYPES[self.type_name]
        whole, sign = load(self.at, 8 * element.size)[0].resized(64), 1 << 8 * element.size - 1
        return (whole ^ sign) - sign if element.kind == "i" else whole

    def real(self) -> Register:
        if not self.type_name:
            return self.at.as_float()
        element = TYPES[self.type_name]
        if element.kind != "f":
            whole = self.integer()
            return from_unsigned(whole) if element.name == "uint64" else whole.converted()
        stored = widened(load(self.at, 8 * element.size)[0], element)
        return stored if element.size == 8 else to_float64(stored)

    def bits(self, kind: str) -> Register:
        """As an operand of this kind."""
        return self.real().as_bits() if kind == "real" else self.integer()

    def later(self, distance: Register) -> "Item":
        return self._replace(at=self.at + distance)
