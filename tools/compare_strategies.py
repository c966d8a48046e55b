"""Compares the strategies with jax_privacy's, which `make bench` installs.

python -m tools.compare_strategies
"""

import jax
import numpy as np
from jax_privacy.matrix_factorization import buffered_toeplitz, toeplitz

from opake.dpftrl import noise

STEPS = 500


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    roots = np.array(toeplitz.optimal_max_error_strategy_coefs(8))
    inverse_roots = toeplitz.optimal_max_error_noising_coefs(8)
    blt = buffered_toeplitz.BufferedToeplitz.build([0.99, 0.6], [0.2, 0.3])
    pairs = {
        "identity": (noise.identity_strategy(), [1.0]),
        "lambda_cgd": (
            noise.lambda_cgd_strategy(0.9),
            toeplitz.inverse_coef(np.r_[1, -0.9], STEPS),
        ),
        "bisr": (noise.bisr_strategy(8), toeplitz.inverse_coef(inverse_roots, STEPS)),
        "bsr": (noise.bsr_strategy(8), roots),
        "band_mf": (noise.band_mf_strategy(roots / 2), roots / 2),
        "blt": (noise.blt_strategy([0.99, 0.6], [0.2, 0.3]), blt.toeplitz_coefs(STEPS)),
    }
    for name, (strategy, column) in pairs.items():
        column = np.pad(column, (0, STEPS - len(column)))
        np.testing.assert_allclose(strategy.coefficients(STEPS), column, rtol=1e-10, atol=1e-15)
        for min_sep, most in (1, 1), (1, None), (5, 20), (64, None):
            squared = toeplitz.minsep_sensitivity_squared(column, min_sep, most, STEPS)
            np.testing.assert_allclose(
                strategy.sensitivity(STEPS, min_sep, most) ** 2, squared, 1e-10
            )
        print(f"{name}: coefficients and sensitivities agree to 1e-10")


if __name__ == "__main__":
    main()
