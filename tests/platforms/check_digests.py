"""Checks the pinned digests on each instruction set, and prints the sets' names."""

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")

from opake import _engine, _pinned

for isa in _engine.supported_isas():
    _engine.use_isa(isa)
    for row in _pinned.PINNED:
        assert _pinned.digest(_pinned.drawn_bytes(row)) == row.digest, (isa, row)
    print(isa)
