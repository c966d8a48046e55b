from opake._checks import Integer
from opake._key import RngKey

def fold_in(rng_key: RngKey, *data: Integer | str) -> RngKey: ...
