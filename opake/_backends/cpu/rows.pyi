KINDS: list[tuple[str, str]]
FILL_ROW: int
