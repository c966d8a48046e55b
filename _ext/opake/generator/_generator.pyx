"""The Generator's signatures. They are compiled, so that scalar calls cost no more than NumPy's."""

cimport numpy as cnp

from opake.generator._bounded cimport next_bytes, shuffle_if_simple, usual_choice, usual_integers
from opake.generator._calls cimport Calls, exponentiated, philox_of

from functools import partial

import numpy as np

from opake._core.checks import wrong_type
from opake.generator import _arguments, _choice, _docstrings, _integers, _multivariate_normal, _on_gpu, _pickling, _shuffles
from opake.generator import _other_bit_generators as numpys
from opake.generator._bounded import sample
from opake.generator._methods import LOGARITHMS, METHODS
from opake.generator._philox import Philox4x32
from opake.generator._storing import converted, has_16_bits, names_float64

cnp.import_array()

cdef object NumpyGenerator = np.random.Generator, DEFAULT_DTYPE = _arguments.DEFAULT_DTYPE, memmap = np.memmap
cdef object DEFAULT_INTEGERS = _integers.DEFAULT_DTYPE, INT64 = np.int64

cdef Calls BETA = Calls(METHODS["beta"])
cdef Calls BINOMIAL = Calls(METHODS["binomial"])
cdef Calls CHISQUARE = Calls(METHODS["chisquare"])
cdef Calls DIRICHLET = Calls(METHODS["dirichlet"])
cdef Calls EXPONENTIAL = Calls(METHODS["exponential"])
cdef Calls F = Calls(METHODS["f"])
cdef Calls GAMMA = Calls(METHODS["gamma"])
cdef Calls GEOMETRIC = Calls(METHODS["geometric"])
cdef Calls GUMBEL = Calls(METHODS["gumbel"])
cdef Calls HYPERGEOMETRIC = Calls(METHODS["hypergeometric"])
cdef Calls LAPLACE = Calls(METHODS["laplace"])
cdef Calls LOGISTIC = Calls(METHODS["logistic"])
cdef Calls LOGNORMAL = Calls(METHODS["lognormal"])
cdef Calls LOGSERIES = Calls(METHODS["logseries"])
cdef Calls MULTINOMIAL = Calls(METHODS["multinomial"])
cdef Calls MULTIVARIATE_HYPERGEOMETRIC = Calls(METHODS["multivariate_hypergeometric"])
cdef Calls NEGATIVE_BINOMIAL = Calls(METHODS["negative_binomial"])
cdef Calls NONCENTRAL_CHISQUARE = Calls(METHODS["noncentral_chisquare"])
cdef Calls NONCENTRAL_F = Calls(METHODS["noncentral_f"])
cdef Calls NORMAL = Calls(METHODS["normal"])
cdef Calls PARETO = Calls(METHODS["pareto"])
cdef Calls POISSON = Calls(METHODS["poisson"])
cdef Calls POWER = Calls(METHODS["power"])
cdef Calls RANDOM = Calls(METHODS["random"])
cdef Calls RAYLEIGH = Calls(METHODS["rayleigh"])
cdef Calls STANDARD_CAUCHY = Calls(METHODS["standard_cauchy"])
cdef Calls STANDARD_EXPONENTIAL = Calls(METHODS["standard_exponential"])
cdef Calls STANDARD_GAMMA = Calls(METHODS["standard_gamma"])
cdef Calls STANDARD_NORMAL = Calls(METHODS["standard_normal"])
cdef Calls STANDARD_T = Calls(METHODS["standard_t"])
cdef Calls TRIANGULAR = Calls(METHODS["triangular"])
cdef Calls UNIFORM = Calls(METHODS["uniform"])
cdef Calls VONMISES = Calls(METHODS["vonmises"])
cdef Calls WALD = Calls(METHODS["wald"])
cdef Calls WEIBULL = Calls(METHODS["weibull"])
cdef Calls ZIPF = Calls(METHODS["zipf"])
cdef Calls LOGNORMALS_NORMALS = Calls(LOGARITHMS)


class Generator(NumpyGenerator):
    """Generator(bit_generator)

    A ``numpy.random.Generator`` that draws whole arrays at SIMD speed from a `Philox4x32`.

    Its values are the same on every machine and in every release, whatever NumPy is installed.
    Only the linear algebra of `multivariate_normal` is NumPy's.

    Parameters
    ----------
    bit_generator : BitGenerator
        Where the words come from. It is shared, not copied. On any other than a `Philox4x32`, the
        methods run NumPy's code.

    Examples
    --------
    >>> from opake.random import key, poisson
    >>> rng = Generator(Philox4x32(key(7)))
    >>> rng.poisson(10, 5).tolist() == poisson(key(7), 5, lam=10).tolist()
    True
    """

    __module__ = "opake"
    __slots__ = ()

    def __reduce__(self):
        if type(self).__module__ == "opake":
            return type(self), (self._bit_generator,)
        return _pickling.reduced(self, Generator, self._bit_generator, self.__getstate__())

    def __getstate__(self):
        return object.__getstate__(self)

    def __setstate__(self, state):
        if isinstance(state, dict) and "bit_generator" in state:  # NumPy's older form
            NumpyGenerator.__setstate__(self, state)
        else:
            _pickling.set_attributes(self, state)

    def random(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw floats in [0, 1)."""
        return RANDOM.draw(self, size, dtype, out, None, None, None, device)

    def standard_normal(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw normals with mean 0 and variance 1."""
        return STANDARD_NORMAL.draw(self, size, dtype, out, None, None, None, device)

    def standard_exponential(self, size=None, dtype=DEFAULT_DTYPE, method="zig", out=None, *, device=None):
        """Draw exponentials with mean 1."""
        if philox_of(self) is None:
            return numpys.draw(self, STANDARD_EXPONENTIAL.method, (), size, dtype, out, device, method=method)
        return STANDARD_EXPONENTIAL.draw(self, size, dtype, out, None, None, None, device)

    def standard_gamma(self, shape, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw gamma variates of scale 1, as `opake.random.gamma` does."""
        return STANDARD_GAMMA.draw(self, size, dtype, out, shape, None, None, device)

    def standard_cauchy(self, size=None, *, dtype=None, out=None, device=None):
        """Draw Cauchy variates, as `opake.random.cauchy` does."""
        return STANDARD_CAUCHY.draw(self, size, dtype, out, None, None, None, device)

    def uniform(self, low=0.0, high=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw floats from `low` to `high`. Only rounding can yield `high`."""
        if (dtype is not None or out is not None) and philox_of(self) is not None and has_16_bits(dtype, out):
            # A 16-bit uniform has few levels and a low mean, so it is drawn in float32 and rounded.
            return converted(partial(wider, UNIFORM, self, np.float32, low, high), size, dtype, out, device)
        return UNIFORM.draw(self, size, dtype, out, low, high, None, device)

    def normal(self, loc=0.0, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw ``loc + scale * standard_normal(size)``, with NumPy's broadcasting."""
        return NORMAL.draw(self, size, dtype, out, loc, scale, None, device)

    def exponential(self, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw ``scale * standard_exponential(size)``, with NumPy's broadcasting."""
        return EXPONENTIAL.draw(self, size, dtype, out, scale, None, None, device)

    def lognormal(self, mean=0.0, sigma=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw the exponential of ``normal(mean, sigma, size)``. Every type gets the float64 value, rounded."""
        if philox_of(self) is None:
            return LOGNORMAL.draw(self, size, dtype, out, mean, sigma, None, device)
        if device is None and (dtype is None or names_float64(dtype)) and (out is None or holds_a_row_of_doubles(out)):
            return exponentiated(LOGNORMALS_NORMALS.draw(self, size, None, out, mean, sigma))
        normals = partial(wider, LOGNORMALS_NORMALS, self, None, mean, sigma)
        return converted(normals, size, dtype, out, device, exponentiates=True)

    def beta(self, a, b, size=None, *, dtype=None, out=None, device=None):
        """Draw beta variates, as `opake.random.beta` does."""
        return BETA.draw(self, size, dtype, out, a, b, None, device)

    def binomial(self, n, p, size=None, *, dtype=None, out=None, device=None):
        """Draw counts of successes in `n` trials, as `opake.random.binomial` does."""
        return BINOMIAL.draw(self, size, dtype, out, n, p, None, device)

    def chisquare(self, df, size=None, *, dtype=None, out=None, device=None):
        """Draw chi-square variates, as `opake.random.chisquare` does."""
        return CHISQUARE.draw(self, size, dtype, out, df, None, None, device)

    def f(self, dfnum, dfden, size=None, *, dtype=None, out=None, device=None):
        """Draw F variates, as `opake.random.f` does."""
        return F.draw(self, size, dtype, out, dfnum, dfden, None, device)

    def gamma(self, shape, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw gamma variates, as `opake.random.gamma` does."""
        return GAMMA.draw(self, size, dtype, out, shape, scale, None, device)

    def geometric(self, p, size=None, *, dtype=None, out=None, device=None):
        """Draw counts of trials up to the first success, as `opake.random.geometric` does."""
        return GEOMETRIC.draw(self, size, dtype, out, p, None, None, device)

    def gumbel(self, loc=0.0, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw Gumbel variates, as `opake.random.gumbel` does."""
        return GUMBEL.draw(self, size, dtype, out, loc, scale, None, device)

    def hypergeometric(self, ngood, nbad, nsample, size=None, *, dtype=None, out=None, device=None):
        """Draw counts of good items in a sample, as `opake.random.hypergeometric` does."""
        return HYPERGEOMETRIC.draw(self, size, dtype, out, ngood, nbad, nsample, device)

    def laplace(self, loc=0.0, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw Laplace variates, as `opake.random.laplace` does."""
        return LAPLACE.draw(self, size, dtype, out, loc, scale, None, device)

    def logistic(self, loc=0.0, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw logistic variates, as `opake.random.logistic` does."""
        return LOGISTIC.draw(self, size, dtype, out, loc, scale, None, device)

    def logseries(self, p, size=None, *, dtype=None, out=None, device=None):
        """Draw counts from the logarithmic series, as `opake.random.logseries` does."""
        return LOGSERIES.draw(self, size, dtype, out, p, None, None, device)

    def negative_binomial(self, n, p, size=None, *, dtype=None, out=None, device=None):
        """Draw counts of failures before `n` successes, as `opake.random.negative_binomial` does."""
        return NEGATIVE_BINOMIAL.draw(self, size, dtype, out, n, p, None, device)

    def noncentral_chisquare(self, df, nonc, size=None, *, dtype=None, out=None, device=None):
        """Draw noncentral chi-square variates, as `opake.random.noncentral_chisquare` does."""
        return NONCENTRAL_CHISQUARE.draw(self, size, dtype, out, df, nonc, None, device)

    def noncentral_f(self, dfnum, dfden, nonc, size=None, *, dtype=None, out=None, device=None):
        """Draw noncentral F variates, as `opake.random.noncentral_f` does."""
        return NONCENTRAL_F.draw(self, size, dtype, out, dfnum, dfden, nonc, device)

    def pareto(self, a, size=None, *, dtype=None, out=None, device=None):
        """Draw Lomax variates, as `opake.random.pareto` does."""
        return PARETO.draw(self, size, dtype, out, a, None, None, device)

    def poisson(self, lam=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw Poisson counts, as `opake.random.poisson` does."""
        return POISSON.draw(self, size, dtype, out, lam, None, None, device)

    def power(self, a, size=None, *, dtype=None, out=None, device=None):
        """Draw variates of the power distribution, as `opake.random.power` does."""
        return POWER.draw(self, size, dtype, out, a, None, None, device)

    def rayleigh(self, scale=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw Rayleigh variates, as `opake.random.rayleigh` does."""
        return RAYLEIGH.draw(self, size, dtype, out, scale, None, None, device)

    def standard_t(self, df, size=None, *, dtype=None, out=None, device=None):
        """Draw Student's t variates, as `opake.random.student_t` does."""
        return STANDARD_T.draw(self, size, dtype, out, df, None, None, device)

    def triangular(self, left, mode, right, size=None, *, dtype=None, out=None, device=None):
        """Draw triangular variates, as `opake.random.triangular` does."""
        return TRIANGULAR.draw(self, size, dtype, out, left, mode, right, device)

    def vonmises(self, mu, kappa, size=None, *, dtype=None, out=None, device=None):
        """Draw von Mises angles, as `opake.random.vonmises` does."""
        return VONMISES.draw(self, size, dtype, out, mu, kappa, None, device)

    def wald(self, mean, scale, size=None, *, dtype=None, out=None, device=None):
        """Draw inverse Gaussian variates, as `opake.random.wald` does."""
        return WALD.draw(self, size, dtype, out, mean, scale, None, device)

    def weibull(self, a, size=None, *, dtype=None, out=None, device=None):
        """Draw Weibull variates, as `opake.random.weibull` does."""
        return WEIBULL.draw(self, size, dtype, out, a, None, None, device)

    def zipf(self, a, size=None, *, dtype=None, out=None, device=None):
        """Draw Zipf counts, as `opake.random.zipf` does."""
        return ZIPF.draw(self, size, dtype, out, a, None, None, device)

    def dirichlet(self, alpha, size=None, *, device=None):
        """Draw vectors that sum to 1, as `opake.random.dirichlet` does."""
        return DIRICHLET.draw(self, size, None, None, alpha, None, None, device)

    def multinomial(self, n, pvals, size=None, *, device=None):
        """Draw how many of `n` trials fall in each class, as `opake.random.multinomial` does."""
        return MULTINOMIAL.draw(self, size, None, None, n, pvals, None, device)

    def multivariate_hypergeometric(self, colors, nsample, size=None, method="marginals", *, device=None):
        """Draw how many items of each color a sample holds."""
        if philox_of(self) is None and not _on_gpu.is_asked(device):
            return numpys.call(self, "multivariate_hypergeometric", colors, nsample, size, method)
        count, vector = _arguments.urn(colors, nsample, method)
        return MULTIVARIATE_HYPERGEOMETRIC.draw(self, size, None, None, count, vector, None, device)

    def multivariate_normal(self, mean, cov, size=None, check_valid="warn", tol=1e-8, *, method="svd", device=None):
        """Draw correlated normals.

        The normals are frozen. Factoring `cov` and multiplying by the factor is left to NumPy, so
        the result can differ between machines, by more than rounding unless `method` is "cholesky".
        """
        if device is not None and _on_gpu.is_asked(device):
            on_host = partial(Generator.multivariate_normal, self, mean, cov, size, check_valid, tol, method=method)
            return _on_gpu.uploaded(on_host, device)
        if philox_of(self) is None:
            return numpys.call(self, "multivariate_normal", mean, cov, size, check_valid, tol, method=method)
        return _multivariate_normal.draw(partial(Generator.standard_normal, self), mean, cov, size, check_valid, tol, method)

    def integers(self, low, high=None, size=None, dtype=DEFAULT_INTEGERS, endpoint=False, *, out=None, device=None):
        """Draw integers from `low` up to `high`, without bias. The values do not depend on `dtype`."""
        source = philox_of(self)
        if (out is not None or device is not None) and _on_gpu.is_asked(device, out):
            return _on_gpu.integers(source, low, high, size, dtype, endpoint, out, device)
        if out is not None:
            return _integers.into(partial(Generator.integers, self, low, high, endpoint=endpoint), size, dtype, out)
        if source is None:
            return numpys.call(self, "integers", low, high, size, dtype, endpoint)
        drawn = usual_integers(source, low, high, size, INT64 if dtype is DEFAULT_INTEGERS else dtype, endpoint)
        return _integers.integers(source, low, high, size, dtype, endpoint) if drawn is None else drawn

    def bytes(self, length):
        """Draw `length` bytes: the next words, low byte first."""
        source = philox_of(self)
        if source is None:
            return numpys.call(self, "bytes", length)
        return next_bytes(source, int(length) if isinstance(length, (int, float)) else _arguments.as_numpy(length, "length"))

    def choice(self, a, size=None, replace=True, p=None, axis=0, shuffle=True, *, device=None):
        """Draw a sample from `a`, with or without replacement and weights."""
        source = philox_of(self)
        if device is not None and _on_gpu.is_asked(device):
            on_host = partial(Generator.choice, self, a, size, replace, p, axis, shuffle)
            return _on_gpu.choice(source, on_host, a, size, replace, p, axis, device)
        if source is None:
            return numpys.call(self, "choice", a, size, replace, p, axis, shuffle)
        if replace is True and p is None and type(axis) is int and axis == 0:
            drawn = usual_choice(source, a, size)
            if drawn is not None:
                return drawn
        return _choice.choice(source, partial(Generator.random, self), a, size, replace, p, axis)

    def shuffle(self, x, axis=0):
        """Shuffle an array, a tensor or a mutable sequence in place. The host draws the order."""
        source = philox_of(self)
        if type(x) is memmap:  # It must not be copied.
            x = np.asarray(x)
        if source is None:
            numpys.shuffle(self, x, axis)
        elif not (type(axis) is int and axis == 0 and shuffle_if_simple(source, x)):
            _shuffles.shuffle_in_place(source, x, axis)

    def permutation(self, x, axis=0, *, device=None):
        """Return a shuffled copy of `x`, or of ``arange(x)``. For any `device`, the host shuffles."""
        if device is not None and _on_gpu.is_asked(device):
            return _on_gpu.uploaded(partial(Generator.permutation, self, x, axis), device, x)
        source = philox_of(self)
        if source is None:
            return numpys.call(self, "permutation", _arguments.as_numpy(x, "x"), axis)
        if type(x) is int and 0 <= x <= _shuffles.MOST_ITEMS:
            return sample(source, x, x)
        return _shuffles.permutation(source, x, axis)

    def permuted(self, x, *, axis=None, out=None, device=None):
        """Shuffle each slice of `x` along `axis` on its own. For any `device`, the host shuffles."""
        if out is None and _on_gpu.is_asked(device):
            return _on_gpu.uploaded(partial(Generator.permuted, self, x, axis=axis), device, x)
        source = philox_of(self)
        return numpys.permuted(self, x, axis, out) if source is None else _shuffles.permuted(source, x, axis, out)


class PortableGenerator(Generator):
    """PortableGenerator(bit_generator)

    A `Generator` whose `lognormal` has the values of `opake.random.lognormal`.

    Parameters
    ----------
    bit_generator : Philox4x32
        Where the words come from. It is shared, not copied.

    Examples
    --------
    >>> from opake.random import key, lognormal
    >>> PortableGenerator(Philox4x32(key(7))).lognormal() == float(lognormal(key(7), dtype=float))
    True
    """

    __module__ = "opake"
    __slots__ = ()

    def __init__(self, bit_generator):
        if not isinstance(bit_generator, Philox4x32):
            raise wrong_type("bit_generator", "a Philox4x32", bit_generator)
        Generator.__init__(self, bit_generator)

    def lognormal(self, mean=0.0, sigma=1.0, size=None, *, dtype=None, out=None, device=None):
        """Draw lognormal variates, as `opake.random.lognormal` does."""
        return LOGNORMAL.draw(self, size, dtype, out, mean, sigma, None, device)


_docstrings.complete(Generator, "default_rng")
_docstrings.complete(PortableGenerator, "portable_rng")


def default_rng(seed=None, *, device=None):
    """Make an `opake.Generator`, as ``numpy.random.default_rng`` makes NumPy's.

    Parameters
    ----------
    seed : None, int, array of ints, SeedSequence, RngKey, BitGenerator, RandomState or Generator
        The first five seed a new `Philox4x32`. A BitGenerator, or a RandomState's, is wrapped.
        A Generator is returned as it is, or with a `device` shares its stream.
    device : "cuda", "cuda:N", torch.device or cupy.cuda.Device, optional
        Where the methods draw, unless a call has its own `device` or `out`. CuPy's gives CuPy arrays.

    Examples
    --------
    >>> default_rng(42).random(3).tolist() == default_rng(42).random(3).tolist()
    True
    """
    if device is not None:
        from opake.generator._device_generator import DeviceGenerator
        return DeviceGenerator(default_rng(seed).bit_generator, device)
    if isinstance(seed, NumpyGenerator):
        return seed
    if isinstance(seed, np.random.RandomState):
        seed = seed._bit_generator
    return Generator(seed if isinstance(seed, np.random.BitGenerator) else Philox4x32(seed))


def portable_rng(seed=None):
    """Make an `opake.PortableGenerator`, as `default_rng` makes an `opake.Generator`.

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


default_rng.__module__ = portable_rng.__module__ = "opake"


cdef inline bint holds_a_row_of_doubles(out):
    return cnp.PyArray_CheckExact(out) and cnp.PyArray_ISCARRAY(out) and cnp.PyArray_TYPE(out) == cnp.NPY_DOUBLE


def wider(Calls calls, generator, dtype, first, second, size, device):
    return calls.draw(generator, size, dtype, None, first, second, None, device)
