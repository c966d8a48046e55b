import json
import math
import pickle

import dp_accounting
import numpy as np
import pytest
import torch
from scipy import stats

from opake.dpsgd.clipping import ClippingState, adaptive_clipping
from opake.exceptions import ConfigurationError, InputTypeError
from tests import reference
from tests.reference import grid
from tests.reference.samplers import folded
from tests.support.draw_table import SECRET, key_for

TAG = "opake.dpsgd.adaptive_clipping"


def made(seed=7, **options):
    return adaptive_clipping(
        **{"initial_norm": 2, "expected_batch_size": 10, "key": key_for(seed)} | options
    )


@pytest.mark.parametrize("seed", [7, SECRET], ids=["plain", "secret"])
def test_each_update_follows_the_formula_and_the_state_resumes(seed):
    update_fn, state = made(seed, target_quantile=0.7, learning_rate=0.3)
    threshold = 2.0
    for step, norms in enumerate(
        [[2, 2.1, 0], [], torch.tensor([1, math.inf, 9]).bfloat16(), np.ones(30)]
    ):
        fraction = 0.5 + sum((float(norm) <= threshold) - 0.5 for norm in norms) / 10
        if seed == SECRET:
            fraction = grid.gaussian(seed, step, 0, np.float64(fraction), 0.05, tags=[TAG])
        else:
            fraction += 0.05 * reference.normal(folded(seed, TAG, step), 0, [0], "float64")[0]
        threshold *= math.exp(-0.3 * (fraction - 0.7))
        state = update_fn(norms, state)
        assert (state.step, state.max_norm) == (step + 1, pytest.approx(threshold, rel=1e-14))
        assert ClippingState.from_state_dict(json.loads(json.dumps(state.state_dict()))) == state
        update_fn, state = pickle.loads(pickle.dumps((update_fn, state)))


def test_the_noise_on_the_fraction_is_normal():
    update_fn, state = made(learning_rate=1)
    thresholds = [2] + [(state := update_fn([], state)).max_norm for _ in range(3000)]
    assert stats.kstest(np.diff(np.log(thresholds)), stats.norm(0, 0.05).cdf).pvalue > 1e-3


def test_the_accounted_multiplier_costs_what_the_sum_and_the_count_do_together():
    def epsilon(*multipliers):
        accountant = dp_accounting.rdp.RdpAccountant()
        for multiplier in multipliers:
            accountant.compose(dp_accounting.GaussianDpEvent(multiplier))
        return accountant.get_epsilon(1e-5)

    _, state = made(expected_batch_size=30)  # The count's noise is 1.5, and its sensitivity 0.5.
    assert epsilon(state.accounted_multiplier(2)) == pytest.approx(epsilon(2, 3))
    assert made(fraction_noise_std=0)[1].accounted_multiplier(2) == 0


def test_the_threshold_stays_usable():
    update_fn, state = made(learning_rate=1e300, fraction_noise_std=0)
    assert [update_fn(norms, state).max_norm for norms in ([0], [9])] == [2**-60, 2**60]


def test_bad_input():
    errors = ConfigurationError, InputTypeError
    names = (
        "initial_norm",
        "expected_batch_size",
        "target_quantile",
        "learning_rate",
        "fraction_noise_std",
    )
    for name in names:
        for value in (-1, math.nan, "1"):
            with pytest.raises(errors, match=name):
                made(**{name: value})
    update_fn, state = made()
    for norms in (1.0, [[1.0]], [-1], [math.nan], ["a"]):
        with pytest.raises(errors, match="norms"):
            update_fn(norms, state)
    with pytest.raises(ConfigurationError, match="learning_rate"):
        update_fn([1], made(learning_rate=0.1)[1])
