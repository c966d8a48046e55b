"""Print the coefficients of docs/spec/closed-forms.md: python -m tools.fit_closed_forms"""

import mpmath as mp

from tools.fit_coefficients import fit, show


def sinh_over_r(z: mp.mpf) -> mp.mpf:
    return mp.sinh(mp.sqrt(z)) / mp.sqrt(z)


def cosh_excess_over_z(z: mp.mpf) -> mp.mpf:
    return 2 * mp.sinh(mp.sqrt(z) / 2) ** 2 / z


def tangent_without_poles(t: mp.mpf) -> mp.mpf:
    """``t * tan(pi * c) / c``, where ``t = 1/4 - c * c``."""
    c = mp.sqrt(0.25 - t)
    return t * mp.pi * mp.sincpi(c) / mp.cospi(c)


def main() -> None:
    largest_z = (mp.ln2 / 2) ** 2
    show("SINH", *fit(sinh_over_r, largest_z, 6, 53)[1:])
    show("COSH", *fit(cosh_excess_over_z, largest_z, 5, 53))
    show("TANGENT", *fit(tangent_without_poles, mp.mpf(1) / 4, 11, 53))


if __name__ == "__main__":
    main()
