"""Fit the stream's polynomials and print them as ``_ext/coefficients.h``.

The coefficients are frozen with the stream; this script records where they came from.
Each is a minimax fit of relative error. They are rounded one at a time, lowest power first,
and the rest are fitted again so that they absorb the rounding.
"""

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


def atanh_over_s(z: mp.mpf) -> mp.mpf:
    return mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def twice_sine_over_x(z: mp.mpf) -> mp.mpf:
    return 2 * mp.sinpi(mp.sqrt(z) / 2) / mp.sqrt(z)


def twice_cosine(z: mp.mpf) -> mp.mpf:
    return 2 * mp.cospi(mp.sqrt(z) / 2)


def literal(value: float, bits: int) -> str:
    fraction, exponent = value.hex().split("p")
    return f"{fraction.rstrip('0').rstrip('.')}p{exponent}{'f' if bits == 24 else ''}"


def print_array(ctype: str, name: str, values: list[float], bits: int) -> None:
    print(f"static const {ctype} {name}[{len(values)}] = {{")
    print("".join(f"    {literal(value, bits)},\n" for value in values) + "};")


def main() -> None:
    print("/* The one home of the stream's coefficients, lowest power first. They are frozen.")
    print(" * Printed by tools/fit_coefficients.py; docs/stream.md says how they are used. */")
    print("#pragma once")
    largest_s = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    quarter = mp.mpf(1) / 4
    for ctype, width, bits, terms in (("float", 32, 24, 4), ("double", 64, 53, 7)):
        atanh = fit(atanh_over_s, largest_s**2, terms + (width == 64), bits)
        half_ln2 = literal(rounded(mp.ln2 / 2, bits), bits)
        print(f"\nstatic const {ctype} HALF_LN2_{width} = {half_ln2};")
        print_array(ctype, f"ATANH_{width}", atanh[1:], bits)
        print_array(ctype, f"SINE_{width}", fit(twice_sine_over_x, quarter, terms, bits), bits)
        print_array(ctype, f"COSINE_{width}", fit(twice_cosine, quarter, terms, bits), bits)
    ln2_high = rounded(mp.ln2, 32)  # short, so that its multiples are exact
    print(f"\nstatic const double LOG2_E = {literal(rounded(1 / mp.ln2, 53), 53)};")
    print_array("double", "LN2_PARTS", [ln2_high, rounded(mp.ln2 - ln2_high, 53)], 53)
    print_array("double", "EXP_64", fit(mp.exp, +mp.ln2, 12, 53), 53)
    print("\n/* A class this far below the likeliest has under 2^-62 of its weight, and gets 0. */")
    print("static const double LOWEST_LOGIT = -43;")


if __name__ == "__main__":
    main()
