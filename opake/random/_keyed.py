"""Makes a distribution's public function from its definition."""

import inspect
from collections.abc import Callable
from typing import Any

from opake._arrays.ndarrays import lone_value
from opake._backends import cuda
from opake._core.checks import ShapeLike
from opake._core.distribution import Distribution
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake._core.views import View
from opake._planning.destination import Destination
from opake._planning.plan import plan, run
from opake._planning.reader import with_reader
from opake._planning.selection import Region
from opake.random._docstrings import docstring


def _parameter_values(distribution: Distribution, given: dict[str, Any]) -> list[Any]:
    """A call's parameters in order. This raises what Python would for a wrong or missing name."""
    values = [given.get(each.name, each.default) for each in distribution.parameters]
    known = 0
    for parameter in distribution.parameters:
        known += parameter.name in given
        if parameter.default is None and parameter.name not in given:
            problem = f"missing 1 required keyword-only argument: {parameter.name!r}"
            raise TypeError(f"{distribution.name}() {problem}")
    if known < len(given):
        unknown = min(given.keys() - {parameter.name for parameter in distribution.parameters})
        raise TypeError(f"{distribution.name}() got an unexpected keyword argument {unknown!r}")
    return values


def name_after(distribution: Distribution, draw: Callable[..., Any]) -> None:
    """Give `draw` its name, and a signature that spells out its ``**parameters``."""
    signature = inspect.signature(draw)
    shared = list(signature.parameters.values())
    own = [
        shared[2].replace(name=name, default=signature.empty if default is None else default)
        for name, _, default, _ in distribution.parameters
    ]
    vars(draw)["__signature__"] = signature.replace(parameters=[*shared[:2], *own, *shared[2:-1]])
    draw.__annotations__ |= {parameter.name: Any for parameter in own}
    del draw.__annotations__["parameters"]
    draw.__name__ = draw.__qualname__ = distribution.name


def _name_for_repeats(
    distribution: Distribution, key: Key, offset: Any, parameters: dict[str, Any], out: View
) -> object:
    """Equal for calls that differ only in key, offset and address. None for a call with arrays."""
    if type(offset) is not int or not 0 <= offset < 2**64 or 0 in out.shape:
        return None
    if parameters and not {float, int}.issuperset(map(type, parameters.values())):
        return None
    # The text tells -0.0 from 0.0, and 1.0 from 1.
    numbers = repr(parameters) if parameters else ""
    return distribution, type(key), numbers, out.type, out.shape, out.strides, out.pointer % 64


def keyed(distribution: Distribution) -> Callable[..., Any]:
    def draw(
        key: Key,
        shape: ShapeLike | None = None,
        *,
        dtype: Any = None,
        offset: Any = 0,
        region: Region | None = None,
        out: Any = None,
        device: Any = None,
        **parameters: Any,
    ) -> Any:
        place = Destination(out, device)
        view, name = place.out, None
        if view and view.device is not None and shape is dtype is region is None:
            name = _name_for_repeats(distribution, key, offset, parameters, view)
            if name and cuda.backend(view.device).repeat(name, source_of(key), offset, view):
                return out
        values = _parameter_values(distribution, parameters)
        if place.gpu is not None:
            values = [*map(place.resident, values, [p.name for p in distribution.parameters])]
            offset = place.resident(offset, "offset")
        planned = plan(distribution, values, key, shape, dtype, offset, region, view)
        result = run(planned, view, device)
        if name and view:
            cuda.backend(view.device).prepare(name, planned.request, view)
        return lone_value(result) if shape is None and out is None else result

    name_after(distribution, draw)
    draw.__doc__ = docstring(distribution)
    return with_reader(distribution, eager(draw))
