"""Checks the pinned digests on each instruction set, and prints the sets' names."""

from opake import _self_check
from opake._backends.cpu import engine

for isa in engine.supported_isas():
    engine.use_isa(isa)
    assert _self_check.mismatches() == [], isa
    print(isa)
