"""Runs the private-training and data-loading examples as a user would."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from opacus.accountants import PRVAccountant

import opake.random
from tests import reference
from tests.support.draw_table import SECRET, key_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments):
    command = [sys.executable, EXAMPLES / example, *arguments]
    # torch's threads spin, which is slow while other tests hold the cores.
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=env, text=True, timeout=300).splitlines()


@pytest.mark.parametrize(
    ("example", "accounted"),
    [
        ("dpsgd_digits.py", (1.2, 0.08, 150)),
        ("dpftrl_digits.py", (2.6 / (381 / 256) ** 0.5, 0.32, 40)),
    ],
)
def test_a_private_run_learns_and_resumes_to_the_same_weights(
    example, accounted, tmp_path, monkeypatch, capsys
):
    monkeypatch.syspath_prepend(EXAMPLES)
    # The resumed run must take its key from the checkpoint.
    secrets = iter([SECRET, SECRET, bytes(32)])
    monkeypatch.setattr(opake.random, "secret_key", lambda: key_for(next(secrets)))
    train = runpy.run_path(str(EXAMPLES / example))["train"]
    unbroken, broken = tmp_path / "unbroken.pt", tmp_path / "broken.pt"
    train(unbroken)
    train(broken, 61)
    halfway = torch.load(broken)["weights"]
    train(broken)
    result, _, *resumed_lines = capsys.readouterr().out.splitlines()
    assert resumed_lines == ["resumed at step 61", result]
    assert float(result.split()[-1]) > 0.8

    accountant = PRVAccountant()
    accountant.history = [accounted]
    assert float(result.split()[3]) == pytest.approx(accountant.get_epsilon(1e-5), rel=0.01)
    expected, resumed = torch.load(unbroken)["weights"], torch.load(broken)["weights"]
    assert len(expected) == 4
    for name, weight in expected.items():
        assert torch.equal(resumed[name], weight)
        assert not torch.equal(halfway[name], weight)


@pytest.mark.parametrize("count", [0, 5])
def test_dpsgd_clips_each_example_and_takes_an_empty_batch(count):
    clipped_sum = runpy.run_path(str(EXAMPLES / "private_digits.py"))["clipped_sum"]
    model = torch.nn.Linear(4, 3, bias=False)
    images = torch.logspace(-2, 2, 4 * count).reshape(count, 4)
    labels, expected = torch.arange(count) % 3, torch.zeros(3, 4)
    for image, label in zip(images, labels, strict=True):
        loss = torch.nn.functional.cross_entropy(model(image), label)
        (gradient,) = torch.autograd.grad(loss, model.weight)
        expected += gradient / max(1, gradient.norm())
    summed = clipped_sum(model, model.state_dict(), images, labels)
    torch.testing.assert_close(summed, {"weight": expected})


def test_augmentation_is_the_same_for_any_batch_size_workers_and_start_method():
    lines = run("augmented_loader.py")
    assert len({line.split()[0] for line in lines}) == 1
    assert [("fork" in line, "spawn" in line) for line in lines] == [
        (False, False),
        (False, False),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("epoch", [0, 1])
def test_each_sample_of_each_epoch_gets_its_own_augmentation(epoch):
    example = runpy.run_path(str(EXAMPLES / "augmented_loader.py"))
    images = np.arange(20 * 36, dtype=np.float32).reshape(20, 6, 6)
    loaded = example["load_epoch"](example["Augmented"](images), epoch, batch_size=3)
    shift, flip, noise = (
        reference.fold_in(reference.fold_in(7, f"example.{use}"), epoch)
        for use in ("shift", "flip", "noise")
    )
    order = reference.permutation(reference.fold_in(7, "example.order"), epoch, 20, np.arange(20))
    for actual, sample in zip(loaded, order.tolist(), strict=True):
        moves = reference.integers(shift, sample, [0, 1], low=-2, high=3)
        image = np.roll(images[sample], moves, axis=(0, 1))
        image = image[:, ::-1] if reference.bernoulli(flip, sample, 0, p=0.5) else image
        expected = reference.normal(noise, sample, reference.indices((6, 6)), mean=image, std=0.05)
        np.testing.assert_array_equal(actual, expected)
