"""Samplers whose batches keep an example's steps apart, as correlated noise needs."""

from opake._core.naming import publish
from opake._privacy.samplers.b_min_sep import BMinSepSampler
from opake._privacy.samplers.balls_in_bins import BallsInBinsSampler
from opake._privacy.samplers.cyclic_poisson import CyclicPoissonSampler

__all__ = ["BMinSepSampler", "BallsInBinsSampler", "CyclicPoissonSampler"]

publish(__name__)
