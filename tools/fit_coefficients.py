"""Fit the stream's polynomials, and print them as the specification lists them.

The coefficients are frozen with the stream; this script records where they came from.
A polynomial is a minimax fit of relative error. Its coefficients are rounded one at a time, lowest
power first, and the rest are fitted again so that they absorb the rounding.
"""

import textwrap
from collections.abc import Callable

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]

mp.mp.dps = 60
GRID_POINTS = 1500
EXCHANGES = 8


def minimax(target: Function, weight: Function, powers: range, end: mp.mpf) -> list[mp.mpf]:
    """Remez exchange: minimise ``weight * (polynomial - target)`` between 0 and ``end``."""
    grid = [end * (1 - mp.cospi(mp.mpf(i) / GRID_POINTS)) / 2 for i in range(1, GRID_POINTS + 1)]
    points = [(x, target(x), weight(x)) for x in grid]
    count = len(powers) + 1
    nodes = [points[(i + 1) * GRID_POINTS // count - 1] for i in range(count)]
    for _ in range(EXCHANGES):
        rows = [[x**p for p in powers] + [(-1) ** i / w] for i, (x, _, w) in enumerate(nodes)]
        *coefficients, _ = mp.lu_solve(rows, [y for _, y, _ in nodes])
        peaks: list[tuple[mp.mpf, tuple[mp.mpf, mp.mpf, mp.mpf]]] = []
        for x, y, w in points:
            error = w * (sum(c * x**p for c, p in zip(coefficients, powers, strict=True)) - y)
            if not peaks or (error > 0) != (peaks[-1][0] > 0):
                peaks.append((error, (x, y, w)))
            elif abs(error) > abs(peaks[-1][0]):
                peaks[-1] = (error, (x, y, w))
        nodes = [point for _, point in peaks[-count:]]
    return coefficients


def rounded(value: mp.mpf, bits: int) -> float:
    with mp.workprec(bits):
        return float(+value)


def fit(function: Function, end: mp.mpf, terms: int, bits: int) -> list[float]:
    """Coefficients of ``bits`` bits, lowest power first; the first is the function's value at 0."""
    fixed = [rounded(function(end * mp.mpf(10) ** -40), bits)]

    def remainder(x: mp.mpf) -> mp.mpf:
        return function(x) - sum(c * x**p for p, c in enumerate(fixed))

    while len(fixed) < terms:
        best = minimax(remainder, lambda x: 1 / function(x), range(len(fixed), terms), end)
        fixed.append(rounded(best[0], bits))
    return fixed


def fit_ratio(
    function: Function, points: list[mp.mpf], degree: int
) -> tuple[list[float], list[float]]:
    """A numerator and a denominator that starts with 1, by least squares of relative error."""
    values, denominators = [function(x) for x in points], [1] * len(points)
    powers = range(degree + 1)
    for _ in range(EXCHANGES):  # each pass weighs the points by the last one's denominator
        rows = [
            [x**p / (y * d) for p in powers] + [-(x**p) / d for p in powers[1:]]
            for x, y, d in zip(points, values, denominators, strict=True)
        ]
        solution = list(mp.qr_solve(rows, [mp.mpf(1) / d for d in denominators])[0])
        top, bottom = solution[: degree + 1], [1, *solution[degree + 1 :]]
        denominators = [mp.polyval(bottom[::-1], x) for x in points]
    return [float(c) for c in top], [float(c) for c in bottom]


def log_spaced_nodes(start: mp.mpf, end: mp.mpf, count: int = 60) -> list[mp.mpf]:
    """Chebyshev's nodes on a logarithmic scale."""
    shares = [(1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count)]
    return [start * (end / start) ** share for share in shares]


def central_quantile(t: mp.mpf) -> mp.mpf:
    h = mp.sqrt(0.25 - t)
    return mp.sqrt(2) * mp.erfinv(2 * h) / h


def tail_quantile(x: mp.mpf) -> mp.mpf:
    return mp.sqrt(2) * mp.erfinv(1 - 2 * mp.exp(-((x + 2) ** 2)))


def atanh_over_s(z: mp.mpf) -> mp.mpf:
    return mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def twice_sine_over_x(z: mp.mpf) -> mp.mpf:
    return 2 * mp.sinpi(mp.sqrt(z) / 2) / mp.sqrt(z)


def twice_cosine(z: mp.mpf) -> mp.mpf:
    return 2 * mp.cospi(mp.sqrt(z) / 2)


def show(name: str, *values: float) -> None:
    parts = [value.hex().split("p") for value in values]
    text = " ".join(f"{fraction.rstrip('0').rstrip('.')}p{power}" for fraction, power in parts)
    options = {"initial_indent": f"{name:12} ", "subsequent_indent": " " * 13}
    print(textwrap.fill(text, 84, break_on_hyphens=False, **options))


def show_ratio(name: str, function: Function, points: list[mp.mpf], degree: int) -> None:
    top, bottom = fit_ratio(function, points, degree)
    show(f"{name}_N", *top)
    show(f"{name}_D", *bottom)


def main() -> None:
    largest_s = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    quarter = mp.mpf(1) / 4
    for width, bits, terms in ((32, 24, 4), (64, 53, 7)):
        show(f"HALF_LN2_{width}", rounded(mp.ln2 / 2, bits))
        show(f"ATANH_{width}", *fit(atanh_over_s, largest_s**2, terms + (width == 64), bits)[1:])
        show(f"SINE_{width}", *fit(twice_sine_over_x, quarter, terms, bits))
        show(f"COSINE_{width}", *fit(twice_cosine, quarter, terms, bits))
    ln2_high = rounded(mp.ln2, 32)  # short, so that its multiples are exact
    show("LOG2_E", rounded(1 / mp.ln2, 53))
    show("LN2_PARTS", ln2_high, rounded(mp.ln2 - ln2_high, 53))
    show("EXP_64", *fit(mp.exp, +mp.ln2, 12, 53))
    show_ratio("CENTRE", central_quantile, log_spaced_nodes(mp.mpf(63) / 64**2, quarter), 10)
    roots = log_spaced_nodes(mp.mpf("2.03"), mp.mpf("6.15"))
    show_ratio("TAIL", tail_quantile, [root - 2 for root in roots], 7)


if __name__ == "__main__":
    main()
