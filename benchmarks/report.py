"""Turns measured rows into a Markdown table."""

from typing import Any

from benchmarks.timing import ISAS

Row = dict[str, Any]

# These peers are opake itself, on the first instruction set only.
OWN_BASELINES = {"flat draw", "one thread"}


def _line(cells: list[str]) -> str:
    widths = [38, *[8] * len(ISAS), 48, 0]
    return "| " + " | ".join(cell.ljust(n) for cell, n in zip(cells, widths, strict=True)) + " |"


def _figure(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def header() -> str:
    titles = ["Job", *ISAS, "Peers", f"Speed-up on {' / '.join(ISAS)} (target)"]
    return f"{_line(titles)}\n|{'---|' * len(titles)}"


def table_row(row: Row) -> str:
    ours, peers = [row["opake"][isa] for isa in ISAS], row["peers"]
    ranked = sorted(peers, key=peers.get)
    ratios = []
    for name, target in (row["targets"] or dict.fromkeys(ranked[:1])).items():
        peer = ranked[0] if name == "fastest" else name
        if peer in peers:
            comparable = ours[:1] if peer in OWN_BASELINES else ours
            text = " / ".join(f"{_figure(peers[peer] / time)}x" for time in comparable) + f" {name}"
            if target:
                text += f" ({target:g}x{'' if peers[peer] / ours[0] >= target else ', **missed**'})"
            ratios.append(text)
    name = row["name"] + (", a call" if row["count"] == 1 else "")
    rivals = ", ".join(f"{peer} {_figure(peers[peer])}" for peer in ranked)
    return _line([name, *map(_figure, ours), rivals, "; ".join(ratios)])
