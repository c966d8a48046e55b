"""Offsets from the ids that data really has."""

from typing import Any

import numpy as np

from opake._arrays.ndarrays import lone_value
from opake._core.checks import common_shape
from opake._core.eager import eager
from opake.exceptions import InputTypeError
from opake.random import _hashing
from opake.random._columns import digests_of


@eager
def offsets(*columns: Any) -> Any:
    """Hash ids into offsets, so that each row's draws follow its ids and not its place.

    Equal ids give equal offsets, whatever their container, integer width or encoding. The order of
    the columns matters, and so does an id's type: ``1``, ``"1"`` and ``b"1"`` are three ids. Among
    ``n`` rows, two share an offset with a chance of about ``n**2 / 2**65``.

    Parameters
    ----------
    *columns : integers, strings, bytes or UUIDs
        Each is one id, or a list, NumPy array, tensor, or pandas, Polars or Arrow column of them.
        They broadcast together, by position and not by any index. A null, float or bool is refused.

    Returns
    -------
    ndarray of uint64
        For lone ids, a NumPy scalar.

    Examples
    --------
    >>> visits = poisson(key(0), (), lam=3, offset=offsets(["ada", "bob", "eve"], 17))
    >>> bool(visits[1] == poisson(key(0), lam=3, offset=offsets("bob", 17)))
    True
    """
    if not columns:
        raise InputTypeError("columns is empty: offsets needs at least one column of ids")
    names = [f"columns[{n}]" for n in range(len(columns))]
    parts = list(map(digests_of, columns, names))
    common_shape({name: part.shape for name, part in zip(names, parts, strict=True)})
    state = np.array(_hashing.opening(_hashing.Kind.WHOLE, len(parts)), np.uint64)
    for part in parts:
        is_large_enough = not state.ndim or state.shape == part.shape
        state = np.asarray(
            np.bitwise_xor(part, state, part if is_large_enough else None), order="C"
        )
        _hashing.absorb_all(state.reshape(-1))
    return lone_value(state)
