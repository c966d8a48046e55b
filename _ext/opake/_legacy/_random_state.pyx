"""NumPy's legacy signatures, on the Generator's draws. The methods inherit NumPy's docstrings."""

cimport cython
from cpython.object cimport Py_TYPE

from opake.generator._bounded cimport shuffle_if_simple, usual_choice, usual_integers
from opake.generator._calls cimport Calls, exponentiated
from opake.generator._philox cimport Philox4x32

import copy

import numpy as np

from opake.exceptions import ConfigurationError
from opake.generator import Generator, _pickling
from opake.generator._arguments import as_shape
from opake._legacy import _rules, _seeding, _state

cdef object NumpyRandomState = np.random.mtrand.RandomState, BIT_GENERATOR = NumpyRandomState._bit_generator
cdef object LONG = np.dtype("long")
cdef bint LONG_IS_WIDE = sizeof(long) == 8


cdef Philox4x32 philox_in(state):
    """None if the state has another bit generator."""
    source = Py_TYPE(BIT_GENERATOR).tp_descr_get(BIT_GENERATOR, state, None)
    if isinstance(source, Philox4x32):
        return <Philox4x32>source
    if source is None:
        raise TypeError("the RandomState has no bit generator, since its __init__ has not run")
    return None


def numpys(state, name, *arguments):
    return getattr(NumpyRandomState, name)(getattr(state, "_stands_for", state), *arguments)


@cython.final
cdef class Legacy:
    """One of the Generator's methods, under the legacy rules."""

    cdef Calls calls
    cdef object name, dtype

    def __init__(self, name):
        self.name, self.calls = name, Calls(_rules.METHODS[name])
        self.dtype = None if LONG_IS_WIDE or self.calls.method.dtype == "float64" else LONG

    cdef draw(self, state, size, first=None, second=None, third=None):
        cdef Philox4x32 source = philox_in(state)
        if source is None:
            return numpys(state, self.name, *(first, second, third)[: self.calls.count], size)
        return self.calls.draw_on(source, size, self.dtype, None, first, second, third, None)


cdef Legacy BETA = Legacy("beta")
cdef Legacy BINOMIAL = Legacy("binomial")
cdef Legacy CHISQUARE = Legacy("chisquare")
cdef Legacy DIRICHLET = Legacy("dirichlet")
cdef Legacy EXPONENTIAL = Legacy("exponential")
cdef Legacy F = Legacy("f")
cdef Legacy GAMMA = Legacy("gamma")
cdef Legacy GEOMETRIC = Legacy("geometric")
cdef Legacy GUMBEL = Legacy("gumbel")
cdef Legacy HYPERGEOMETRIC = Legacy("hypergeometric")
cdef Legacy LAPLACE = Legacy("laplace")
cdef Legacy LOGISTIC = Legacy("logistic")
cdef Legacy LOGNORMAL = Legacy("lognormal")
cdef Legacy LOGSERIES = Legacy("logseries")
cdef Legacy MULTINOMIAL = Legacy("multinomial")
cdef Legacy NEGATIVE_BINOMIAL = Legacy("negative_binomial")
cdef Legacy NONCENTRAL_CHISQUARE = Legacy("noncentral_chisquare")
cdef Legacy NONCENTRAL_F = Legacy("noncentral_f")
cdef Legacy NORMAL = Legacy("normal")
cdef Legacy PARETO = Legacy("pareto")
cdef Legacy POISSON = Legacy("poisson")
cdef Legacy POWER = Legacy("power")
cdef Legacy RANDOM = Legacy("random_sample")
cdef Legacy RAYLEIGH = Legacy("rayleigh")
cdef Legacy STANDARD_CAUCHY = Legacy("standard_cauchy")
cdef Legacy STANDARD_EXPONENTIAL = Legacy("standard_exponential")
cdef Legacy STANDARD_GAMMA = Legacy("standard_gamma")
cdef Legacy STANDARD_NORMAL = Legacy("standard_normal")
cdef Legacy STANDARD_T = Legacy("standard_t")
cdef Legacy TRIANGULAR = Legacy("triangular")
cdef Legacy UNIFORM = Legacy("uniform")
cdef Legacy VONMISES = Legacy("vonmises")
cdef Legacy WALD = Legacy("wald")
cdef Legacy WEIBULL = Legacy("weibull")
cdef Legacy ZIPF = Legacy("zipf")


class RandomState(NumpyRandomState):
    """RandomState(seed=None)

    A ``numpy.random.RandomState`` with the speed and the frozen values of `opake.Generator`.

    A seed gives other numbers than in NumPy. Everything else about the methods is NumPy's.

    Parameters
    ----------
    seed : None, int, array of ints, RngKey or BitGenerator, optional
        Integers lie from 0 to 2**32 - 1. A BitGenerator is shared, and on any other than a
        `Philox4x32` the methods run NumPy's code.

    Examples
    --------
    >>> import opake
    >>> RandomState(42).randn(3).tolist() == opake.default_rng(42).normal(size=3).tolist()
    True
    """

    __module__ = "opake"
    __slots__ = ()

    def __init__(self, seed=None):
        NumpyRandomState.__init__(self, seed if hasattr(seed, "capsule") else _seeding.philox_for(seed))

    def __reduce__(self):
        state = self.get_state(False), object.__getstate__(self)
        return _pickling.reduced(self, RandomState, self._bit_generator, state)

    def __setstate__(self, state):
        if type(state) is tuple and len(state) == 2:
            state, attributes = state
            _pickling.set_attributes(self, attributes)
        RandomState.set_state(self, state)

    def __copy__(self):
        make, (*types, source), state = self.__reduce__()
        twin = make(*types, copy.deepcopy(source))
        twin.__setstate__(state)
        return twin

    def seed(self, seed=None):
        cdef Philox4x32 source = philox_in(self)
        if source is None:
            return numpys(self, "seed", seed)
        fresh = _seeding.philox_for(seed)
        source.__setstate__((fresh.state, fresh.seed_seq))

    def get_state(self, legacy=True):
        source = philox_in(self)
        return numpys(self, "get_state", legacy) if source is None else _state.as_mt19937(source, legacy)

    def set_state(self, state):
        source = philox_in(self)
        if source is None:
            return numpys(self, "set_state", state)
        source.state = _state.as_philox(state)

    def rand(self, *args):
        return RANDOM.draw(self, args or None)

    def randn(self, *args):
        return STANDARD_NORMAL.draw(self, args or None)

    def beta(self, a, b, size=None):
        return BETA.draw(self, size, a, b)

    def binomial(self, n, p, size=None):
        return BINOMIAL.draw(self, size, n, p)

    def chisquare(self, df, size=None):
        return CHISQUARE.draw(self, size, df)

    def exponential(self, scale=1.0, size=None):
        return EXPONENTIAL.draw(self, size, scale)

    def f(self, dfnum, dfden, size=None):
        return F.draw(self, size, dfnum, dfden)

    def gamma(self, shape, scale=1.0, size=None):
        return GAMMA.draw(self, size, shape, scale)

    def geometric(self, p, size=None):
        return GEOMETRIC.draw(self, size, p)

    def gumbel(self, loc=0.0, scale=1.0, size=None):
        return GUMBEL.draw(self, size, loc, scale)

    def hypergeometric(self, ngood, nbad, nsample, size=None):
        return HYPERGEOMETRIC.draw(self, size, ngood, nbad, nsample)

    def laplace(self, loc=0.0, scale=1.0, size=None):
        return LAPLACE.draw(self, size, loc, scale)

    def logistic(self, loc=0.0, scale=1.0, size=None):
        return LOGISTIC.draw(self, size, loc, scale)

    def logseries(self, p, size=None):
        return LOGSERIES.draw(self, size, p)

    def negative_binomial(self, n, p, size=None):
        return NEGATIVE_BINOMIAL.draw(self, size, n, p)

    def noncentral_chisquare(self, df, nonc, size=None):
        return NONCENTRAL_CHISQUARE.draw(self, size, df, nonc)

    def noncentral_f(self, dfnum, dfden, nonc, size=None):
        return NONCENTRAL_F.draw(self, size, dfnum, dfden, nonc)

    def normal(self, loc=0.0, scale=1.0, size=None):
        return NORMAL.draw(self, size, loc, scale)

    def pareto(self, a, size=None):
        return PARETO.draw(self, size, a)

    def poisson(self, lam=1.0, size=None):
        return POISSON.draw(self, size, lam)

    def power(self, a, size=None):
        return POWER.draw(self, size, a)

    def random(self, size=None):
        return RANDOM.draw(self, size)

    def random_sample(self, size=None):
        return RANDOM.draw(self, size)

    def rayleigh(self, scale=1.0, size=None):
        return RAYLEIGH.draw(self, size, scale)

    def standard_cauchy(self, size=None):
        return STANDARD_CAUCHY.draw(self, size)

    def standard_exponential(self, size=None):
        return STANDARD_EXPONENTIAL.draw(self, size)

    def standard_gamma(self, shape, size=None):
        return STANDARD_GAMMA.draw(self, size, shape)

    def standard_normal(self, size=None):
        return STANDARD_NORMAL.draw(self, size)

    def standard_t(self, df, size=None):
        return STANDARD_T.draw(self, size, df)

    def triangular(self, left, mode, right, size=None):
        return TRIANGULAR.draw(self, size, left, mode, right)

    def vonmises(self, mu, kappa, size=None):
        return VONMISES.draw(self, size, mu, kappa)

    def wald(self, mean, scale, size=None):
        return WALD.draw(self, size, mean, scale)

    def weibull(self, a, size=None):
        return WEIBULL.draw(self, size, a)

    def zipf(self, a, size=None):
        return ZIPF.draw(self, size, a)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        drawn = LOGNORMAL.draw(self, size, mean, sigma)
        return drawn if philox_in(self) is None else exponentiated(drawn)

    def uniform(self, low=0.0, high=1.0, size=None):
        try:
            return UNIFORM.draw(self, size, low, high)
        except ConfigurationError:
            if not _rules.has_reversed_bounds(low, high):
                raise
        return _rules.between_any_bounds(Generator(philox_in(self)), low, high, size)

    def dirichlet(self, alpha, size=None):
        return DIRICHLET.draw(self, size, alpha)

    def multinomial(self, n, pvals, size=None):
        if philox_in(self) is not None:
            n = _rules.one_count(n, pvals)
            if not len(pvals):
                return np.empty((*(as_shape(size) or ()), 0), LONG)
        return MULTINOMIAL.draw(self, size, n, pvals)

    def multivariate_normal(self, mean, cov, size=None, check_valid="warn", tol=1e-8):
        source = philox_in(self)
        if source is None:
            return numpys(self, "multivariate_normal", mean, cov, size, check_valid, tol)
        return Generator(source).multivariate_normal(mean, cov, size, check_valid, tol)

    def randint(self, low, high=None, size=None, dtype=int):
        source = philox_in(self)
        if source is None:
            return numpys(self, "randint", low, high, size, dtype)
        element = LONG if dtype is int and not LONG_IS_WIDE else dtype
        drawn = usual_integers(source, low, high, size, element, False)
        if drawn is None:
            drawn = Generator(source).integers(low, high, size, _rules.in_native_order(element))
        return int(drawn) if dtype is int and isinstance(drawn, np.generic) else drawn

    def tomaxint(self, size=None):
        if philox_in(self) is None:
            return numpys(self, "tomaxint", size)
        return RandomState.randint(self, np.iinfo(LONG).max + 1, None, size)

    def bytes(self, length):
        source = philox_in(self)
        return numpys(self, "bytes", length) if source is None else Generator(source).bytes(length)

    def choice(self, a, size=None, replace=True, p=None):
        source = philox_in(self)
        if source is None:
            return numpys(self, "choice", a, size, replace, p)
        drawn = usual_choice(source, a, size) if LONG_IS_WIDE and replace is True and p is None else None
        return _rules.choice(Generator(source), a, size, replace, p) if drawn is None else drawn

    def shuffle(self, x):
        source = philox_in(self)
        if source is None:
            numpys(self, "shuffle", x)
        elif not shuffle_if_simple(source, x):
            Generator(source).shuffle(x)

    def permutation(self, x):
        source = philox_in(self)
        if source is None:
            return numpys(self, "permutation", x)
        generator = Generator(source)
        return generator.permutation(x) if LONG_IS_WIDE and type(x) is int else _rules.permutation(generator, x)


for name, method in vars(RandomState).items():
    if not name.startswith("_"):
        method.__doc__ = getattr(NumpyRandomState, name).__doc__
