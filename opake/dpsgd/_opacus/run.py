"""Takes over an Opacus optimizer's noise and its saved state."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed
from opacus.optimizers.optimizer import _check_processed_flag, _mark_as_processed

from opake._checkpoints import step_number, stored_key, stored_state
from opake._core.checks import wrong_type
from opake._core.keys import SecretKey
from opake.dpsgd._opacus.batches import Batches, accounted_steps
from opake.dpsgd._opacus.clippers import Clipper, GhostClipper
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.exceptions import ConfigurationError

_VERSION = 2
_COUNTERS = "first_step", "step", "batch"


class Run:
    """Its step never lags the accountant's count, so no checkpoint makes it repeat one."""

    def __init__(
        self, accountant: Any, optimizer: Any, batches: Batches, clipper: Clipper | GhostClipper
    ) -> None:
        self._accountant, self._optimizer = accountant, optimizer
        self._batches, self._clipper = batches, clipper
        self._world_size = getattr(optimizer, "world_size", 1)
        self._step = accounted_steps(accountant.history)
        #: How many steps the accountant had when the loaded state was saved.
        self._owed = 0
        #: The same steps by their multiplier and rate, if the state has those.
        self._owed_kinds: Counter[tuple[float, float]] = Counter()
        optimizer.add_noise = self._add_noise
        optimizer.reduce_gradients = self._average_over_ranks
        optimizer.state_dict = self._state_dict
        optimizer.load_state_dict = self._load_state_dict

    def _add_noise(self) -> None:
        optimizer, accounted = self._optimizer, accounted_steps(self._accountant.history)
        parameters, step = optimizer.params, max(self._step, accounted)
        sums = [parameter.summed_grad for parameter in parameters]
        _check_processed_flag(sums)
        is_short = self._owed_kinds and self._owed_kinds - _by_kind(self._accountant.history)
        if accounted < self._owed or is_short:
            raise ConfigurationError(
                f"the optimizer's state is from after {self._owed} steps, but the accountant has "
                f"counted {accounted}, which do not include them all. Load its state too, as "
                "PrivacyEngine.load_checkpoint does"
            )
        if not self._clipper.bound:
            raise ConfigurationError(
                "the gradients were not clipped. Under ghost clipping, the loss must come from the "
                "criterion that make_private returned"
            )
        if self._world_size > 1:
            self._check_ranks_agree(sums[0].device)
        self._owed_kinds.clear()
        batch = self._batches.batch_with(self._clipper.examples)
        if self._world_size > 1:  # Noise on one rank's part would bare the others' low bits.
            for total in sums:
                torch.distributed.all_reduce(total)
        key = self._batches.key
        noise_fn, _ = gaussian_noise(
            noise_multiplier=optimizer.noise_multiplier, max_norm=self._clipper.bound, key=key
        )
        noisy, _ = noise_fn(sums, GaussianNoiseState(key, step))
        for parameter, gradient in zip(parameters, noisy, strict=True):
            parameter.grad = gradient.view_as(parameter).to(parameter.dtype)
        _mark_as_processed(sums)
        self._step, self._clipper.bound = step + 1, 0.0
        self._batches.spend(batch)

    def _average_over_ranks(self) -> None:
        """Opacus divides by one rank's share of the expected batch."""
        if self._optimizer.loss_reduction == "mean":
            for parameter in self._optimizer.params:
                parameter.grad /= self._world_size

    def _check_ranks_agree(self, device: torch.device) -> None:
        """Parts of different batches can hold one example twice."""
        batch = self._batches.untrained
        extremes = torch.tensor([batch, -batch], device=device)
        torch.distributed.all_reduce(extremes, torch.distributed.ReduceOp.MAX)
        last, first = extremes.abs().tolist()
        if first != last:
            raise ConfigurationError(
                f"the ranks are at different batches, from {first} to {last}, which voids the "
                "guarantee. Every rank must make the same loops over data_loader, and load the "
                "same checkpoint: evaluate on a loader of your own"
            )

    def _state_dict(self) -> dict[str, Any]:
        self._batches.next_free()
        counters = self._batches.first_step, self._step, self._batches.untrained
        history = [[float(z), float(rate), n] for z, rate, n in self._accountant.history]
        own = {"version": _VERSION, **dict(zip(_COUNTERS, counters, strict=True))}
        inner = self._optimizer.original_optimizer.state_dict()
        return {**inner, "opake": own | {"history": history}}

    def _load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not isinstance(state_dict, Mapping):
            raise wrong_type("state_dict", "a dict", state_dict)
        others, key = dict(state_dict), self._batches.key
        if "opake" not in others:  # It is from Opacus alone.
            self._optimizer.original_optimizer.load_state_dict(others)
            return
        own = stored_state(others.pop("opake"), *_COUNTERS, newest=_VERSION)
        first_step, step, batch = [step_number(own[n], f"state[{n!r}]") for n in _COUNTERS]
        if own["version"] == 1:  # It holds its key, and not the accountant's history.
            history, owed, stored = [], step, stored_key(own)
            key = stored if isinstance(stored, SecretKey) or not isinstance(key, SecretKey) else key
        else:
            history = _stored_history(own)
            owed = accounted_steps(history)
        self._optimizer.original_optimizer.load_state_dict(others)
        self._accountant.history = self._accountant.history or history
        self._step, self._owed, self._owed_kinds = step, owed, _by_kind(history)
        self._batches.use_key(key)
        self._batches.move_to(first_step, batch)


def _by_kind(history: Any) -> Counter[tuple[float, float]]:
    steps: Counter[tuple[float, float]] = Counter()
    for multiplier, rate, count in history:
        steps[float(multiplier), float(rate)] += count
    return steps


def _stored_history(own: Mapping[str, Any]) -> list[tuple[float, float, int]]:
    try:
        return [(float(z), float(rate), step_number(n, "steps")) for z, rate, n in own["history"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigurationError("state['history'] is not what state_dict wrote") from error
