"""Turns the patch on and off."""

import threading
from typing import Any, Self

import numpy as np
from numpy.random import mtrand

from opake._legacy import _state
from opake._legacy._stand_ins import GLOBAL, NUMPYS, STAND_INS, NumpyRandomState
from opake.generator import Philox4x32


def _mark_as_patched(source: Any, spare: dict[str, Any]) -> None:
    """Put the spare normal back, and leave two marks that change no value.

    NumPy's state may be the same at the next patch because nobody touched it, or because it was set
    again. Seeding removes the seed sequence, and setting a state gives an unused normal its sign.
    """
    if source.seed_seq is None:
        source.__setstate__((source.state, np.random.SeedSequence(0)))
    NUMPYS.set_state(source.state | (spare if spare["has_gauss"] else {"gauss": -0.0}))


def _was_set(source: Any, state: dict[str, Any]) -> bool:
    return source.seed_seq is None or (not state["has_gauss"] and not np.signbit(state["gauss"]))


class _Switch:
    """The patch is on while any caller wants it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders: set[Patch] = set()
        self._stream: Philox4x32 | None = None
        self._origin: object = None

    def turn_on(self) -> None:
        self._numpys_source, state = NUMPYS._bit_generator, NUMPYS.get_state(legacy=False)
        self._spare = {name: state[name] for name in ("has_gauss", "gauss")}
        self._replaced = {name: getattr(np.random, name) for name in STAND_INS}
        is_named = state["bit_generator"] != "MT19937"
        GLOBAL.switch_on(self._numpys_source if is_named else self._stream_after(state))
        # PyMC finds a bit generator's class by its name in this module.
        vars(np.random).update(STAND_INS, Philox4x32=Philox4x32)
        mtrand._rand = GLOBAL

    def turn_off(self) -> None:
        vars(np.random).update(self._replaced)
        vars(np.random).pop("Philox4x32", None)
        mtrand._rand = NUMPYS
        NumpyRandomState.__init__(NUMPYS, self._numpys_source)
        _mark_as_patched(self._numpys_source, self._spare)
        GLOBAL.switch_off()

    def _stream_after(self, state: dict[str, Any]) -> Philox4x32:
        """An earlier seed still fixes the values, and a second patch repeats none."""
        origin = _state.as_philox(state)
        if self._stream is None or _was_set(self._numpys_source, state) or origin != self._origin:
            self._stream, self._origin = Philox4x32(key=origin["state"]["key"]), origin
            self._stream.state = origin
        return self._stream


_SWITCH = _Switch()


class Patch:
    """One caller's hold on the patch."""

    def undo(self) -> None:
        with _SWITCH.lock:
            if _SWITCH.holders == {self}:
                _SWITCH.turn_off()
            _SWITCH.holders.discard(self)

    def __enter__(self) -> Self:
        with _SWITCH.lock:
            if not _SWITCH.holders:
                _SWITCH.turn_on()
            _SWITCH.holders.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def patch_numpy() -> Patch:
    """Give opake's draws to all code that uses `numpy.random`, in every thread, from now on.

    **A seed then gives other numbers than NumPy's.** This covers the module's functions, the
    global state that libraries fall back on, new ``RandomState`` objects and ``default_rng``. A
    caller who names one of NumPy's bit generators keeps it. Patch before you import other
    libraries, since what they have already taken from the module does not get faster.

    Returns
    -------
    patch : context manager
        Leaving it, or calling its ``undo()``, puts back NumPy's names and its global state as they
        were, once every other patch has been undone too.

    Examples
    --------
    >>> import numpy as np, opake
    >>> with patch_numpy():
    ...     np.random.seed(42)
    ...     np.random.randn() == opake.default_rng(42).normal()
    True
    """
    return Patch().__enter__()
