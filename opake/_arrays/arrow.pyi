from typing import Any

from numpy.typing import NDArray

class Piece:
    format: str
    metadata: dict[bytes, bytes]
    dictionary: Piece | None
    addresses: list[int]
    length: int
    start: int
    may_have_nulls: bool
    def buffer(self, number: int, dtype: Any, count: int) -> NDArray[Any]: ...

def pieces_of(column: object) -> list[Piece]: ...
