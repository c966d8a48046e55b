"""torch's random functions, written over opake's draws (docs/spec/keyed.md).

Each takes a `Source`, and then the arguments of torch's function of that name.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

StandIn = Callable[..., Any]


class Source(Protocol):
    """Chooses the key and the offsets for each draw."""

    def draw(self, name: str, like: Tensor, dtype: torch.dtype, **parameters: Any) -> Tensor:
        """The draw of that name, with the shape and device of `like`."""

    def permutation(self, like: Tensor) -> Tensor: ...


def _filled(source: Source, name: str, x: Tensor, **parameters: Any) -> Tensor:
    if x.is_complex():
        _filled(source, name, torch.view_as_real(x), **parameters)
        return x
    return x.copy_(source.draw(name, x, x.dtype, **parameters))


def _uniform_(source: Source, x: Tensor, low: float = 0.0, to: float = 1.0) -> Tensor:
    return _filled(source, "uniform", x, low=low, high=to)


def _normal_(source: Source, x: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    return _filled(source, "normal", x, mean=mean, std=std * 0.5**0.5 if x.is_complex() else std)


def _exponential_(source: Source, x: Tensor, lambd: float = 1.0) -> Tensor:
    return _filled(source, "exponential", x, scale=1 / lambd)


def _cauchy_(source: Source, x: Tensor, median: float = 0.0, sigma: float = 1.0) -> Tensor:
    return _filled(source, "cauchy", x, loc=median, scale=sigma)


def _log_normal_(source: Source, x: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
    return _filled(source, "lognormal", x, mean=mean, sigma=std)


def _geometric_(source: Source, x: Tensor, p: float) -> Tensor:
    return x.copy_(source.draw("geometric", x, torch.int64, p=p))


def _bernoulli_(source: Source, x: Tensor, p: Any = 0.5) -> Tensor:
    chance = p.detach() if isinstance(p, Tensor) else p
    return x.copy_(source.draw("bernoulli", x, torch.bool, p=chance))


def _random_(source: Source, x: Tensor, *bounds: int | None, to: int | None = None) -> Tensor:
    given = bounds if to is None else (*bounds, to)
    low, high = given if len(given) == 2 else (0, given[0] if given else None)
    if high is None and x.is_floating_point():
        high = round(2 / torch.finfo(x.dtype).eps) + 1
    elif high is None:
        high = 2 if x.dtype == torch.bool else torch.iinfo(x.dtype).max + 1
    return x.copy_(source.draw("integers", x, torch.int64, low=low, high=high))


def _bernoulli(source: Source, input: Tensor, p: Any = None) -> Tensor:
    return _bernoulli_(source, torch.empty_like(input), input if p is None else p)


def _normal(source: Source, mean: Any, std: Any = 1.0, size: Any = None, **options: Any) -> Tensor:
    if size is not None:
        return _normal_(source, torch.empty(size, **options), mean, std)
    mean, std = [each.detach() if isinstance(each, Tensor) else each for each in (mean, std)]
    result: Tensor = mean + std * _normal_(source, torch.empty_like(mean + std))
    return result


def _rand(source: Source, *size: Any, **options: Any) -> Tensor:
    return _uniform_(source, torch.empty(*size, **options))


def _randn(source: Source, *size: Any, **options: Any) -> Tensor:
    return _normal_(source, torch.empty(*size, **options))


def _rand_like(source: Source, input: Tensor, **options: Any) -> Tensor:
    return _uniform_(source, torch.empty_like(input, **options))


def _randn_like(source: Source, input: Tensor, **options: Any) -> Tensor:
    return _normal_(source, torch.empty_like(input, **options))


def _randint(source: Source, *given: Any, dtype: Any = None, **options: Any) -> Tensor:
    *bounds, size = (*given, *[options.pop(n) for n in ("low", "high", "size") if n in options])
    return _random_(source, torch.empty(size, dtype=dtype or torch.int64, **options), *bounds)


def _randint_like(source: Source, input: Tensor, *given: Any, **options: Any) -> Tensor:
    bounds = (*given, *[options.pop(name) for name in ("low", "high") if name in options])
    return _random_(source, torch.empty_like(input, **options), *bounds)


def _randperm(source: Source, n: int, dtype: Any = None, **options: Any) -> Tensor:
    result = torch.empty(n, dtype=dtype or torch.int64, **options)
    return result.copy_(source.permutation(result))


def _poisson(source: Source, input: Tensor) -> Tensor:
    return source.draw("poisson", input, torch.int64, lam=input.detach()).to(input.dtype)


def _binomial(source: Source, count: Tensor, prob: Tensor) -> Tensor:
    count, prob = torch.broadcast_tensors(count.detach(), prob.detach())  # type: ignore[no-untyped-call]
    return source.draw("binomial", count, torch.int64, n=count.long(), p=prob).to(count.dtype)


def _gammas(source: Source, alpha: Tensor) -> Tensor:
    """float32 would round many of a small concentration's values to zero."""
    values = source.draw("gamma", alpha, torch.float64, a=alpha.detach())
    return values.clamp(min=torch.finfo(torch.float64).tiny)


def _standard_gamma(source: Source, input: Tensor) -> Tensor:
    values = _gammas(source, input).to(input.dtype).clamp(min=torch.finfo(input.dtype).tiny)
    if not input.requires_grad:
        return values
    # The added term is zero, and carries the gradient that `rsample` promises.
    return values + (input - input.detach()) * torch._standard_gamma_grad(input.detach(), values)


def _sample_dirichlet(source: Source, input: Tensor) -> Tensor:
    gammas, limits = _gammas(source, input), torch.finfo(input.dtype)
    shares = (gammas / gammas.sum(-1, keepdim=True)).to(input.dtype)
    return shares.clamp(limits.tiny, 1 - limits.eps / 2)


def _multinomial(
    source: Source, input: Tensor, num_samples: int, replacement: bool = False
) -> Tensor:
    weights = input.detach().double().reshape(_before_flattening(input))
    totals = weights.sum(-1, keepdim=True)
    is_valid = ((weights >= 0) & (totals > 0) & totals.isfinite()).all()
    torch._assert_async(is_valid, "multinomial needs finite weights, not negative and not all 0")
    if replacement:
        like, sums = totals.expand(*weights.shape[:-1], num_samples), weights.cumsum(-1)
        targets = source.draw("uniform", like, torch.float64) * sums[..., -1:]
        picks = torch.searchsorted(sums, targets, right=True)
    else:
        waits = source.draw("exponential", weights, torch.float64)
        picks = torch.where(weights > 0, weights / waits, -1).topk(num_samples).indices
    return picks.reshape(*input.shape[:-1], num_samples)


def _before_flattening(weights: Tensor) -> Sequence[int]:
    """`Categorical` flattens its leading axes, which hides the batch."""
    base = weights._base
    if base is None or weights.ndim != 2 or base.ndim < 3 or base.numel() != weights.numel():
        return weights.shape
    is_same = base.shape[-1] == weights.shape[-1] and base.is_contiguous()
    return base.shape if is_same and weights.is_contiguous() else weights.shape


STAND_INS: dict[str, StandIn] = {
    "_sample_dirichlet": _sample_dirichlet,
    "_standard_gamma": _standard_gamma,
    "bernoulli": _bernoulli,
    "bernoulli_": _bernoulli_,
    "binomial": _binomial,
    "cauchy_": _cauchy_,
    "exponential_": _exponential_,
    "geometric_": _geometric_,
    "log_normal_": _log_normal_,
    "multinomial": _multinomial,
    "normal": _normal,
    "normal_": _normal_,
    "poisson": _poisson,
    "rand": _rand,
    "rand_like": _rand_like,
    "randint": _randint,
    "randint_like": _randint_like,
    "randn": _randn,
    "randn_like": _randn_like,
    "random_": _random_,
    "randperm": _randperm,
    "uniform_": _uniform_,
}


def run(stand_in: StandIn, source: Source, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call it, and apply the options that many of torch's functions share."""
    options = dict(kwargs)
    options.pop("generator", None)
    args = [*args, options.pop("from")] if "from" in options else args
    out, requires_grad = options.pop("out", None), options.pop("requires_grad", False)
    if out is not None and stand_in in (_rand, _randn):
        options["dtype"] = out.dtype
    result = stand_in(source, *args, **options)
    if out is not None:
        return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
    return result.requires_grad_() if requires_grad else result
