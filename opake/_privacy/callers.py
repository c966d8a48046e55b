"""The only code that looks at who is calling. Some libraries misread a sampler, and say nothing."""

import sys
from collections.abc import Iterator
from types import FrameType

from opake.exceptions import ConfigurationError


def _frames(*modules: str) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__") in modules:
            yield frame
        frame = frame.f_back


def is_accelerate() -> bool:
    return any(_frames("accelerate.data_loader"))


def refuse_opacus() -> None:
    if any(_frames("opacus.privacy_engine", "opacus.data_loader")):
        raise ConfigurationError(
            "data_loader has one of opake's samplers, whose length Opacus would take for that of "
            "an epoch, and so report a wrong epsilon. Give opake.dpsgd.opacus.make_private an "
            "ordinary loader with a batch_size"
        )


def refuse_accelerate_s_shards(way_out: str) -> None:
    """accelerate deals whole batches to the processes, which then sum several steps as one."""
    for frame in _frames("accelerate.data_loader"):
        reader = frame.f_locals.get("self")
        if getattr(getattr(reader, "state", reader), "num_processes", 1) > 1:
            raise ConfigurationError(
                "accelerate's prepare would merge the batches of several steps into one. Leave "
                f"this loader out of prepare, and {way_out}"
            )
