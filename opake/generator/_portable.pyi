from typing import Any

from opake.generator._generator import Generator
from opake.generator._philox import Philox4x32

class PortableGenerator(Generator):
    def __init__(self, bit_generator: Philox4x32) -> None: ...
    @property
    def bit_generator(self) -> Philox4x32: ...

def portable_rng(seed: Any = None) -> PortableGenerator: ...
