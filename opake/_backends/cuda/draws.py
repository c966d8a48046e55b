"""The hand-tuned transforms: from one block and its elements' parameters to the bits to store."""

from collections.abc import Callable

from opake._backends.cuda import private_noise
from opake._backends.cuda.storage import keeping_nan, narrowed, widened
from opake._backends.cuda.variants import Variant
from opake._backends.llvm import floats, integers
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block, pairs

Registers = list[Register]


def elements(variant: Variant, block: Block, firsts: Registers, *others: Registers) -> Registers:
    """The parameters are bits of the working size, or of the stored size for an addend."""
    if variant.form == "added":
        firsts = [widened(each, variant.element) for each in firsts]
    values = _DRAWS[variant.draw](variant, block, firsts, *others)
    if variant.form == "added" and variant.dtype == "bfloat16":
        values = list(map(keeping_nan, values))
    return [narrowed(value, variant.element) for value in values]


def _words(variant: Variant, block: Block) -> Registers:
    return block.words()[1:] + block.later(1).words()[:1] if variant.shifted else block.words()


def _bits(variant: Variant, block: Block, _: Registers, __: Registers) -> Registers:
    words = _words(variant, block)
    return pairs(words) if variant.element.size == 8 else words


def _uniform(variant: Variant, block: Block, lows: Registers, spans: Registers) -> Registers:
    element = variant.element
    units = floats.uniforms(_words(variant, block), element)
    if variant.form == "standard":
        return units
    products = [span.as_float() * unit for span, unit in zip(spans, units, strict=True)]
    rounded = [widened(narrowed(product, element), element) for product in products]
    return [low.as_float() + product for low, product in zip(lows, rounded, strict=True)]


def _normal(variant: Variant, block: Block, means: Registers, stds: Registers) -> Registers:
    element = variant.element
    values = floats.normals(block.words(), element)
    if variant.form == "standard":
        return values
    terms = zip(means, stds, values, strict=True)
    return [mean.as_float() + std.as_float() * z for mean, std, z in terms]


def _exponential(variant: Variant, block: Block, _: Registers, scales: Registers) -> Registers:
    values = floats.exponentials(block.words(), variant.element)
    if variant.form == "standard":
        return values
    return [value * scale.as_float() for value, scale in zip(values, scales, strict=True)]


def _bernoulli(
    variant: Variant, block: Block, largest: Registers, successes: Registers
) -> Registers:
    coins = zip(block.words(), largest, successes, strict=True)
    return [choose(word <= most.resized(32), success, 0) for word, most, success in coins]


def _rare_bernoulli(
    variant: Variant, block: Block, firsts: Registers, seconds: Registers
) -> Registers:
    def coin(lane: int) -> Register:
        return integers.any_coin(block, lambda b: b.words()[lane], firsts[lane], seconds[lane])

    return list(map(coin, range(4)))


def _integers(variant: Variant, block: Block, lows: Registers, ranges: Registers) -> Registers:
    if variant.is_sequential:
        values = integers.sequential(block, ranges)
    elif variant.draw == "integers":
        values = integers.short(block, [each.resized(32) for each in ranges])
    else:  # only a strided kernel can have more than one range
        values = (integers.mixed if variant.rank else integers.long)(block, ranges)
    return [low + value.resized(low.width) for low, value in zip(lows, values, strict=True)]


def _dropout(
    variant: Variant, block: Block, values: Registers, scales: Registers, largest: Registers
) -> Registers:
    factors = _bernoulli(variant, block, largest, scales)
    return [x * factor.as_float() for x, factor in zip(values, factors, strict=True)]


def _rounding(variant: Variant, block: Block, values: Registers, dropped: Registers) -> Registers:
    return list(map(floats.stochastically_rounded, block.words(), values, dropped))


_DRAWS: dict[str, Callable[..., Registers]] = {
    "grid": private_noise.grid,
    "deep": private_noise.deep,
    "tally": private_noise.tally,
    "dropout": _dropout,
    "rounding": _rounding,
    "bits": _bits,
    "uniform": _uniform,
    "normal": _normal,
    "exponential": _exponential,
    "bernoulli": _bernoulli,
    "rare_bernoulli": _rare_bernoulli,
    "integers": _integers,
    "wide_integers": _integers,
}
