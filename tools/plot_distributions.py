"""Draws docs/distributions.png: histograms of the keyed draws, over SciPy's exact laws."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import opake

SAMPLES, COLUMNS = 200_000, 6

LAWS: list[tuple[str, dict[str, float], Any]] = [
    ("uniform", {}, stats.uniform()),
    ("normal", {}, stats.norm()),
    ("exponential", {}, stats.expon()),
    ("gamma", {"a": 2.5}, stats.gamma(2.5)),
    ("beta", {"a": 2, "b": 5}, stats.beta(2, 5)),
    ("chisquare", {"df": 4}, stats.chi2(4)),
    ("student_t", {"df": 5}, stats.t(5)),
    ("f", {"dfnum": 8, "dfden": 20}, stats.f(8, 20)),
    ("noncentral_chisquare", {"df": 3, "nonc": 4}, stats.ncx2(3, 4)),
    ("noncentral_f", {"dfnum": 5, "dfden": 30, "nonc": 4}, stats.ncf(5, 30, 4)),
    ("lognormal", {"sigma": 0.5}, stats.lognorm(0.5)),
    ("laplace", {}, stats.laplace()),
    ("logistic", {}, stats.logistic()),
    ("gumbel", {}, stats.gumbel_r()),
    ("cauchy", {}, stats.cauchy()),
    ("rayleigh", {}, stats.rayleigh()),
    ("pareto", {"a": 5}, stats.lomax(5)),
    ("weibull", {"a": 1.5}, stats.weibull_min(1.5)),
    ("power", {"a": 3}, stats.powerlaw(3)),
    ("triangular", {"left": 0, "mode": 1, "right": 4}, stats.triang(0.25, scale=4)),
    ("wald", {"mean": 1, "scale": 3}, stats.invgauss(1 / 3, scale=3)),
    ("truncated_normal", {"low": -1, "high": 2}, stats.truncnorm(-1, 2)),
    ("vonmises", {"mu": 0, "kappa": 2}, stats.vonmises(2)),
    ("poisson", {"lam": 10}, stats.poisson(10)),
    ("binomial", {"n": 20, "p": 0.3}, stats.binom(20, 0.3)),
    ("negative_binomial", {"n": 5, "p": 0.4}, stats.nbinom(5, 0.4)),
    ("geometric", {"p": 0.3}, stats.geom(0.3)),
    ("logseries", {"p": 0.8}, stats.logser(0.8)),
    ("hypergeometric", {"ngood": 30, "nbad": 70, "nsample": 40}, stats.hypergeom(100, 30, 40)),
    ("zipf", {"a": 2.5}, stats.zipf(2.5)),
]


def plot(axes: Any, name: str, parameters: dict[str, float], law: Any) -> None:
    key = opake.random.fold_in(opake.random.key(0), name)
    values = getattr(opake.random, name)(key, SAMPLES, **parameters)
    tail = 0.03 if name == "cauchy" else 0.003
    low, high = law.ppf([tail, 1 - tail])
    if hasattr(law, "pmf"):
        edges, points = np.arange(low - 0.5, high + 1), np.arange(low, high + 1)
        axes.plot(points, law.pmf(points), ".", color="black", markersize=4)
    else:
        edges, points = np.linspace(low, high, 41), np.linspace(low, high, 300)
        axes.plot(points, law.pdf(points), color="black", linewidth=1)
    density = np.histogram(values, edges)[0] / (SAMPLES * np.diff(edges))
    axes.stairs(density, edges, fill=True, color="#8ab4f8")
    axes.set_title(f"{name}({', '.join(map(str, parameters.values()))})", fontsize=9)
    axes.set(yticks=[], ylim=0)
    axes.tick_params(labelsize=7)
    axes.spines[["top", "right", "left"]].set_visible(False)


if __name__ == "__main__":
    figure = Figure(figsize=(12, 7), layout="constrained")
    grid = figure.subplots(math.ceil(len(LAWS) / COLUMNS), COLUMNS)
    for axes, row in zip(grid.flat, LAWS, strict=False):
        plot(axes, *row)
    figure.savefig(Path(__file__).parents[1] / "docs/distributions.png", dpi=90)
