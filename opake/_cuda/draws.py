"""Every draw on the device: from one block and its elements' parameters to the bits to store."""

from collections.abc import Callable

from opake._cuda import floats, integers
from opake._cuda.philox import Block, pairs
from opake._cuda.values import Value, choose
from opake._cuda.variants import Variant
from opake._request import Draw

Values = list[Value]


def elements(variant: Variant, block: Block, firsts: Values, seconds: Values) -> Values:
    """The parameters are bits of the working size, or of the stored size for an addend."""
    values = _DRAWS[variant.draw](variant, block, firsts, seconds)
    return [floats.narrowed(value, variant.element) for value in values]


def _words(variant: Variant, block: Block) -> Values:
    return block.words()[1:] + block.later(1).words()[:1] if variant.shifted else block.words()


def _bits(variant: Variant, block: Block, _: Values, __: Values) -> Values:
    words = _words(variant, block)
    return pairs(words) if variant.element.size == 8 else words


def _uniform(variant: Variant, block: Block, lows: Values, spans: Values) -> Values:
    element = variant.element
    units = floats.uniforms(_words(variant, block), element)
    if variant.form == "standard":
        return units
    products = [span.as_float() * unit for span, unit in zip(spans, units, strict=True)]
    rounded = [floats.widened(floats.narrowed(product, element), element) for product in products]
    return [low.as_float() + product for low, product in zip(lows, rounded, strict=True)]


def _normal(variant: Variant, block: Block, means: Values, stds: Values) -> Values:
    element = variant.element
    values = floats.normals(block.words(), element)
    if variant.form == "standard":
        return values
    added = variant.form == "added"
    means = [floats.widened(mean, element) if added else mean.as_float() for mean in means]
    sums = [m + std.as_float() * z for m, std, z in zip(means, stds, values, strict=True)]
    if added and element.name == "bfloat16":
        # A GPU's NaN is all ones after the sign, and rounding that would carry into the sign.
        return [choose(x.as_bits().equals(0x7FFFFFFF), x.like(float("nan")), x) for x in sums]
    return sums


def _exponential(variant: Variant, block: Block, _: Values, scales: Values) -> Values:
    values = floats.exponentials(block.words(), variant.element)
    if variant.form == "standard":
        return values
    return [value * scale.as_float() for value, scale in zip(values, scales, strict=True)]


def _bernoulli(variant: Variant, block: Block, largest: Values, successes: Values) -> Values:
    coins = zip(block.words(), largest, successes, strict=True)
    return [choose(word <= most.resized(32), success, 0) for word, most, success in coins]


def _integers(variant: Variant, block: Block, lows: Values, ranges: Values) -> Values:
    if variant.draw == "integers":
        values = integers.short(block, [each.resized(32) for each in ranges])
    else:  # only a strided kernel can have more than one range
        values = (integers.mixed if variant.rank else integers.long)(block, ranges)
    return [low + value.resized(low.width) for low, value in zip(lows, values, strict=True)]


_DRAWS: dict[Draw, Callable[[Variant, Block, Values, Values], Values]] = {
    "bits": _bits,
    "uniform": _uniform,
    "normal": _normal,
    "exponential": _exponential,
    "bernoulli": _bernoulli,
    "integers": _integers,
    "wide_integers": _integers,
}
