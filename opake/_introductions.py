"""Tells torch and Numba of opake's types. To import either here would cost other users seconds."""

from importlib import import_module
from typing import Any

from opake._core.after_import import after_import
from opake._core.keys import RngKey, SecretKey
from opake.generator import Generator


def tell_other_libraries() -> None:
    after_import("torch.serialization", lambda it: it.add_safe_globals([RngKey, SecretKey]))
    after_import("numba.core.typing.typeof", _tell_numba)


def _tell_numba(typeof: Any) -> None:
    def numba_type(value: object, _: object) -> Any:
        return import_module("opake.numba._types").type_of(value)

    typeof.typeof_impl.register(Generator | RngKey, numba_type)
