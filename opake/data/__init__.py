"""Samplers for data loaders, which import no torch.

The ranks take an epoch's order in turns. Nothing is stored for a sample or replayed, so memory and
the time to resume do not grow with their number.
"""

from opake._core.naming import publish
from opake.data._epochs import EpochSampler
from opake.data._mixture import MixtureSampler
from opake.data._weighted import WeightedSampler

__all__ = ["EpochSampler", "MixtureSampler", "WeightedSampler"]

publish(__name__)
