"""An Opacus training loop on the digits. As a program, it is one rank of a gloo group."""

import copy
import sys
from pathlib import Path

import opacus
import pytest
import torch
import torch.distributed as dist
from opacus.distributed import DifferentiallyPrivateDistributedDataParallel
from opacus.utils.batch_memory_manager import wrap_data_loader
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from opake.dpsgd.opacus import make_private
from opake.exceptions import ConfigurationError
from opake.random import key

PIXELS, DIGITS = load_digits(return_X_y=True)
KEY = key(5)


def network():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(64, 8), nn.Tanh(), nn.Linear(8, 10))


class Loop:
    """`seen` lists the examples of each physical batch."""

    def __init__(self, key=KEY, size=120, batch_size=20, workers=0, engine=None, **arguments):
        images, labels = torch.tensor(PIXELS[:size] / 16).float(), torch.tensor(DIGITS[:size])
        data = TensorDataset(images, labels, torch.arange(size))
        self.network = arguments.setdefault("module", network())
        self.engine, self.seen = engine or opacus.PrivacyEngine(), []
        ordinary = {
            "optimizer": torch.optim.SGD(self.network.parameters(), lr=0.5, momentum=0.5),
            "data_loader": DataLoader(data, batch_size, num_workers=workers),
            "max_grad_norm": 0.7,
        }
        if "epochs" not in arguments:
            ordinary["noise_multiplier"] = 1.1
        made = make_private(self.engine, key=key, **ordinary | arguments)
        self.module, self.optimizer, *criterion, self.loader = made
        self.criterion = criterion[0] if criterion else nn.CrossEntropyLoss()

    def step(self, images, labels, examples):
        self.seen.append(examples.tolist())
        self.optimizer.zero_grad()
        self.criterion(self.module(images), labels).backward()
        self.optimizer.step()

    def train(self, epochs, stop_after=None, physical=None):
        loader = self.loader
        if physical:
            loader = wrap_data_loader(
                data_loader=loader, max_batch_size=physical, optimizer=self.optimizer
            )
        for _ in range(self.loader.epoch, epochs):
            for batch in loader:
                if self.steps() == stop_after:
                    return self
                self.step(*batch)
        return self

    def steps(self):
        return sum(steps for *_, steps in self.engine.accountant.history)

    def weights(self):
        return copy.deepcopy([weight.detach() for weight in self.network.parameters()])


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    module = DifferentiallyPrivateDistributedDataParallel(network())
    loop = Loop(key(5 + rank), module=module).train(1)
    torch.save((loop.seen, loop.weights()), folder / f"{rank}.pt")
    if rank == 0:  # as an evaluation on one rank would
        list(loop.loader)
    with pytest.raises(ConfigurationError, match="different batches, from 6 to 12"):
        loop.step(*next(iter(loop.loader)))
    dist.destroy_process_group()
