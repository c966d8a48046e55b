"""What the patch puts into `numpy.random`.

A library that is imported under the patch keeps these for good, so each one acts as NumPy's own
whenever the patch is off. Only a subclass of the stand-in `RandomState` stays opake's.
"""

import abc
import copy
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import mtrand

from opake import generator
from opake._core.checks import wrong_type
from opake._legacy._random_state import RandomState

NumpyRandomState: Any = mtrand.RandomState
#: NumPy's own global state.
NUMPYS: Any = mtrand._rand


class _GlobalState(RandomState):
    """While the patch is on, it shares a bit generator with NumPy's global state.

    So a function that was imported before the patch still follows `np.random.seed`.
    """

    __slots__ = ("_stands_for",)

    @property
    def is_on(self) -> bool:
        return not hasattr(self, "_stands_for")

    def switch_on(self, bit_generator: Any) -> None:
        NumpyRandomState.__init__(NUMPYS, bit_generator)
        NumpyRandomState.__init__(self, bit_generator)
        if not self.is_on:
            del self._stands_for

    def switch_off(self) -> None:
        self._stands_for = NUMPYS
        NumpyRandomState.__init__(self, NUMPYS._bit_generator)

    def seed(self, seed: Any = None) -> None:
        super().seed(seed)
        self._drop_numpys_spare_normal()

    def set_state(self, state: Any) -> None:
        super().set_state(state)
        self._drop_numpys_spare_normal()

    @property
    def _bit_generator(self) -> Any:  # type: ignore[override]
        """NumPy's own `seed` function reads this, and then sets its state."""
        self._drop_numpys_spare_normal()
        return NUMPYS._bit_generator

    def _drop_numpys_spare_normal(self) -> None:
        if self.is_on:
            NumpyRandomState.__init__(NUMPYS, NUMPYS._bit_generator)

    def __reduce__(self) -> Any:
        if not self.is_on:
            return NUMPYS.__reduce__()
        return *RandomState(self._bit_generator).__reduce__()[:2], (self.get_state(False), None)

    def __copy__(self) -> Any:
        return copy.deepcopy(self)


GLOBAL = _GlobalState(NUMPYS._bit_generator)
GLOBAL.switch_off()


class _Function(functools.partial[Any]):
    """It equals the function that it replaces, which is how Numba knows what to compile."""

    __wrapped__: Any

    def __eq__(self, other: object) -> bool:
        return other is self or bool(other == self.__wrapped__)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "__self__":
            return GLOBAL
        raise AttributeError(name)

    def __reduce__(self) -> Any:
        """As in NumPy, a method's pickle holds a copy of the global state."""
        name = self.__wrapped__.__name__
        if getattr(self.__wrapped__, "__self__", None) is NUMPYS:
            return getattr, (GLOBAL, name)
        return pkgutil.resolve_name, (f"numpy.random:{name}",)


def _replacing(name: str, function: Callable[..., Any]) -> _Function:
    return functools.update_wrapper(_Function(function), getattr(np.random, name))  # type: ignore[return-value]


def _while_on(name: str, function: Callable[..., Any]) -> _Function:
    own = getattr(np.random, name)
    return _replacing(name, lambda *a, **k: (function if GLOBAL.is_on else own)(*a, **k))


def _seed(seed: Any = None) -> None:
    source = GLOBAL._bit_generator
    if isinstance(source, generator.Philox4x32 | np.random.MT19937):
        GLOBAL.seed(seed)
    else:
        source.state = type(source)(seed).state


def _set_bit_generator(bitgen: Any) -> None:
    if not hasattr(bitgen, "capsule"):
        raise wrong_type("bitgen", "a BitGenerator", bitgen)
    GLOBAL.switch_on(bitgen)


class _StandsForNumpys(abc.ABCMeta):
    """A user's subclass has this metaclass too, and must behave as any other class."""

    def __call__(cls, *arguments: Any, **named: Any) -> Any:
        if cls is not _RandomState:
            return super().__call__(*arguments, **named)
        return (RandomState if GLOBAL.is_on else NumpyRandomState)(*arguments, **named)

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(NumpyRandomState if cls is _RandomState else cls, subclass)


class _RandomState(RandomState, metaclass=_StandsForNumpys):
    __slots__ = ()
    __doc__, __module__, __qualname__ = RandomState.__doc__, "numpy.random", "RandomState"


_RandomState.__name__ = "RandomState"

#: For each name in `numpy.random`. `sample`, `ranf` and `get_bit_generator` find the global state.
STAND_INS = {
    name: _replacing(name, getattr(GLOBAL, name))
    for name, member in vars(np.random).items()
    if getattr(member, "__self__", None) is NUMPYS
} | {
    "seed": _while_on("seed", _seed),
    "set_bit_generator": _while_on("set_bit_generator", _set_bit_generator),
    "default_rng": _while_on("default_rng", generator.default_rng),
    "RandomState": _RandomState,
}
