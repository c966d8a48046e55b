"""The key and the position that an Opacus optimizer and its loader share."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch.distributed
from opacus.optimizers.optimizer import _check_processed_flag, _mark_as_processed
from opacus.utils.uniform_sampler import UniformWithReplacementSampler
from torch.utils.data import DataLoader

from opake._checkpoints import STATE_VERSION, key_fields, step_number, stored_key, stored_state
from opake._core.checks import wrong_type
from opake._core.keys import Key
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError

_COUNTERS = ("first_step", "step", "batch")

_LOADER_SETTINGS = (
    "collate_fn",
    "generator",
    "multiprocessing_context",
    "num_workers",
    "persistent_workers",
    "pin_memory",
    "prefetch_factor",
    "timeout",
    "worker_init_fn",
)


class Run(UniformWithReplacementSampler):  # type: ignore[misc]
    """Takes over the optimizer's noise and state, and is the loader's batch sampler.

    The counters follow the trainer, so batches that workers fetched ahead are not lost. Neither
    starts below the accountant's count, so a checkpoint without the optimizer repeats no step.
    """

    def __init__(self, key: Key, accountant: Any, optimizer: Any, loader: Any) -> None:
        self._accountant, self._optimizer = accountant, optimizer
        self._size, self._epoch_length = len(loader.dataset), len(loader)
        self._rank, self._world_size, keys = 0, 1, [key]
        if loader.distributed:
            self._rank, self._world_size = optimizer.rank, optimizer.world_size
            torch.distributed.broadcast_object_list(keys, src=0)
        self._key = keys[0]
        # BatchMemoryManager estimates its length from these, for this base class alone.
        super().__init__(
            num_samples=-(-self._size // self._world_size),
            sample_rate=1 / self._epoch_length,  # the rate that Opacus gives its accountant
            steps=self._epoch_length,
        )
        self._prefetches = loader.num_workers > 0
        #: True while a `KeyedLoader` starts a loop, which it then follows by itself.
        self.is_followed = False
        #: Where the loops so far end, and where those end that a manager has read through.
        self._end = self._read_through = 0
        self._is_abandoned = False
        #: `batch` is ahead of `step` once the trainer has passed over a batch.
        self.first_step = self.step = self.batch = self._accounted_steps()
        optimizer.add_noise = self.add_noise
        optimizer.state_dict = self.state_dict
        optimizer.load_state_dict = self.load_state_dict

    def _accounted_steps(self) -> int:
        return sum(steps for *_, steps in self._accountant.history)

    def next_batch(self) -> int:
        self.batch = max(self.batch, self._accounted_steps())
        return self.batch

    def epoch(self) -> int:
        return (max(self.next_batch(), self._read_through) - self.first_step) // self._epoch_length

    def __iter__(self) -> Iterator[list[int]]:
        if self._is_abandoned or not self.is_followed:
            self._drop_unfinished_step()
        self.batch = max(self.batch, self._read_through)
        sampler = PoissonSampler(
            range(self._size),
            self.sample_rate,
            key=self._key,
            rank=self._rank,
            world_size=self._world_size,
        )
        end = self.first_step + (self.epoch() + 1) * self._epoch_length
        numbers, self._end = range(self.next_batch(), end), max(self._end, end)
        return map(sampler.batch, numbers if self.is_followed else self._managed(numbers))

    def _managed(self, numbers: range) -> Iterator[int]:
        """BatchMemoryManager reads these into its own loader, which `KeyedLoader` never sees."""
        for number in numbers:
            try:
                yield number
            except GeneratorExit:
                self._is_abandoned = True
                raise
            if not self._prefetches:
                self.batch = max(self.batch, number + 1)
        # Workers may be ahead of the trainer, so these count as spent only once a new loop starts.
        self._read_through = numbers.stop

    def _drop_unfinished_step(self) -> None:
        """Its batch comes again, and examples that are already summed would count twice."""
        optimizer, self._is_abandoned = self._optimizer, False
        optimizer._step_skip_queue.clear()
        if optimizer._is_last_step_skipped:
            optimizer._is_last_step_skipped = False
            for parameter in optimizer.params:
                parameter.summed_grad = None

    def _check_ranks_agree(self, device: torch.device) -> None:
        """Parts of different batches can hold one example twice."""
        extremes = torch.tensor([self.batch, -self.batch], device=device)
        torch.distributed.all_reduce(extremes, torch.distributed.ReduceOp.MAX)
        last, first = extremes.abs().tolist()
        if first != last:
            raise ConfigurationError(
                f"the ranks are at different batches, from {first} to {last}, which voids the "
                "guarantee. Every rank must make the same loops over data_loader, and load the "
                "same checkpoint: evaluate on a loader of your own"
            )

    def add_noise(self) -> None:
        optimizer, step = self._optimizer, max(self.step, self._accounted_steps())
        parameters = optimizer.params
        sums = noisy = [parameter.summed_grad for parameter in parameters]
        _check_processed_flag(sums)
        if self._world_size > 1:
            self._check_ranks_agree(sums[0].device)
        if self._rank == 0:  # Opacus adds up the ranks' gradients afterwards
            noise_fn, _ = gaussian_noise(
                noise_multiplier=optimizer.noise_multiplier,
                max_norm=optimizer.max_grad_norm,
                key=self._key,
            )
            noisy, _ = noise_fn(sums, GaussianNoiseState(self._key, step))
        for parameter, gradient in zip(parameters, noisy, strict=True):
            parameter.grad = gradient.view_as(parameter)
        _mark_as_processed(sums)
        self.step = step + 1
        # A trainer that reads ahead has passed the last batch before it takes that batch's step.
        if not 0 < self._end == self.batch:
            self.batch += 1

    def state_dict(self) -> dict[str, Any]:
        own = {"version": STATE_VERSION, **key_fields(self._key)}
        own |= {name: getattr(self, name) for name in _COUNTERS}
        return {**self._optimizer.original_optimizer.state_dict(), "opake": own}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not isinstance(state_dict, Mapping):
            raise wrong_type("state_dict", "a dict", state_dict)
        others = dict(state_dict)
        # One from Opacus alone has no entry of ours, and the run goes on under its present key.
        own = stored_state(others.pop("opake", self.state_dict()["opake"]), *_COUNTERS)
        counters = [step_number(own[name], f"state[{name!r}]") for name in _COUNTERS]
        key = stored_key(own)
        self._optimizer.original_optimizer.load_state_dict(others)
        self._key, self._end, self._read_through = key, 0, 0
        self.first_step, self.step, self.batch = counters


class KeyedLoader(DataLoader[Any]):
    """Opacus's loader, over the run's batches."""

    def __init__(self, run: Run, like: Any) -> None:
        # Opacus shapes an empty batch after the first that it saw, and guesses if it has seen none.
        like.collate_fn([like.dataset[0]])
        settings = {name: getattr(like, name) for name in _LOADER_SETTINGS}
        super().__init__(like.dataset, batch_sampler=run, **settings)
        self._run, self.sample_rate = run, run.sample_rate

    @property
    def epoch(self) -> int:
        """How many epochs are finished."""
        return self._run.epoch()

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        run = self._run
        run.is_followed = True
        try:
            batches = super().__iter__()
        finally:
            run.is_followed = False
        for following, batch in enumerate(batches, run.next_batch() + 1):
            yield batch
            # Accounting takes each step's batch to be fresh, so one that got no step is spent too.
            run.batch = max(run.batch, following)
