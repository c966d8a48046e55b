"""Samplers of batches for DP-SGD, at a cost that follows the batch and not the data set."""

from opake._core.naming import publish
from opake._privacy.samplers.k_out_of_t import KOutOfTSampler
from opake._privacy.samplers.poisson import PoissonSampler

__all__ = ["KOutOfTSampler", "PoissonSampler"]

publish(__name__)
