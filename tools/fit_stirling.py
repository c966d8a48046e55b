"""Fit the remainder of Stirling's formula at the whole numbers: python -m tools.fit_stirling"""

import mpmath as mp

from tools.fit_coefficients import show_ratio


def scaled_remainder(inverse_square: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(inverse_square)
    return x * (mp.loggamma(x + 1) - (x + 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


if __name__ == "__main__":
    wholes = [*range(1, 21), 25, 30, 40, 60, 100, 1000]
    show_ratio("STIRLING", scaled_remainder, [mp.mpf(x) ** -2 for x in wholes], 4)
