"""Fit the ratios of docs/spec/truncated-normal.md: python -m tools.fit_normal_tails"""

import mpmath as mp

from tools.fit_coefficients import log_spaced_nodes, show_ratio, tail_quantile


def scaled_tail(x: mp.mpf) -> mp.mpf:
    return mp.ncdf(-x) * mp.exp(x * x / 2)


def main() -> None:
    show_ratio("MILLS", scaled_tail, [x - 2 for x in log_spaced_nodes(mp.mpf(2), mp.mpf(15))], 9)
    roots = log_spaced_nodes(mp.mpf("2.03"), mp.mpf("7.32"))
    show_ratio("FAR", tail_quantile, [root - 2 for root in roots], 8)


if __name__ == "__main__":
    main()
