"""Prints a new distribution's digests, from the reference: python -m tools.pin_digests NAME ..."""

import sys

from opake import _self_check
from tests.random.test_known_answers import reference_digest

for row in _self_check.PINNED:
    if row.draw in sys.argv[1:]:
        print(f'{row.draw}: {row.dtype}="{reference_digest(row)}",')
