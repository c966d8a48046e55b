"""NumPy's sequential interface, on opake's stream. `opake` itself offers these names."""

from opake.generator._generator import Generator, PortableGenerator, default_rng, portable_rng
from opake.generator._philox import Philox4x32

__all__ = ["Generator", "Philox4x32", "PortableGenerator", "default_rng", "portable_rng"]
