"""Turns measured rows into a Markdown table."""

from typing import Any

Row = dict[str, Any]

# These peers are opake itself, on the first instruction set only.
OWN_BASELINES = {"flat draw", "one thread"}


def _line(cells: list[str]) -> str:
    widths = [38, *[8] * (len(cells) - 3), 48, 0]
    return "| " + " | ".join(cell.ljust(n) for cell, n in zip(cells, widths, strict=True)) + " |"


def _figure(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def header(group: str, machine: dict[str, str], isas: list[str]) -> str:
    setup = ", ".join(f"{name} {value}" for name, value in machine.items())
    titles = ["Job", *isas, "Peers", f"Speed-up on {' / '.join(isas)} (target)"]
    return (
        f"### {group}\n\nNanoseconds an element, or a call, on {setup.removeprefix('processor ')}."
        f"\n\n{_line(titles)}\n|{'---|' * len(titles)}"
    )


def table(group: str, results: dict[str, Any]) -> str:
    rows = results["rows"]
    top = header(group, results["machine"], list(rows[0]["opake"]))
    return "\n".join([top, *map(table_row, rows)])


def table_row(row: Row) -> str:
    ours, peers = list(row["opake"].values()), row["peers"]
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
    if budget := row.get("budget"):
        ratios.append(f"(at most {_figure(budget)}{'' if ours[0] <= budget else ', **missed**'})")
    name = row["name"] + (", a call" if row["count"] == 1 else "")
    rivals = ", ".join(f"{peer} {_figure(peers[peer])}" for peer in ranked)
    return _line([name, *map(_figure, ours), rivals, "; ".join(ratios)])
