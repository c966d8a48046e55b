"""`Generator.multivariate_normal`: opake's normals, and NumPy's linear algebra."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.eager import eager
from opake.exceptions import ConfigurationError
from opake.generator._arguments import as_floats, as_numpy, empty

# Rows are multiplied in parts of about this many values, which stay in the cache.
_PART = 2**15


@eager
def draw(
    standard_normal: Callable[..., object],
    mean: Any,
    cov: Any,
    size: Any,
    check_valid: str,
    tol: float,
    method: str,
) -> NDArray[np.float64]:
    if method not in ("svd", "eigh", "cholesky"):
        raise ConfigurationError(f"method must be 'svd', 'eigh' or 'cholesky', not {method!r}")
    mean, cov = as_floats(mean, "mean"), as_floats(cov, "cov")
    if mean.ndim != 1 or cov.shape != mean.shape * 2:
        raise ConfigurationError(
            f"mean and cov must have shapes (n,) and (n, n), not {mean.shape} and {cov.shape}"
        )
    rows = () if size is None else (size,) if isinstance(size, int | np.integer) else size
    result = empty((*as_numpy(rows, "size"), len(mean)), np.float64)
    factor = _factor(cov, method, check_valid, as_numpy(tol, "tol"))
    if result.size:
        _fill(standard_normal, mean, factor, result.reshape(-1, len(mean)))
    return result


def _factor(cov: NDArray[Any], method: str, check_valid: str, tol: float) -> NDArray[Any]:
    """A matrix whose product with its own transpose is `cov`."""
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    if check_valid not in ("warn", "raise", "ignore"):
        raise ConfigurationError("check_valid must be 'warn', 'raise' or 'ignore'")
    factor, is_valid = _root(cov, method, tol)
    deviations = np.sqrt(abs(cov.diagonal()))
    if (
        deviations.size
        and deviations.max() > 1e3 * deviations.min()
        and not _fits(factor, cov, deviations)
    ):
        # Small variances are lost beside large ones, but the correlations are all of one size.
        units = np.where(deviations > 0, deviations, 1)
        rescaled, suits = _root(cov / units / units[:, None], method, tol)
        if _fits(rescaled := rescaled * deviations[:, None], cov, deviations):
            factor, is_valid = rescaled, suits
    if check_valid != "ignore" and not is_valid:
        message = "cov is not symmetric positive-semidefinite"
        if check_valid == "raise":
            raise ConfigurationError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return factor


def _root(cov: NDArray[Any], method: str, tol: float) -> tuple[NDArray[Any], bool]:
    """A factor from the singular values or eigenvalues, and whether `cov` is a valid one."""
    if method == "svd":
        axes, variances, others = np.linalg.svd(cov)
        faults = ~(abs(others.T * variances @ others - cov) <= tol + tol * abs(cov))
    else:
        variances, axes = np.linalg.eigh(cov)
        faults = variances < -tol
    return axes * np.sqrt(abs(variances)), not np.count_nonzero(faults)


def _fits(factor: NDArray[Any], cov: NDArray[Any], deviations: NDArray[Any]) -> bool:
    """Whether each covariance comes out right, for the size of its own two variables."""
    with np.errstate(all="ignore"):
        return not np.any(abs(factor @ factor.T - cov) > 1e-6 * deviations * deviations[:, None])


def _fill(
    standard_normal: Callable[..., object],
    mean: NDArray[Any],
    factor: NDArray[Any],
    rows: NDArray[Any],
) -> None:
    standard_normal(out=rows)
    step = max(_PART // len(mean), 256)
    transposed = np.ascontiguousarray(factor.T)
    # NumPy adds a short row slowly, so the mean is written out for a whole part.
    means = mean[None].repeat(min(step, len(rows)), 0)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        np.add(part @ transposed, means[: len(part)], out=part)
