"""NumPy's sequential interface, on opake's stream. `opake` itself offers these names."""

from opake.generator._generator import Generator, default_rng
from opake.generator._philox import Philox4x32
from opake.generator._portable import PortableGenerator, portable_rng

__all__ = ["Generator", "Philox4x32", "PortableGenerator", "default_rng", "portable_rng"]
