"""A Generator whose every method is opake's own. Compiled, so that scalar calls cost no more than NumPy's."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MIN, UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from opake._backends.cpu cimport small_jobs as small
from opake.generator._bounded cimport plainly_between, shuffle_list, shuffle_rows, write_integers
from opake.generator._element_wise cimport ElementWise
from opake.generator._philox cimport Philox4x32
from opake.generator._vectors cimport Vectors
from opake.generator.plain_arrays cimport has_plain_rows, names_type, new_array

import numpy as np

from opake._core.checks import wrong_type
from opake.exceptions import ConfigurationError
from opake.generator import _arguments, _choice, _docstrings, _integers, _multivariate_normal, _shuffles
from opake.generator._bounded import sample
from opake.generator._generator import Generator
from opake.generator._vector_methods import checked_urn

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, object base)

cdef ElementWise BETA = ElementWise("beta")
cdef ElementWise BINOMIAL = ElementWise("binomial")
cdef ElementWise CHISQUARE = ElementWise("chisquare")
cdef ElementWise F = ElementWise("f")
cdef ElementWise GAMMA = ElementWise("gamma")
cdef ElementWise GEOMETRIC = ElementWise("geometric")
cdef ElementWise GUMBEL = ElementWise("gumbel")
cdef ElementWise HYPERGEOMETRIC = ElementWise("hypergeometric")
cdef ElementWise LAPLACE = ElementWise("laplace")
cdef ElementWise LOGISTIC = ElementWise("logistic")
cdef ElementWise LOGNORMAL = ElementWise("lognormal")
cdef ElementWise LOGSERIES = ElementWise("logseries")
cdef ElementWise NEGATIVE_BINOMIAL = ElementWise("negative_binomial")
cdef ElementWise NONCENTRAL_CHISQUARE = ElementWise("noncentral_chisquare")
cdef ElementWise NONCENTRAL_F = ElementWise("noncentral_f")
cdef ElementWise PARETO = ElementWise("pareto")
cdef ElementWise POISSON = ElementWise("poisson")
cdef ElementWise POWER = ElementWise("power")
cdef ElementWise RAYLEIGH = ElementWise("rayleigh")
cdef ElementWise STANDARD_T = ElementWise("standard_t")
cdef ElementWise TRIANGULAR = ElementWise("triangular")
cdef ElementWise VONMISES = ElementWise("vonmises")
cdef ElementWise WALD = ElementWise("wald")
cdef ElementWise WEIBULL = ElementWise("weibull")
cdef ElementWise ZIPF = ElementWise("zipf")
cdef ElementWise STANDARD_CAUCHY = ElementWise("standard_cauchy")
cdef ElementWise STANDARD_GAMMA = ElementWise("standard_gamma")
cdef ElementWise NARROW_GAMMA = ElementWise("standard_gamma", "float32")

cdef Vectors DIRICHLET = Vectors("dirichlet", "float64")
cdef Vectors MULTINOMIAL = Vectors("multinomial", "int64")
cdef Vectors URN = Vectors("multivariate_hypergeometric", "int64")

cdef object FLOAT64 = np.float64, FLOAT32 = np.float32, INT64 = np.int64, empty = _arguments.empty, memmap = np.memmap

# For the usual names of each integer type: its dtype, its lowest value, and its highest within int64.
cdef dict INTEGER_TYPES = {
    name: (dtype, lowest, min(highest, 2**63 - 1))
    for dtype, (lowest, highest) in _integers.LIMITS.items()
    for name in (dtype, dtype.type, dtype.name)
}
INTEGER_TYPES |= {kind: INTEGER_TYPES[np.dtype(kind)] for kind in (int, bool)}


class PortableGenerator(Generator):
    """PortableGenerator(bit_generator)

    A ``numpy.random.Generator`` whose values are the same on every machine and in every release,
    whatever NumPy is installed. Only the linear algebra of `multivariate_normal` is NumPy's.

    Parameters
    ----------
    bit_generator : Philox4x32
        Where the words come from. It is shared, not copied.

    Examples
    --------
    >>> from opake.random import key, poisson
    >>> rng = PortableGenerator(Philox4x32(key(7)))
    >>> rng.poisson(10, 5).tolist() == poisson(key(7), 5, lam=10).tolist()
    True
    """

    __module__ = "opake"
    __slots__ = ()

    def __init__(self, bit_generator):
        if not isinstance(bit_generator, Philox4x32):
            raise wrong_type("bit_generator", "a Philox4x32", bit_generator)
        Generator.__init__(self, bit_generator)

    def integers(self, low, high=None, size=None, dtype=np.int64, endpoint=False):
        """Draw integers from `low` up to `high`, without bias. The values do not depend on `dtype`."""
        source = philox_of(self)
        drawn = plain_integers(source, low, high, size, dtype, endpoint)
        if drawn is None and size is None and dtype is INT64:
            drawn = plainly_between(source, 0 if high is None else low, low if high is None else high, endpoint)
        return _integers.integers(source, low, high, size, dtype, endpoint) if drawn is None else drawn

    def bytes(self, length):
        """Draw `length` bytes: the next words, low byte first."""
        return next_bytes(philox_of(self), int(length) if isinstance(length, (int, float)) else _arguments.as_numpy(length, "length"))

    def choice(self, a, size=None, replace=True, p=None, axis=0, shuffle=True):
        """Draw a sample from `a`, with or without replacement and weights."""
        source = philox_of(self)
        if type(a) is int and replace is True and p is None:
            drawn = plain_integers(source, a, None, size, int, False)
            if drawn is not None:
                return drawn
        return _choice.choice(source, self.random, a, size, replace, p, axis)

    def shuffle(self, x, axis=0):
        """Shuffle an array, a tensor or a mutable sequence in place."""
        source = philox_of(self)
        if type(x) is memmap:  # so that it is not copied
            x = np.asarray(x)
        if type(axis) is int and axis == 0:
            if type(x) is list:
                return shuffle_list(source, x)
            if has_plain_rows(x):
                return shuffle_rows(source, x)
        _shuffles.shuffle(lambda length: sample(source, length, length), x, axis)

    def permutation(self, x, axis=0):
        """Return a shuffled copy of `x`, or of ``arange(x)``, as a NumPy array."""
        source = philox_of(self)
        if type(x) is int and 0 <= x <= _shuffles.MOST_ITEMS:
            return sample(source, x, x)
        return _shuffles.permutation(source, x, axis)

    def permuted(self, x, *, axis=None, out=None):
        """Shuffle each slice of `x` along `axis` on its own."""
        return _shuffles.permuted(philox_of(self), x, axis, out)

    def multivariate_normal(self, mean, cov, size=None, check_valid="warn", tol=1e-8, *, method="svd"):
        """Draw correlated normals.

        The normals are frozen. Factoring `cov` and multiplying by the factor is left to NumPy, so
        the result can differ between machines, by more than rounding unless `method` is "cholesky".
        """
        return _multivariate_normal.draw(self, mean, cov, size, check_valid, tol, method)

    def dirichlet(self, alpha, size=None):
        """Draw vectors that sum to 1, as `opake.random.dirichlet` does."""
        return DIRICHLET.draw(philox_of(self), size, None, alpha)

    def multinomial(self, n, pvals, size=None):
        """Draw how many of `n` trials fall in each class, as `opake.random.multinomial` does."""
        return MULTINOMIAL.draw(philox_of(self), size, n, pvals)

    def multivariate_hypergeometric(self, colors, nsample, size=None, method="marginals"):
        """Draw how many items of each color a sample holds."""
        count, vector = checked_urn(colors, nsample, method)
        return URN.draw(philox_of(self), size, count, vector)

    def standard_cauchy(self, size=None):
        """Draw Cauchy variates, as `opake.random.cauchy` does."""
        return STANDARD_CAUCHY.draw(philox_of(self), size, 0.0, 1.0, None)

    def standard_gamma(self, shape, size=None, dtype=np.float64, out=None):
        """Draw gamma variates of scale 1, as `opake.random.gamma` does."""
        cdef ElementWise draw = STANDARD_GAMMA
        if dtype is not FLOAT64 and np.dtype(dtype) != FLOAT64:
            if np.dtype(dtype) != FLOAT32:
                _arguments.refuse("standard_gamma", 1.0, dtype=dtype)
            draw = NARROW_GAMMA
        if out is None:
            return draw.draw(philox_of(self), size, shape, 1.0, None)
        return draw.draw_into(philox_of(self), size, out, shape, 1.0)

    def beta(self, a, b, size=None):
        """Draw beta variates, as `opake.random.beta` does."""
        return BETA.draw(philox_of(self), size, a, b, None)

    def binomial(self, n, p, size=None):
        """Draw counts of successes in `n` trials, as `opake.random.binomial` does."""
        return BINOMIAL.draw(philox_of(self), size, n, p, None)

    def chisquare(self, df, size=None):
        """Draw chi-square variates, as `opake.random.chisquare` does."""
        return CHISQUARE.draw(philox_of(self), size, df, None, None)

    def f(self, dfnum, dfden, size=None):
        """Draw F variates, as `opake.random.f` does."""
        return F.draw(philox_of(self), size, dfnum, dfden, None)

    def gamma(self, shape, scale=1.0, size=None):
        """Draw gamma variates, as `opake.random.gamma` does."""
        return GAMMA.draw(philox_of(self), size, shape, scale, None)

    def geometric(self, p, size=None):
        """Draw counts of trials up to the first success, as `opake.random.geometric` does."""
        return GEOMETRIC.draw(philox_of(self), size, p, None, None)

    def gumbel(self, loc=0.0, scale=1.0, size=None):
        """Draw Gumbel variates, as `opake.random.gumbel` does."""
        return GUMBEL.draw(philox_of(self), size, loc, scale, None)

    def hypergeometric(self, ngood, nbad, nsample, size=None):
        """Draw counts of good items in a sample, as `opake.random.hypergeometric` does."""
        return HYPERGEOMETRIC.draw(philox_of(self), size, ngood, nbad, nsample)

    def laplace(self, loc=0.0, scale=1.0, size=None):
        """Draw Laplace variates, as `opake.random.laplace` does."""
        return LAPLACE.draw(philox_of(self), size, loc, scale, None)

    def logistic(self, loc=0.0, scale=1.0, size=None):
        """Draw logistic variates, as `opake.random.logistic` does."""
        return LOGISTIC.draw(philox_of(self), size, loc, scale, None)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        """Draw lognormal variates, as `opake.random.lognormal` does."""
        return LOGNORMAL.draw(philox_of(self), size, mean, sigma, None)

    def logseries(self, p, size=None):
        """Draw counts from the logarithmic series, as `opake.random.logseries` does."""
        return LOGSERIES.draw(philox_of(self), size, p, None, None)

    def negative_binomial(self, n, p, size=None):
        """Draw counts of failures before `n` successes, as `opake.random.negative_binomial` does."""
        return NEGATIVE_BINOMIAL.draw(philox_of(self), size, n, p, None)

    def noncentral_chisquare(self, df, nonc, size=None):
        """Draw noncentral chi-square variates, as `opake.random.noncentral_chisquare` does."""
        return NONCENTRAL_CHISQUARE.draw(philox_of(self), size, df, nonc, None)

    def noncentral_f(self, dfnum, dfden, nonc, size=None):
        """Draw noncentral F variates, as `opake.random.noncentral_f` does."""
        return NONCENTRAL_F.draw(philox_of(self), size, dfnum, dfden, nonc)

    def pareto(self, a, size=None):
        """Draw Lomax variates, as `opake.random.pareto` does."""
        return PARETO.draw(philox_of(self), size, a, None, None)

    def poisson(self, lam=1.0, size=None):
        """Draw Poisson counts, as `opake.random.poisson` does."""
        return POISSON.draw(philox_of(self), size, lam, None, None)

    def power(self, a, size=None):
        """Draw variates of the power distribution, as `opake.random.power` does."""
        return POWER.draw(philox_of(self), size, a, None, None)

    def rayleigh(self, scale=1.0, size=None):
        """Draw Rayleigh variates, as `opake.random.rayleigh` does."""
        return RAYLEIGH.draw(philox_of(self), size, scale, None, None)

    def standard_t(self, df, size=None):
        """Draw Student's t variates, as `opake.random.student_t` does."""
        return STANDARD_T.draw(philox_of(self), size, df, None, None)

    def triangular(self, left, mode, right, size=None):
        """Draw triangular variates, as `opake.random.triangular` does."""
        return TRIANGULAR.draw(philox_of(self), size, left, mode, right)

    def vonmises(self, mu, kappa, size=None):
        """Draw von Mises angles, as `opake.random.vonmises` does."""
        return VONMISES.draw(philox_of(self), size, mu, kappa, None)

    def wald(self, mean, scale, size=None):
        """Draw inverse Gaussian variates, as `opake.random.wald` does."""
        return WALD.draw(philox_of(self), size, mean, scale, None)

    def weibull(self, a, size=None):
        """Draw Weibull variates, as `opake.random.weibull` does."""
        return WEIBULL.draw(philox_of(self), size, a, None, None)

    def zipf(self, a, size=None):
        """Draw Zipf counts, as `opake.random.zipf` does."""
        return ZIPF.draw(philox_of(self), size, a, None, None)


_docstrings.complete(PortableGenerator, "portable_rng")


def portable_rng(seed=None):
    """Make an `opake.PortableGenerator`, whose every method is fast and frozen.

    Parameters
    ----------
    seed : None, int, array of ints, SeedSequence, RngKey, Philox4x32, RandomState or Generator
        The first five seed a new `Philox4x32`. One that is given, or that a RandomState or a
        Generator holds, is shared. A PortableGenerator is returned as it is.

    Examples
    --------
    >>> rng = portable_rng(42)
    >>> rng.binomial(20, 0.3, size=(2, 3)).shape
    (2, 3)
    """
    if isinstance(seed, PortableGenerator):
        return seed
    if isinstance(seed, (np.random.Generator, np.random.RandomState)):
        seed = seed._bit_generator
    if not isinstance(seed, np.random.BitGenerator):
        seed = Philox4x32(seed)
    elif not isinstance(seed, Philox4x32):
        raise wrong_type("seed's bit generator", "a Philox4x32", seed)
    return PortableGenerator(seed)


portable_rng.__module__ = "opake"


cdef inline Philox4x32 philox_of(generator):
    return <Philox4x32?>generator._bit_generator


cdef plain_integers(Philox4x32 source, low, high, size, dtype, endpoint):
    """None for any call that this does not serve, errors among them."""
    cdef int64_t first = 0, last = 0, lowest, highest
    cdef uint64_t value = 0
    cdef cnp.dtype element
    known = INTEGER_TYPES.get(dtype) if names_type(dtype) else None
    if known is None or not small.read_integer(low if high is None else high, &last):
        return None
    if (high is not None and not small.read_integer(low, &first)) or last == INT64_MIN:
        return None
    element, lowest, highest = <tuple>known
    last -= not endpoint
    if not lowest <= first <= last <= highest:
        return None
    cdef uint64_t range = <uint64_t>last - <uint64_t>first
    if size is None:
        write_integers(source, first, range, element.itemsize, 1, <char *>&value)
        if dtype is int:
            return <int64_t>value
        return value != 0 if dtype is bool else PyArray_Scalar(&value, element, None)
    out = new_array(size, element, empty)
    write_integers(source, first, range, element.itemsize, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
    return out


cdef next_bytes(Philox4x32 source, Py_ssize_t length):
    cdef uint32_t last
    if length < 0:
        raise ConfigurationError(f"length must not be negative, but it is {length}")
    cdef Py_ssize_t count = length // 4
    drawn = PyBytes_FromStringAndSize(NULL, length)
    write_integers(source, 0, UINT32_MAX, 4, count, PyBytes_AS_STRING(drawn))
    if length % 4:
        write_integers(source, 0, UINT32_MAX, 4, 1, <char *>&last)
        memcpy(PyBytes_AS_STRING(drawn) + 4 * count, &last, length % 4)
    return drawn
