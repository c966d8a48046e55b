"""What a release wrote that needs torch: programs, checkpoints, and partials of its functions."""

import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import torch

import opake.torch
from opake._privacy.reuse import LEDGERS
from opake.random import key
from tests import reference
from tests.dpsgd.opacus_loop import Loop
from tests.support.draw_table import SECRET, assert_same_bits, key_for

STORED = Path(__file__).parents[1] / "data" / "stored"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Opacus has much to say


@pytest.mark.parametrize("schema", (STORED / "torch-schemas-v1.txt").read_text().splitlines())
def test_an_operator_keeps_its_schema(schema):
    name = schema.removeprefix("opake::").partition("(")[0]
    assert str(getattr(torch.ops.opake, name).default._schema) == schema


def test_a_partial_over_each_public_function():
    stored = pickle.loads((STORED / "public-functions-0.1.pickle").read_bytes())
    assert len(stored) == 157
    for name, partial in stored.items():
        assert pickle.loads(partial).func is pkgutil.resolve_name(name)


def test_an_exported_program():
    x, index = torch.linspace(1, 2, 5), np.arange(5)
    program = torch.export.load(STORED / "torch-program-v1.pt2").module()
    dropped, normals, counts, noisy, rounded = program(x, torch.tensor(7))
    assert_same_bits(dropped, reference.dropout(42, 7, index, x.numpy(), 0.25))
    assert_same_bits(normals, reference.normal(42, 7, range(3), std=2))
    assert_same_bits(counts, reference.poisson(42, 7, index, "int64", lam=x.double().numpy()))
    assert_same_bits(noisy, reference.normal(42, 7, index, mean=x.numpy()))
    assert rounded.equal(opake.torch.stochastic_round(key(42), x, torch.bfloat16, offset=7))


@pytest.mark.parametrize(("prefix", "own_key"), [("", key(5)), ("secret-", key_for(SECRET))])
def test_an_opacus_checkpoint_after_eight_steps(prefix, own_key):
    unbroken, resumed = Loop(own_key).train(2), Loop(key(0))  # The stored key is taken.
    LEDGERS.clear()
    path = STORED / f"{prefix}opacus-checkpoint-v1.pt"
    resumed.engine.load_checkpoint(path=path, module=resumed.module, optimizer=resumed.optimizer)
    assert resumed.train(2).seen == unbroken.seen[8:]
    assert resumed.steps() == 12
    if not prefix:  # The secret run's first steps had noise that was not on the grid.
        torch.testing.assert_close(resumed.weights(), unbroken.weights())
