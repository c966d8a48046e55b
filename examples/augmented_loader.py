"""Shuffling and augmentation that do not depend on the batch size or the DataLoader's workers.

python examples/augmented_loader.py
"""

import hashlib
import multiprocessing
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from opake.random import add_normal, bernoulli, fold_in, integers, key, permutation, uniform

KEY = key(7)


class Augmented(Dataset):
    """Indexed by (epoch, sample), so the workers hold no state that could fall behind."""

    def __init__(self, images: np.ndarray) -> None:
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: tuple[int, int]) -> np.ndarray:
        epoch, sample = index
        shift = integers(fold_in(KEY, "example.shift", epoch), 2, low=-2, high=3, offset=sample)
        image = np.roll(self.images[sample], shift, axis=(-2, -1))
        if bernoulli(fold_in(KEY, "example.flip", epoch), p=0.5, offset=sample):
            image = image[..., ::-1].copy()
        return add_normal(fold_in(KEY, "example.noise", epoch), image, std=0.05, offset=sample)


def load_epoch(dataset: Augmented, epoch: int, **loader_options: Any) -> torch.Tensor:
    order = permutation(fold_in(KEY, "example.order"), len(dataset), offset=epoch)
    sampler = [(epoch, sample) for sample in order.tolist()]
    return torch.cat(list(DataLoader(dataset, sampler=sampler, **loader_options)))


def main() -> None:
    dataset = Augmented(uniform(fold_in(KEY, "example.images"), (100, 3, 16, 16)))
    settings = [{"batch_size": 1}, {"batch_size": 32}]
    for method, batch_size in [("fork", 7), ("spawn", 64)]:
        if method in multiprocessing.get_all_start_methods():
            workers = {"num_workers": 2, "multiprocessing_context": method}
            settings.append({"batch_size": batch_size, **workers})
    for options in settings:
        images = load_epoch(dataset, 0, **options)
        print(hashlib.sha256(images.numpy()).hexdigest()[:16], options)


if __name__ == "__main__":
    main()
