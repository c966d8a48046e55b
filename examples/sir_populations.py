"""An epidemic in 5,000 populations. Each has its own offset, so it can be replayed alone."""

import numpy as np
from numpy.typing import NDArray

from opake.random import RngKey, binomial, fold_in, key

PEOPLE, FIRST_CASES, DAYS = 10_000, 3, 150
CONTACTS_A_DAY, CHANCE_TO_RECOVER = 0.3, 0.1


def simulate(run_key: RngKey, populations: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many are infected on each day, with a column for each of the numbered populations."""
    infected = np.full(len(populations), FIRST_CASES)
    susceptible = PEOPLE - infected
    history = []
    for day in range(DAYS):
        pressure = CONTACTS_A_DAY * infected / PEOPLE
        # With shape (), each offset gives one value, and takes the parameters in its own place.
        cases = binomial(
            fold_in(run_key, "sir.infect", day), (), n=susceptible, p=pressure, offset=populations
        )
        recoveries = binomial(
            fold_in(run_key, "sir.recover", day),
            (),
            n=infected,
            p=CHANCE_TO_RECOVER,
            offset=populations,
        )
        susceptible, infected = susceptible - cases, infected + cases - recoveries
        history.append(infected)
    return np.array(history)


if __name__ == "__main__":
    together = simulate(key(42), np.arange(5000))
    peaks = together.max(axis=0)
    print(f"{(peaks < 50).mean():.1%} of the outbreaks died out early")
    worst = int(peaks.argmax())
    print(f"Population {worst} was hit hardest, with {peaks[worst]} infected at once")
    alone = simulate(key(42), np.array([worst]))
    print(
        "Replayed alone, it takes the same course:", np.array_equal(alone[:, 0], together[:, worst])
    )
