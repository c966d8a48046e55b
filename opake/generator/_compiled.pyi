from opake.generator._philox import Philox4x32

FUNCTIONS: dict[str, tuple[int, int]]
OFFSETS: dict[str, int]
TABLE_SIZE: int
STANDARD_TABLES: list[tuple[str, int]]
FORMULA_TABLES: range

def make_tables(source: Philox4x32) -> int: ...
