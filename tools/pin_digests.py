"""Prints the digests that differ from the reference's, for a new distribution to pin.

python -m tools.pin_digests
"""

from opake import _self_check
from tests.random.test_known_answers import reference_digest

for row in _self_check.PINNED:
    if (digest := reference_digest(row)) != row.digest:
        print(f'{row.draw}: {row.dtype}="{digest}", not "{row.digest}"')
