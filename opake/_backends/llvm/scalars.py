"""One element of any element-wise draw, for `opake.numba` and `opake.cuda`."""

import math

from opake._backends.llvm import floats, formulas, integers
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block, half
from opake._core.control import Body
from opake._core.distribution import RULE_FLAGS, Transformed
from opake._core.dtypes import ElementType
from opake._core.scalar_functions import ScalarFunction


def philox_origin(seed: Register, offset: Register) -> Block:
    return Block("philox", [seed], offset, seed.like(0))


class Call:
    """The arguments are 64 bits each, and None for a parameter that was left out."""

    def __init__(
        self,
        function: ScalarFunction,
        seed: Register,
        offset: Register,
        index: Register,
        *given: Register | None,
    ) -> None:
        self._origin, self._index = philox_origin(seed, offset), index
        self._element, self._signed = function.element, function.distribution.signed
        self._record = function.distribution.record(function.element)
        #: Defaults need no check, and a GPU's compiler could not see that.
        self.has_defaults = all(each is None for each in given)
        operands, nearest_reals = [], []
        for parameter, value in zip(function.parameters, given, strict=True):
            if value is None:
                model = index.as_float() if parameter.kind == "real" else index
                value = model.like(parameter.default or 0)
            operands.append(value.as_bits())
            if parameter.kind == "bound":
                nearest_reals.append(value.converted().as_bits())
        self._operands = dict(zip(self._record.operands, operands + nearest_reals, strict=True))

    def broken_rules(self) -> Register:
        """Has bit n set if rule n is broken."""
        (flags,) = formulas.of_operands([self._record.flags], self._operands, self._origin)
        return flags & RULE_FLAGS

    def marker(self) -> Register:
        """What a bad parameter gives where nothing can be raised."""
        if self._element.kind == "f":
            return self._index.resized(8 * self._element.size).as_float().like(math.nan)
        return self._index.resized(1 if self._element.kind == "b" else 64).like(2**63)

    def value(self) -> Register:
        result, element = self._record.result, self._element
        if isinstance(result, Transformed):
            return self._transformed(result)
        assert isinstance(result, Body)
        value = formulas.element(result, self._operands, self._origin, self._index)
        if value.is_float:
            return value if element.size == 8 else value.to_float32()
        return value if self._signed else choose(value < 2**63, value, 2**63 - 1)

    def _transformed(self, result: Transformed) -> Register:
        family, origin, index = result.transform.family, self._origin, self._index
        element = self._element
        if family == "bits":
            return origin.word(index) if element.size == 4 else origin.pair(index, index.like(0))
        if result.transform.standard_parameters and self.has_defaults:
            return _standard(family, element, origin, index)
        first, second = formulas.of_operands(result.parameters, self._operands, origin)
        if family == "integers":
            return first + integers.single(origin, index, second)
        if family == "bernoulli":
            return integers.any_coin(origin, lambda block: block.word(index), first, second) > 0
        shift, scale = (each.resized(8 * element.size).as_float() for each in (first, second))
        return shift + scale * _standard(family, element, origin, index)


def _standard(family: str, element: ElementType, origin: Block, index: Register) -> Register:
    if element.size == 8:
        words = origin.later(index >> 1).words()
        if family == "normal":
            return half(floats.normals(words, element), index & 1)[0]
    else:
        words = half(origin.later(index >> 2).words(), index & 2)
        if family == "normal":
            return half(floats.normal_pair32(*words), index & 1)[0]
    transform = floats.uniforms if family == "uniform" else floats.exponentials
    return transform(half(words, index & 1), element)[0]
