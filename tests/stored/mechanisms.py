"""How the stored samplers and noise states were made. Each was saved after two steps."""

import numpy as np

from opake.data import EpochSampler
from opake.dpftrl import noise, sampling
from opake.dpsgd.clipping import adaptive_clipping
from opake.dpsgd.noise import gaussian_noise, paired_gaussian_noise
from opake.dpsgd.sampling import KOutOfTSampler, PoissonSampler
from tests.support.draw_table import SECRET, key_for

DATA, PLAIN, HIDDEN, X = range(300), key_for(7), key_for(SECRET), np.zeros(3)
SETTINGS = {"noise_multiplier": 1.5, "max_norm": 2}

SAMPLERS = {
    "secret-poisson-sampler": lambda: PoissonSampler(DATA, 0.1, 6, key=HIDDEN),
    "k-out-of-t": lambda: KOutOfTSampler(DATA, k=2, t=6, allocation="total", key=PLAIN),
    "balls-in-bins": lambda: sampling.BallsInBinsSampler(DATA, 4, 6, key=HIDDEN),
    "cyclic-poisson": lambda: sampling.CyclicPoissonSampler(DATA, 0.3, 3, 6, key=PLAIN),
    "b-min-sep": lambda: sampling.BMinSepSampler(DATA, 3, 0.2, 6, key=PLAIN),
    "epoch-sampler": lambda: EpochSampler(DATA, key=PLAIN),
}

#: Each makes a function and its first state. Then comes what the function is given.
STEPPERS = {
    "secret-gaussian-noise": (lambda: gaussian_noise(**SETTINGS, key=HIDDEN), X),
    "paired-noise": (lambda: paired_gaussian_noise(**SETTINGS, key=PLAIN), (X, X)),
    "mf-noise": (
        lambda: noise.mf_gaussian_noise(
            noise.bsr_strategy(3),
            **SETTINGS,
            key=HIDDEN,
            second_moment_strategy=noise.blt_strategy([0.5], [0.4]),
            max_participations=1,
        ),
        (X, X),
    ),
    "adaptive-clipping": (
        lambda: adaptive_clipping(initial_norm=1, expected_batch_size=3, key=PLAIN),
        X,
    ),
}


def advanced(function, state, argument):
    result = function(argument, state)
    return result if isinstance(result, tuple) else (result.max_norm, result)
