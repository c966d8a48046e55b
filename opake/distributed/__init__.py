"""Draws spread over Dask chunks or DTensor shards, equal to the draw on one machine."""

from opake._core.naming import publish
from opake.distributed._dask import dask_array
from opake.distributed._dtensor import fill_dtensor

__all__ = ["dask_array", "fill_dtensor"]

publish(__name__)
