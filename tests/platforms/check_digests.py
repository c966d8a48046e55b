"""Checks the digests on each instruction set, and prints the sets' names.

Any arguments name the draws to check.
"""

import sys

from opake import _self_check
from opake._backends.cpu import engine

if names := sys.argv[1:]:
    _self_check.PINNED = [row for row in _self_check.PINNED if row.draw in names]

for isa in engine.supported_isas():
    engine.use_isa(isa)
    assert _self_check.mismatches() == [], isa
    print(isa)
