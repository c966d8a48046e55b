from opake._core.checks import Integer
from opake._core.keys import RngKey

def fold_in(rng_key: RngKey, *data: Integer | str) -> RngKey: ...
