"""Every reserved tag belongs to one mechanism, which folds it before anything else."""

import sys

import numpy as np
import onnx.parser

import opake.onnx
from opake import auditing, data, dpftrl, dpsgd, random

ROOT, DATA, X = random.key(7), range(20), np.zeros(3)
NOISE = {"noise_multiplier": 1, "max_norm": 1, "key": ROOT}
BANDED = dpftrl.noise.bsr_strategy(2)
MODEL = """<ir_version: 10, opset_import: ["": 18]>
g (float[4] x) => (float[4] y) { y = RandomUniformLike (x) }"""


def stepped(made, argument):
    function, state = made
    function(argument, state)


MECHANISMS = [
    lambda: auditing.coin_flip(DATA, num_canaries=2, key=ROOT),
    lambda: list(data.EpochSampler(DATA, key=ROOT)),
    lambda: list(data.MixtureSampler([DATA, DATA], [1, 2], 9, key=ROOT)),
    lambda: list(data.WeightedSampler([1, 2], 9, key=ROOT)),
    lambda: list(dpftrl.sampling.BMinSepSampler(DATA, 2, 0.5, 3, key=ROOT)),
    lambda: list(dpftrl.sampling.BallsInBinsSampler(DATA, 2, 3, key=ROOT)),
    lambda: list(dpftrl.sampling.CyclicPoissonSampler(DATA, 0.5, 2, 3, key=ROOT)),
    lambda: list(dpsgd.sampling.KOutOfTSampler(DATA, k=2, t=3, allocation="total", key=ROOT)),
    lambda: list(dpsgd.sampling.PoissonSampler(DATA, 0.5, 3, key=ROOT)),
    lambda: list(dpsgd.sampling.PoissonSampler(DATA, 0.5, 3, key=ROOT).restarted(1)),
    lambda: stepped(dpftrl.noise.mf_gaussian_noise(BANDED, **NOISE), X),
    lambda: stepped(
        dpftrl.noise.mf_gaussian_noise(BANDED, second_moment_strategy=BANDED, **NOISE), (X, X)
    ),
    lambda: stepped(dpsgd.noise.gaussian_noise(**NOISE), X),
    lambda: stepped(dpsgd.noise.paired_gaussian_noise(**NOISE), (X, X)),
    lambda: stepped(
        dpsgd.clipping.adaptive_clipping(initial_norm=1, expected_batch_size=3, key=ROOT), X
    ),
    lambda: opake.onnx.make_deterministic(onnx.parser.parse_model(MODEL), ROOT),
    lambda: random.set_reproducible_pytorch_seed(ROOT),
]


def test_no_two_mechanisms_share_a_stream_and_no_tag_is_idle(monkeypatch):
    fold_in, tags = random.fold_in, []

    def watched(key, first, *rest):
        if key == ROOT:
            tags[-1].add(first)
        return fold_in(key, first, *rest)

    for name, module in list(sys.modules.items()):
        if name.startswith("opake.") and vars(module).get("fold_in") is fold_in:
            monkeypatch.setattr(module, "fold_in", watched)
    for mechanism in MECHANISMS:
        tags.append(set())
        mechanism()
    assert all(tags)
    assert sorted(tag for own in tags for tag in own) == sorted(random.RESERVED_TAGS)
