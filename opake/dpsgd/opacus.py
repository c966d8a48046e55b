"""Gives an ordinary Opacus training loop opake's batches and noise. It needs the `opacus` extra."""

import inspect
from collections.abc import Iterable
from typing import Any

from opake._core.checks import positive_count, wrong_type
from opake._core.keys import Key, source_of
from opake._core.optional import require
from opake._privacy.deviations import not_negative, positive
from opake._privacy.samplers.base import Sampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import secret_key

__all__ = ["make_private"]

# Each of these, set otherwise, would have Opacus sample or draw noise by itself.
_SUPPORTED = {
    "poisson_sampling": (True,),
    "noise_generator": (None,),
    "clipping": ("flat", "per_layer"),
    "grad_sample_mode": ("hooks", "functorch", "ew", "ghost", "no_op"),
}
_TARGET = "target_epsilon", "target_delta", "epochs"


def make_private(
    privacy_engine: Any, *, key: Key | None = None, **arguments: Any
) -> tuple[Any, ...]:
    """Do what ``privacy_engine.make_private`` does, with batches and noise that follow from a key.

    Step ``t`` gets the batch of `PoissonSampler` and the noise of `gaussian_noise` for that key
    and step, with ``optimizer.params`` as the leaves. Opacus still accounts.

    Parameters
    ----------
    privacy_engine : opacus.PrivacyEngine
        Leave its ``secure_mode`` off: the key takes its place.
    key : SecretKey or RngKey, optional
        By default, a new secret key. In distributed training, rank 0's is sent to every rank.
    **arguments
        Those of ``PrivacyEngine.make_private``. `target_epsilon`, `target_delta` and `epochs` may
        take the place of `noise_multiplier`. `data_loader` is an ordinary one, whose length
        sets the sampling rate. What would bypass the key is refused: ``poisson_sampling=False``,
        a `noise_generator`, adaptive clipping and ``grad_sample_mode="ghost_fsdp"``.

    Returns
    -------
    module, optimizer, data_loader
        As from Opacus, with the criterion before the loader under ghost clipping. The optimizer's
        ``state_dict`` also holds the step, but not the key. A loop over the loader runs to the end
        of the current epoch, whose number is ``data_loader.epoch``.

    Examples
    --------
    >>> import opacus, torch
    >>> model = torch.nn.Linear(4, 2)
    >>> data = torch.utils.data.TensorDataset(torch.ones(100, 4))
    >>> model, optimizer, loader = make_private(
    ...     opacus.PrivacyEngine(),
    ...     module=model,
    ...     optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
    ...     data_loader=torch.utils.data.DataLoader(data, batch_size=10),
    ...     noise_multiplier=1.1,
    ...     max_grad_norm=1.0,
    ... )
    >>> len(loader), loader.epoch
    (10, 0)
    """
    key = secret_key() if key is None else key
    source_of(key)
    _check(privacy_engine, arguments)
    from opake.dpsgd._opacus import clippers, loaders
    from opake.dpsgd._opacus.batches import Batches
    from opake.dpsgd._opacus.run import Run

    is_ghost = arguments.get("grad_sample_mode") == "ghost"
    if is_ghost and any(
        p.requires_grad and p.itemsize < 4 for p in arguments["module"].parameters()
    ):
        raise clippers.ghost_precision_error()
    arguments["data_loader"] = loaders.over_its_rows(arguments["data_loader"])
    arguments["noise_multiplier"] = _multiplier(privacy_engine, arguments)
    module, optimizer, *criterion, loader = privacy_engine.make_private(**arguments)

    # Opacus's own quotient is in floats, where 49 * (1 / 49) falls short of 1.
    optimizer.expected_batch_size, keys = max(len(loader.dataset) // len(loader), 1), [key]
    if loader.distributed:
        optimizer.expected_batch_size /= optimizer.world_size
        require("torch.distributed", "opacus").broadcast_object_list(keys, src=0)
    batches = Batches(keys[0], privacy_engine.accountant, optimizer, loader)
    clipper = clippers.GhostClipper(optimizer, module) if is_ghost else clippers.Clipper(optimizer)
    Run(privacy_engine.accountant, optimizer, batches, clipper)
    return module, optimizer, *criterion, loaders.KeyedLoader(batches, loader)


def _multiplier(engine: Any, arguments: dict[str, Any]) -> float:
    """This takes the target, if there is one, out of `arguments`."""
    given = {name: arguments.pop(name, None) for name in _TARGET}
    target = {name: value for name, value in given.items() if value is not None}
    if not target:
        return not_negative(arguments.get("noise_multiplier"), "noise_multiplier")
    if arguments.get("noise_multiplier") is not None or len(target) < len(_TARGET):
        raise ConfigurationError(
            f"{next(iter(target))} goes with the others of target_epsilon, target_delta and "
            "epochs, in place of noise_multiplier"
        )
    if engine.accountant.history:
        raise ConfigurationError(
            "target_epsilon cannot be met on an engine that has already spent some. To resume, "
            "load the checkpoint after this call. For a second phase, pass noise_multiplier"
        )
    if not (delta := positive(target["target_delta"], "target_delta")) < 1:
        raise ConfigurationError(f"target_delta must be below 1, not {delta}")
    epoch = int(1 / (1 / len(arguments["data_loader"])))  # Opacus's loader has this length.
    search = require("opacus.accountants.utils", "opacus").get_noise_multiplier
    multiplier: float = search(
        target_epsilon=positive(target["target_epsilon"], "target_epsilon"),
        target_delta=delta,
        sample_rate=1 / epoch,
        steps=positive_count(target["epochs"], "epochs") * epoch,
        accountant=engine.accountant.mechanism(),
    )
    return multiplier


def _check(engine: Any, arguments: dict[str, Any]) -> None:
    """Opacus changes the module as it goes, so everything is checked before it starts."""
    if not isinstance(engine, require("opacus", "opacus").PrivacyEngine):
        raise wrong_type("privacy_engine", "an opacus.PrivacyEngine", engine)
    adaptive = require("opacus.utils.adaptive_clipping.adaptive_clipping_utils", "opacus")
    if isinstance(engine, adaptive.PrivacyEngineAdaptiveClipping):
        raise ConfigurationError("privacy_engine clips adaptively, with noise from outside the key")
    known = {*inspect.signature(engine.make_private).parameters, *_TARGET}
    if unknown := sorted(arguments.keys() - known):
        raise InputTypeError(f"{unknown[0]} is not an argument of make_private")
    for name, supported in _SUPPORTED.items():
        if arguments.get(name, supported[0]) not in supported:
            raise ConfigurationError(
                f"{name} must be {' or '.join(map(repr, supported))}, not {arguments[name]!r}: "
                "the key makes all batches and noise"
            )
    loader = arguments.get("data_loader")
    if not isinstance(loader, require("torch.utils.data", "opacus").DataLoader):
        raise wrong_type("data_loader", "a torch DataLoader", loader)
    if own := [n for n in (loader.batch_sampler, loader.sampler) if isinstance(n, Sampler)]:
        raise ConfigurationError(
            f"data_loader has a {type(own[0]).__name__}, which Opacus would throw "
            "away, after taking a wrong sampling rate from its length. Pass an ordinary loader "
            "with a batch_size"
        )
    if not isinstance(arguments.get("module"), require("torch.nn", "opacus").Module):
        raise wrong_type("module", "a torch Module", arguments.get("module"))
    bounds: Any = arguments.get("max_grad_norm")
    is_per_layer = arguments.get("clipping") == "per_layer"
    if is_per_layer and not isinstance(bounds, Iterable):
        raise wrong_type("max_grad_norm", "a list, with a bound for each parameter", bounds)
    for bound in bounds if is_per_layer else [bounds]:
        positive(bound, "max_grad_norm")
    require("optree", "opacus")
