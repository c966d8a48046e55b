"""Turns measured rows into Markdown tables."""

import textwrap
from typing import Any

Row = dict[str, Any]

# These peers are opake itself, on the first instruction set only.
OWN_BASELINES = {"flat draw", "one thread", "simplest call", "one fewer"}

#: The short table of docs/performance.md: a job, what the page calls it, and a peer.
SUMMARY = [
    ("uniform float32", "Uniforms, float32", "NumPy"),
    ("uniform float32", "The same", "randompack"),
    ("normal float32", "Normals, float32", "torch"),
    ("normal float64", "Normals, float64", "NumPy"),
    ("normal float64", "The same", "mkl_random"),
    ("normal float64", "The same", "randompack"),
    ("rng.standard_exponential()", "Exponentials, float64", "randompack"),
    ("rng.lognormal(1, 2)", "Lognormals", "randompack"),
    ("rng.lognormal(1, 2)", "The same", "randompack, exact"),
    ("int64 below 1000", "Integers below 1000", "NumPy"),
    ("gamma(2.5) float64", "`gamma(2.5)`", "NumPy"),
    ("gamma(2.5) float64", "The same", "randompack"),
    ("rng.poisson(10)", "`poisson(10)`", "NumPy"),
    ("rng.poisson(1000)", "`poisson(1000)`", "NumPy"),
    ("rng.poisson(1000)", "The same", "mkl_random"),
    ("rng.dirichlet, 4 wide", "`dirichlet`, for each of 4 classes", "NumPy"),
    ("rng.SIR model", "5,000 epidemics of 100 days, in all", "NumPy"),
    ("rng.gamma(2.5, 2), scalar", "A call for one gamma", "NumPy"),
    ("rng.poisson(1000), size 16", "A call for 16 of `poisson(1000)`", "NumPy"),
    ("np.random.randn", "Patched `np.random.randn`", "NumPy"),
    ("make_blobs", "scikit-learn's `make_blobs`, patched", "NumPy"),
    ("scipy.stats.poisson(5).rvs", "SciPy's `poisson(5).rvs`, patched", "NumPy"),
    ("rng.normal() in a recurrence", "`rng.normal()` in a Numba loop", "NumPy"),
    ("permutation of 10", "A keyed `permutation` of 10", "NumPy"),
    ("opake.torch.normal, (32, 8)", "An eager torch `normal` of (32, 8)", "torch"),
    ("ChaCha20 words", "Words of a secret key", "OpenSSL"),
    ("ChaCha20 words, both on AVX2", "The same, with both held to AVX2", "OpenSSL"),
    ("secret gaussian_noise, ResNet-50", "Private noise, under a secret key", "torch"),
    ("dropout and its gradient, 2^22", "`dropout` and its gradient", "torch"),
    ("a keyed DistilBERT step, 4 by 64 tokens", "A `keyed` DistilBERT step, for a token", "torch"),
]


def _line(cells: list[str]) -> str:
    widths = [38, 13, 11, 48, 0]
    return "| " + " | ".join(cell.ljust(n) for cell, n in zip(cells, widths, strict=True)) + " |"


def _figure(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def _setup(machine: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in machine.items()).removeprefix(
        "processor "
    )


def header(group: str, machine: dict[str, str], isas: list[str]) -> str:
    titles = ["Job", " / ".join(isas), "Over words", "Peers", "Speed-up (target)"]
    return (
        f"### {group}\n\nNanoseconds an element, or a call, on {_setup(machine)}."
        f"\n\n{_line(titles)}\n|{'---|' * len(titles)}"
    )


def table(group: str, results: dict[str, Any]) -> str:
    rows = results["rows"]
    isas = list(dict.fromkeys(isa for row in rows for isa in row["opake"]))
    return "\n".join([header(group, results["machine"], isas), *map(table_row, rows)])


def table_row(row: Row) -> str:
    ours, peers = list(row["opake"].values()), row["peers"]
    ranked = sorted(peers, key=peers.get)
    ratios = []
    # The fastest peer always has a ratio, so that a loss shows.
    for name, target in (
        row["targets"] | {ranked[0]: row["targets"].get(ranked[0])} if peers else {}
    ).items():
        peer = ranked[0] if name == "fastest" else name
        if peer in peers:
            comparable = ours[:1] if peer in OWN_BASELINES else ours
            text = " / ".join(f"{_figure(peers[peer] / time)}x" for time in comparable) + f" {name}"
            if target:
                text += (
                    f" ({target:.3g}x{'' if peers[peer] / ours[0] >= target else ', **missed**'})"
                )
            ratios.append(text)
    if budget := row.get("budget"):
        ratios.append(f"(at most {_figure(budget)}{'' if ours[0] <= budget else ', **missed**'})")
    name = row["name"] + (", a call" if row["count"] == 1 else "")
    over_words = [f"{row['opake'][isa] / time:.1f}x" for isa, time in row["words"].items()]
    ways = {peer: f" ({way})" for peer, way in row["ways"].items()}
    rivals = [f"{peer} {_figure(peers[peer])}{ways.get(peer, '')}" for peer in ranked]
    times = " / ".join(map(_figure, ours))
    return _line([name, times, " / ".join(over_words), ", ".join(rivals), "; ".join(ratios)])


def rows_by_name(results: dict[str, Any]) -> dict[str, Row]:
    return {row["name"]: row for group in results.values() for row in group["rows"]}


def summary(results: dict[str, Any]) -> str:
    rows = rows_by_name(results)
    isas = list(rows[SUMMARY[0][0]]["opake"])
    names = {name for name, _, _ in SUMMARY}
    shown = [each for each in results.values() if any(r["name"] in names for r in each["rows"])]
    setups = dict.fromkeys(_setup(group["machine"]) for group in shown)
    lines = [textwrap.fill(f"Measured on {'; and '.join(setups)}.", 120), ""]
    lines += [f"| Job | Nanoseconds | Peer | Speed-up on {' | On '.join(isas)} |"]
    lines += [f"|---|--:|---|{'--:|' * len(isas)}"]
    for name, title, peer in SUMMARY:
        if name in rows and peer in rows[name]["peers"]:
            ours, theirs = rows[name]["opake"], rows[name]["peers"][peer]
            ratios = [f"{_figure(theirs / ours[isa])}x" if isa in ours else "-" for isa in isas]
            first = _figure(next(iter(ours.values())))
            lines.append(f"| {' | '.join([title, first, peer, *ratios])} |")
    return "\n".join(lines)
