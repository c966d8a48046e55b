"""Draws the README's chart and the size sweep from saved results."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

HEADLINE = ["uniform float32", "normal float32", "uniform float64", "normal float64"]
OURS, THEIRS = "#1f6feb", "#9aa4b0"


def speed_chart(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    rows = {row["name"]: row for row in results["rows"]}
    for axes, name in zip(figure.subplots(2, 2).flat, HEADLINE, strict=True):
        times = {f"opake, {isa}": time for isa, time in rows[name]["opake"].items()}
        times |= dict(sorted(rows[name]["peers"].items(), key=lambda item: item[1]))
        colours = [OURS if label.startswith("opake") else THEIRS for label in times]
        bars = axes.barh(list(times), [1 / time for time in times.values()], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set(title=name, xticks=[], xmargin=0.15)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle(f"Billions of values a second, one core of {results['machine']['processor']}")
    figure.savefig(path, dpi=100)


def sweep_chart(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, points = figure.subplots(), results["sweep"]
    sizes = [point["size"] for point in points]
    for name in list(points[0])[1:]:
        axes.loglog(sizes, [point[name] for point in points], marker=".", label=name)
    axes.set_xscale("log", base=2)
    axes.set(title="float32 normals, one core", xlabel="elements", ylabel="ns an element")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)
