"""Draws the README's chart and the size sweep from saved results."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.report import rows_by_name

#: Each job's title, and how many nanoseconds the unit of its rate stands for.
HEADLINE = {
    "uniform float32": ("Uniforms, float32", 1e3),
    "normal float32": ("Normals, float32", 1e3),
    "normal float64": ("Normals, float64", 1e3),
    "gamma(2.5) float64": ("gamma(2.5)", 1e3),
    "rng.poisson(10)": ("poisson(10)", 1e3),
    "rng.SIR model": ("SIR model, runs a second", 1e9),
}
OURS, THEIRS = "#1f6feb", "#9aa4b0"


def speed_chart(results: dict[str, Any], path: Path) -> None:
    figure, rows = Figure(figsize=(11, 4.2), layout="constrained"), rows_by_name(results)
    for axes, (name, (title, unit)) in zip(
        figure.subplots(2, 3).flat, HEADLINE.items(), strict=True
    ):
        times = {f"opake, {isa}": time for isa, time in rows[name]["opake"].items()}
        times |= dict(sorted(rows[name]["peers"].items(), key=lambda item: item[1]))
        colours = [OURS if label.startswith("opake") else THEIRS for label in times]
        bars = axes.barh(list(times), [unit / time for time in times.values()], color=colours)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], xmargin=0.2, ylim=(max(len(times), 6) - 0.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    processor = results["keyed"]["machine"]["processor"]
    figure.suptitle(f"Millions of values a second, on one core of {processor}")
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
