from opake._core.checks import Integer
from opake._core.keys import SomeKey

def fold_in(rng_key: SomeKey, *data: Integer | str) -> SomeKey: ...
