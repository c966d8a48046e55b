"""Draws spread over Dask chunks or DTensor shards, equal to the draw on one machine."""

from opake.distributed._dask import dask_array
from opake.distributed._dtensor import fill_dtensor

__all__ = ["dask_array", "fill_dtensor"]

dask_array.__module__ = fill_dtensor.__module__ = __name__
