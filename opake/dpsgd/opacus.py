"""Gives an ordinary Opacus training loop opake's batches and noise. It needs the `opacus` extra."""

from collections.abc import Iterable
from typing import Any

from opake._core.checks import wrong_type
from opake._core.keys import Key, source_of
from opake._core.optional import require
from opake._privacy.deviations import not_negative, positive
from opake._privacy.samplers.base import Sampler
from opake.exceptions import ConfigurationError

__all__ = ["make_private"]

# Each of these, set otherwise, would have Opacus sample or draw noise by itself.
_SUPPORTED = {
    "poisson_sampling": (True,),
    "noise_generator": (None,),
    "clipping": ("flat", "per_layer"),
    "grad_sample_mode": ("hooks", "functorch", "ew", "ghost", "no_op"),
}


def make_private(privacy_engine: Any, *, key: Key, **arguments: Any) -> tuple[Any, ...]:
    """Do what ``privacy_engine.make_private`` does, with batches and noise that follow from a key.

    Step ``t`` gets the batch of `PoissonSampler` and the noise of `gaussian_noise` for that key
    and step, with ``optimizer.params`` as the leaves. Opacus still clips and accounts.

    Parameters
    ----------
    privacy_engine : opacus.PrivacyEngine
        Leave its ``secure_mode`` off: the key takes its place.
    key : SecretKey or RngKey
        A new one for each call. In distributed training, rank 0's is sent to every rank.
    **arguments
        Those of ``PrivacyEngine.make_private``. `data_loader` is an ordinary one, whose length
        sets the sampling rate. What would bypass the key is refused: ``poisson_sampling=False``,
        a `noise_generator`, adaptive clipping and ``grad_sample_mode="ghost_fsdp"``.

    Returns
    -------
    module, optimizer, data_loader
        As from Opacus, with the criterion before the loader under ghost clipping. The optimizer's
        ``state_dict`` also holds the key and the step, so keep checkpoints secret. A loop over the
        loader runs to the end of the current epoch, whose number is ``data_loader.epoch``.

    Examples
    --------
    >>> import opacus, torch
    >>> from opake.random import secret_key
    >>> model = torch.nn.Linear(4, 2)
    >>> data = torch.utils.data.TensorDataset(torch.ones(100, 4))
    >>> model, optimizer, loader = make_private(
    ...     opacus.PrivacyEngine(),
    ...     key=secret_key(),
    ...     module=model,
    ...     optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
    ...     data_loader=torch.utils.data.DataLoader(data, batch_size=10),
    ...     noise_multiplier=1.1,
    ...     max_grad_norm=1.0,
    ... )
    >>> len(loader), loader.epoch
    (10, 0)
    """
    _check(privacy_engine, arguments)
    source_of(key)
    from opake.dpsgd._opacus_run import KeyedLoader, Run

    *others, loader = privacy_engine.make_private(**arguments)
    run = Run(key, privacy_engine.accountant, others[1], loader)
    return *others, KeyedLoader(run, loader)


def _check(engine: object, arguments: dict[str, Any]) -> None:
    """Opacus changes the module as it goes, so everything is checked before it starts."""
    if not isinstance(engine, require("opacus", "opacus").PrivacyEngine):
        raise wrong_type("privacy_engine", "an opacus.PrivacyEngine", engine)
    adaptive = require("opacus.utils.adaptive_clipping.adaptive_clipping_utils", "opacus")
    if isinstance(engine, adaptive.PrivacyEngineAdaptiveClipping):
        raise ConfigurationError("privacy_engine clips adaptively, with noise from outside the key")
    for name, supported in _SUPPORTED.items():
        if arguments.get(name, supported[0]) not in supported:
            raise ConfigurationError(
                f"{name} must be {' or '.join(map(repr, supported))}, not {arguments[name]!r}: "
                "the key makes all batches and noise"
            )
    loader = arguments.get("data_loader")
    if not isinstance(loader, require("torch.utils.data", "opacus").DataLoader):
        raise wrong_type("data_loader", "a torch DataLoader", loader)
    if isinstance(loader.batch_sampler, Sampler):
        raise ConfigurationError(
            f"data_loader has a {type(loader.batch_sampler).__name__}, which Opacus would throw "
            "away, after taking a wrong sampling rate from its length. Pass an ordinary loader "
            "with a batch_size"
        )
    not_negative(arguments.get("noise_multiplier"), "noise_multiplier")
    bounds: Any = arguments.get("max_grad_norm")
    is_per_layer = arguments.get("clipping") == "per_layer"
    if is_per_layer and not isinstance(bounds, Iterable):
        raise wrong_type("max_grad_norm", "a list, with a bound for each parameter", bounds)
    for bound in bounds if is_per_layer else [bounds]:
        positive(bound, "max_grad_norm")
    require("optree", "opacus")
