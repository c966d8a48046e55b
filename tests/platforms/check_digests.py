"""Checks the pinned digests on each instruction set, and prints the sets' names."""

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")

from opake import _self_check
from opake._backends.cpu import engine

for isa in engine.supported_isas():
    engine.use_isa(isa)
    for row in _self_check.PINNED:
        assert _self_check.digest(_self_check.drawn_bytes(row)) == row.digest, (isa, row)
    print(isa)
