"""A generator whose methods draw on one device, unless a call names another."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from opake import _arrays
from opake._core.checks import wrong_type
from opake.generator._generator import Generator
from opake.generator._philox import Philox4x32


class DeviceGenerator(Generator):
    """What ``default_rng(seed, device=...)`` gives. Its pickles name this class."""

    __slots__ = ("device",)

    def __init__(self, bit_generator: Any, device: Any) -> None:
        if not isinstance(bit_generator, Philox4x32):
            raise wrong_type("seed's bit generator", "a Philox4x32, with a device", bit_generator)
        _arrays.device_index(device)
        super().__init__(bit_generator)
        self.device = device

    def __reduce__(self) -> Any:
        _, index = _arrays.device_index(self.device)
        if _arrays.is_cupy_device(self.device):  # which cannot be pickled
            return _on_cupy, (self.bit_generator, index)
        return DeviceGenerator, (self.bit_generator, self.device)

    def spawn(self, n_children: int) -> list[Self | Any]:
        return [DeviceGenerator(each, self.device) for each in self.bit_generator.spawn(n_children)]


def _on_cupy(bit_generator: np.random.BitGenerator, index: int) -> DeviceGenerator:
    return DeviceGenerator(bit_generator, importlib.import_module("cupy").cuda.Device(index))


def _with_own_device(method: Callable[..., Any], parameters: list[str]) -> Callable[..., Any]:
    @functools.wraps(method)
    def draw(self: DeviceGenerator, *arguments: Any, **named: Any) -> Any:
        given = dict(zip(parameters[1:], arguments, strict=False)) | named
        if given.get("device") is None and given.get("out") is None:
            named["device"] = self.device
        return method(self, *arguments, **named)

    return draw


for _name, _method in vars(Generator).items():
    if _name[0] != "_" and "device" in (_names := [*inspect.signature(_method).parameters]):
        setattr(DeviceGenerator, _name, _with_own_device(_method, _names))
