"""A user's subclasses. Stored pickles name this module, so it cannot move."""

import opake


class Named(opake.Generator):
    def __init__(self, name, bit_generator):
        super().__init__(bit_generator)
        self.name = name


class Slotted(opake.PortableGenerator):
    __slots__ = ("name",)

    def __init__(self, name, bit_generator):
        super().__init__(bit_generator)
        self.name = name


class NamedBits(opake.Philox4x32):
    def __init__(self, name, **stream):
        super().__init__(**stream)
        self.name = name
