"""Puts a draw's docstring together from its definition and what all draws share."""

import inspect

from opake._core.distribution import Distribution

_TEMPLATE = """{summary}

Parameters
----------
key : RngKey or SecretKey
    The same key always gives the same values.
shape : int or tuple of ints, optional
    The logical array's shape. It defaults to `out`'s, or else to that of the distribution's
    parameters, which may be arrays that broadcast against the result.
{parameters}dtype : NumPy dtype, its name, or torch dtype, optional
    One of {types}.
    It defaults to `out`'s, or else to the first.
offset : int or array of ints, default 0
    Picks one of the key's 2**64 independent streams. An array's shape goes in front of the
    result's, and row ``r`` equals the call with ``offset[r]``. To pair offsets with the rows of a
    parameter, give one row's `shape`.
region : slice or tuple of slices, optional
    Draw only this part of the logical array, at the cost of that part alone. Array parameters
    broadcast against the part, not against the whole.
out : NumPy array, torch tensor or CUDA array, optional
    Filled in place and returned. It may have any strides.
device : {{"cpu", "cuda", "cuda:N"}}, optional
    Where to put a new result. It defaults to `out`'s, or else to the CPU.

Returns
-------
array
    `out`, a new NumPy array, or a new CUDA array. With no `shape`, a lone value is a NumPy scalar.

{examples}
"""


def docstring(distribution: Distribution, template: str = _TEMPLATE) -> str | None:
    """A draw's whole docstring, or None if the formula has none, as under ``python -OO``."""
    own = inspect.getdoc(distribution.formula)
    if not own:
        return None
    summary, *examples = own.partition("Examples\n--------")
    parameters = [
        f"{each.name} : {each.described_type}"
        f"{'' if each.default is None else f', default {each.default}'}\n    {each.meaning}\n"
        for each in distribution.parameters
    ]
    return template.format(
        name=distribution.name,
        summary=summary.strip(),
        parameters="".join(parameters),
        types=", ".join(distribution.types),
        examples="".join(examples),
        arguments=distribution.example_arguments,
    )
