"""opake.default_rng beside NumPy's generator, and beside randompack, mkl_random, torch and JAX."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import torch

import opake
from benchmarks import mkl, pack
from benchmarks.timing import Call, Job, on_each_isa
from opake.random import key, truncated_normal

COUNT = 2**20
KEY = key(42)
POPULATIONS = 5000

#: A method, its arguments, and the least ratio wanted in bulk.
ELEMENT_WISE: list[tuple[str, dict[str, float], float]] = [
    ("gamma", {"shape": 2.5, "scale": 2.0}, 4),
    ("standard_gamma", {"shape": 0.3}, 4),
    ("beta", {"a": 2.0, "b": 3.0}, 4),
    ("chisquare", {"df": 5.0}, 4),
    ("standard_t", {"df": 5.0}, 4),
    ("lognormal", {"mean": 1.0, "sigma": 2.0}, 4),
    ("laplace", {"loc": 1.0, "scale": 2.0}, 4),
    ("logistic", {"loc": 1.0, "scale": 2.0}, 4),
    ("gumbel", {"loc": 1.0, "scale": 2.0}, 4),
    ("standard_cauchy", {}, 4),
    ("rayleigh", {"scale": 2.0}, 4),
    ("pareto", {"a": 3.0}, 4),
    ("weibull", {"a": 1.5}, 4),
    ("power", {"a": 3.0}, 4),
    ("triangular", {"left": 0.0, "mode": 1.0, "right": 3.0}, 4),
    ("wald", {"mean": 1.0, "scale": 2.0}, 4),
    ("geometric", {"p": 0.1}, 4),
    ("poisson", {"lam": 10.0}, 25),
    ("binomial", {"n": 20, "p": 0.3}, 15),
    ("poisson", {"lam": 1000.0}, 7),
    ("binomial", {"n": 1000, "p": 0.3}, 5),
    ("f", {"dfnum": 5.0, "dfden": 9.0}, 1.5),
    ("noncentral_chisquare", {"df": 3.0, "nonc": 2.0}, 1.5),
    ("noncentral_f", {"dfnum": 5.0, "dfden": 9.0, "nonc": 2.0}, 1.5),
    ("negative_binomial", {"n": 5.0, "p": 0.3}, 1.5),
    ("hypergeometric", {"ngood": 300, "nbad": 700, "nsample": 100}, 1.5),
    ("logseries", {"p": 0.9}, 1.5),
    ("zipf", {"a": 2.0}, 1.5),
    ("vonmises", {"mu": 1.0, "kappa": 4.0}, 1.5),
    ("random", {}, 2.3),
    ("uniform", {"low": -1.0, "high": 2.0}, 2.3),
    ("standard_normal", {}, 4.5),
    ("normal", {"loc": 1.0, "scale": 2.0}, 4.5),
    ("standard_exponential", {}, 1.5),
    ("exponential", {"scale": 2.0}, 1.5),
    ("integers", {"low": 0, "high": 1000}, 3),
    ("choice", {"a": 1000}, 1.5),
]
VECTORS: list[tuple[str, tuple[object, ...], float]] = [
    ("dirichlet", ([0.5, 1.0, 2.0, 4.0],), 3),
    ("multinomial", (100, [0.1, 0.2, 0.3, 0.4]), 1.5),
    ("multivariate_hypergeometric", ([100, 200, 300, 400], 100), 1.5),
    ("multivariate_normal", (np.arange(4.0), np.eye(4) + 0.5), 1.5),
]

OVER_RANDOMPACK = {"lognormal": 0.85, "gamma": 1.6, "beta": 1.7}
OVER_RANDOMPACK |= dict.fromkeys(["standard_normal", "standard_exponential", "weibull"], 1)

#: Words for an element with those arguments, where it is not two.
WORDS = dict.fromkeys(["standard_gamma", "beta", "standard_t", "wald", "f", "logseries"], 4)
WORDS |= {"noncentral_chisquare": 4, "negative_binomial": 4, "noncentral_f": 6}
WORDS |= {"integers": 1, "choice": 1}

# Each peer's name for a draw, and how many of the method's arguments it takes.
_JAX = {
    "gamma": ("gamma", 1),
    "standard_gamma": ("gamma", 1),
    "beta": ("beta", 2),
    "chisquare": ("chisquare", 1),
    "standard_t": ("t", 1),
    "f": ("f", 2),
    "lognormal": ("lognormal", 0),
    "laplace": ("laplace", 0),
    "logistic": ("logistic", 0),
    "gumbel": ("gumbel", 0),
    "standard_cauchy": ("cauchy", 0),
    "rayleigh": ("rayleigh", 1),
    "pareto": ("pareto", 1),
    "triangular": ("triangular", 3),
    "wald": ("wald", 1),
    "geometric": ("geometric", 1),
    "poisson": ("poisson", 1),
    "binomial": ("binomial", 2),
}
_TORCH_IN_PLACE = {
    "lognormal": "log_normal_",
    "standard_cauchy": "cauchy_",
    "geometric": "geometric_",
}
_TORCH = {
    "gamma": "Gamma",
    "beta": "Beta",
    "chisquare": "Chi2",
    "standard_t": "StudentT",
    "f": "FisherSnedecor",
    "laplace": "Laplace",
    "gumbel": "Gumbel",
    "vonmises": "VonMises",
    "poisson": "Poisson",
    "binomial": "Binomial",
}
# The keyed jobs compare the other methods with these libraries.
_NOT_FOR_MKL = {"random", "standard_normal", "standard_exponential", "integers", "choice"}


def _job(name: str, count: int, target: float, use: Callable[[Any], Call], **peers: Any) -> Job:
    ours = on_each_isa(lambda: use(opake.default_rng(0)))
    peers = {"NumPy": use(np.random.default_rng(0)), **peers}
    return Job(f"rng.{name}", count, ours, peers, {"NumPy": target})


def _call(method: str, *arguments: object, **options: object) -> Callable[[Any], Call]:
    return lambda rng: partial(getattr(rng, method), *arguments, **options)


def _jax(name: str, *arguments: object, shape: tuple[int, ...] = (COUNT,), **options: Any) -> Call:
    draw, jax_key = getattr(jax.random, name), jax.random.key(0)
    # Arrays are passed in, or XLA would do their part of the work while it compiles.
    arrays = [jax.numpy.asarray(each) for each in arguments if isinstance(each, np.ndarray)]
    named = {"p": options.pop("p")} if "p" in options else {}
    compiled = jax.jit(
        lambda key, arrays, named: draw(
            key, *(arrays or arguments), shape=shape, **named, **options
        )
    )
    return lambda: compiled(jax_key, arrays, named).block_until_ready()


def _torch(name: str, *arguments: object, shape: tuple[int, ...] = (COUNT,)) -> Call:
    tensors = [torch.as_tensor(each, dtype=torch.float64) for each in arguments]
    return partial(getattr(torch.distributions, name)(*tensors).sample, shape)


def _peers(method: str, named: dict[str, float]) -> dict[str, Any]:
    peers: dict[str, Any] = {} if method in _NOT_FOR_MKL else mkl.peer(method, size=COUNT, **named)
    values = list(named.values())
    peers |= pack.peer(method, *values, size=COUNT)
    if method in _TORCH_IN_PLACE:
        out = torch.zeros(COUNT, dtype=torch.float64)
        peers["torch"] = partial(getattr(out, _TORCH_IN_PLACE[method]), *values)
    elif method in _TORCH:
        peers["torch"] = _torch(_TORCH[method], *values)
    if method in _JAX:
        name, taken = _JAX[method]
        peers["JAX"] = _jax(name, *values[:taken])
    return peers


def written(method: str, *arguments: object) -> str:
    return f"{method}({', '.join([f'{each:g}' for each in arguments])})"


def bulk() -> Iterator[Job]:
    jax.config.update("jax_enable_x64", True)
    for method, named, target in ELEMENT_WISE:
        name, use = written(method, *named.values()), _call(method, size=COUNT, **named)
        job = _job(name, COUNT, target, use, **_peers(method, named))
        job.targets |= {"randompack": OVER_RANDOMPACK[method]} if method in OVER_RANDOMPACK else {}
        yield dataclasses.replace(job, words=WORDS.get(method, 2))
    for method, target in ("random", 4.5), ("standard_normal", 9):
        use, peers = _call(method, COUNT, np.float32), pack.peer(method, size=COUNT, dtype="f4")
        yield _job(f"{method}() float32", COUNT, target, use, **peers)
    for method, arguments, target in VECTORS:
        rows, peers = (COUNT // 4,), {}
        if method == "dirichlet":
            peers = {"torch": _torch("Dirichlet", *arguments, shape=rows)}
            peers["JAX"] = _jax(method, np.array(*arguments), shape=rows)
        if method == "multivariate_normal":
            peers = pack.calls("mvn", size=rows[0], mu=arguments[0], Sigma=arguments[1])
        yield _job(f"{method}, 4 wide", COUNT, target, _call(method, *arguments, rows), **peers)


def array_parameters() -> Iterator[Job]:
    rng = np.random.default_rng(1)
    lam, n, p = rng.uniform(0, 20, COUNT), rng.integers(0, 100, COUNT), rng.random(COUNT)
    peers = {"torch": _torch("Poisson", lam, shape=()), "JAX": _jax("poisson", lam)}
    yield _job("poisson(rates from 0 to 20)", COUNT, 6, _call("poisson", lam), **peers)
    peers = {"torch": _torch("Binomial", n, p, shape=()), "JAX": _jax("binomial", n, p)}
    yield _job("binomial(n below 100, any p)", COUNT, 4, _call("binomial", n, p), **peers)
    yield _job("gamma(shapes from 0 to 20)", COUNT, 4, _call("gamma", lam))
    yield _job("integers(an array of bounds)", COUNT, 1.5, _call("integers", n + 1))
    missing = np.where(np.arange(COUNT) % 1000, lam, np.nan)
    yield _job("gamma(shapes with some NaN)", COUNT, 1, _call("gamma", missing))
    rows = rng.dirichlet(np.ones(5), COUNT // 8)
    yield _job("multinomial(100, 20 rows of 5)", 1, 1, _call("multinomial", 100, rows[:20]))
    yield _job("multinomial(1, rows of 5)", len(rows), 2, _call("multinomial", 1, rows))


def sampling() -> Iterator[Job]:
    for high, dtype in (
        (2, "bool"),
        (200, "uint8"),
        (1000, "int16"),
        (10**9, "int64"),
        (3 * 2**30, "uint32"),
        (10**18, "int64"),
    ):
        use = _call("integers", 0, high, COUNT, dtype)
        peers = pack.calls("int", 0, high - 1, size=COUNT, dtype=dtype) if dtype == "int64" else {}
        yield _job(f"integers(0, {high:g}) {dtype}", COUNT, 1.5, use, **peers)
    yield _job("bytes", COUNT, 1.5, _call("bytes", COUNT), **pack.calls("raw", COUNT))

    p = np.random.default_rng(1).dirichlet(np.ones(10**5))
    peers = {
        "torch": partial(torch.multinomial, torch.from_numpy(p), COUNT, replacement=True),
        "JAX": _jax("choice", len(p), p=jax.numpy.asarray(p)),
    }
    yield _job(
        "choice, weighted, from 10^5", COUNT, 4, _call("choice", len(p), COUNT, p=p), **peers
    )
    for count in (100, 50_000):
        use = _call("choice", len(p), count, False, p)
        yield _job(f"choice, weighted, {count} distinct from 10^5", count, 1.5, use)
    for power in (21, 24, 40):
        use = _call("choice", 2**power, COUNT, False)
        peers = pack.calls("sample", 2**power, COUNT) if power < 31 else {}
        yield _job(f"choice, distinct from 2^{power}", COUNT, 1.5, use, **peers)

    items = np.arange(COUNT)
    peers = {"torch": partial(torch.randperm, COUNT)} | pack.calls("perm", COUNT)
    job = _job("permutation", COUNT, 2, _call("permutation", COUNT), **peers)
    yield dataclasses.replace(job, targets=job.targets | {"randompack": 1})
    yield _job("shuffle", COUNT, 2, _call("shuffle", items))
    yield _job("shuffle, a list", COUNT, 1.5, _call("shuffle", items.tolist()))
    yield _job("shuffle, columns", COUNT, 1.5, _call("shuffle", items.reshape(1024, -1), 1))
    for length in (8, 1024):
        use = _call("permuted", items.reshape(-1, length), axis=1)
        yield _job(f"permuted, rows of {length}", COUNT, 1.5, use)


def small_calls() -> Iterator[Job]:
    sixteen = np.arange(16)
    weights = (sixteen + 1) / 136
    for size in (None, 16):
        suffix = f", size {size}" if size else ", scalar"
        for method, named, _ in ELEMENT_WISE:
            use = _call(method, *named.values(), size)
            peers = pack.peer(method, *named.values(), size=size)
            yield _job(written(method, *named.values()) + suffix, 1, 1, use, **peers)
        for method, arguments, _ in VECTORS:
            yield _job(method + suffix, 1, 1, _call(method, *arguments, size))
        yield _job(f"choice(items){suffix}", 1, 1, _call("choice", sixteen, size))
        yield _job(f"choice, weighted{suffix}", 1, 1, _call("choice", 16, size, p=weights))
        yield _job(f"choice, distinct{suffix}", 1, 1, _call("choice", 1000, size, False))
    for name, arguments in (
        ("poisson", (sixteen + 0.5,)),
        ("binomial", (sixteen, weights)),
        ("gamma", (weights + 1,)),
        ("normal", (weights, weights)),
        ("uniform", (weights, weights + 1)),
        ("integers", (sixteen + 1,)),
        ("permutation", (sixteen,)),
        ("permuted", (sixteen,)),
        ("shuffle", (sixteen.copy(),)),
    ):
        yield _job(f"{name}(an array), size 16", 1, 1, _call(name, *arguments))
    yield _job("permutation, size 16", 1, 1, _call("permutation", 16))
    yield _job("bytes, size 16", 1, 1, _call("bytes", 16))


def _epidemics(rng: np.random.Generator) -> None:
    """A chain-binomial SIR model, for 100 days."""
    susceptible, infected = np.full(POPULATIONS, 990), np.full(POPULATIONS, 10)
    for _ in range(100):
        caught = rng.binomial(susceptible, -np.expm1(infected * (-0.3 / 1000)))
        infected += caught - rng.binomial(infected, 0.1)
        susceptible -= caught


def _predators_and_prey(rng: np.random.Generator) -> None:
    """100 leaps of the Lotka-Volterra reactions."""
    prey, predators = np.full(POPULATIONS, 100), np.full(POPULATIONS, 100)
    for _ in range(100):
        born, eaten = rng.poisson(0.05 * prey), rng.poisson(0.00025 * prey * predators)
        died = rng.poisson(0.03 * predators)
        prey = np.maximum(prey + born - eaten, 0)
        predators = np.maximum(predators + eaten - died, 0)


def _gibbs(rng: np.random.Generator) -> None:
    """100 sweeps over Poisson rates with a shared gamma prior. Half of all events are missed."""
    seen, rate = np.arange(POPULATIONS) % 12, 1.0
    events = seen
    for _ in range(100):
        means = rng.gamma(2.0 + events, 1 / (rate + 1))
        events = seen + rng.poisson(0.5 * means)
        rate = rng.gamma(1 + 2.0 * POPULATIONS, 1 / (1 + means.sum()))


def _wright_fisher(rng: np.random.Generator) -> None:
    """Five alleles drift for 200 generations in 20 populations of 1,000, with rare mutations."""
    shares = np.full((20, 5), 0.2)
    for _ in range(200):
        shares = rng.multinomial(1000, 0.995 * shares + 0.001) / 1000


def programs() -> Iterator[Job]:
    for name, program, target in (
        ("SIR model", _epidemics, 3),
        ("tau-leaping", _predators_and_prey, 3),
        ("Gibbs sampler", _gibbs, 2.5),
        ("Wright-Fisher model", _wright_fisher, 1.5),
    ):
        yield _job(name, 1, target, lambda rng, program=program: partial(program, rng))


def keyed() -> Iterator[Job]:
    peers = {
        "torch": partial(torch.nn.init.trunc_normal_, torch.zeros(COUNT)),
        "JAX": _jax("truncated_normal", -2.0, 2.0, dtype="float32"),
    }
    ours = partial(truncated_normal, KEY, COUNT, low=-2, high=2)
    yield Job("truncated_normal float32", COUNT, ours, peers, {"torch": 4}, words=2)


def under_numpy() -> Iterator[Job]:
    ours = on_each_isa(lambda: partial(np.random.Generator(opake.Philox4x32(0)).random, COUNT))
    peers = {"NumPy Philox": partial(np.random.Generator(np.random.Philox(0)).random, COUNT)}
    yield Job("NumPy's Generator(Philox4x32).random", COUNT, ours, peers, {"NumPy Philox": 1.5})


def jobs() -> Iterator[Job]:
    for group in (bulk, array_parameters, sampling, small_calls, programs, keyed, under_numpy):
        yield from group()
