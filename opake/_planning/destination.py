"""Reads `out` and `device`, which say where a result goes and so where its inputs should be."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._arrays.ndarrays import view_of
from opake._arrays.overlap import first_shared_pair
from opake._backends import dispatch
from opake._backends.cuda import sampling
from opake._core.dtypes import TYPES, ElementType, element_type
from opake._core.views import DEFAULT_STREAM, View
from opake._planning.operands import on_gpu, on_host, real_array
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError


class Destination:
    """`out` may be a caller's array, or a `View` of one."""

    __slots__ = ("device", "gpu", "out")

    def __init__(self, out: object, device: object = None) -> None:
        is_described = out is None or isinstance(out, View)
        self.out: View | None = out if is_described else _arrays.writable(out, "out", device)  # type: ignore[assignment]
        self.device = device
        #: Its index, or None for the host.
        self.gpu = self.out.device if self.out else _arrays.gpu_index(device)

    @property
    def is_captured(self) -> bool:
        stream = self.out.stream if self.out else DEFAULT_STREAM
        return self.gpu is not None and _arrays.is_captured(self.gpu, stream)

    def refuse_capture(self, what: str) -> None:
        """Call this before anything that needs the host's data, or memory of its own."""
        if self.is_captured:
            raise ConfigurationError(f"a CUDA graph cannot capture {what}")

    def resident(self, value: Any, name: str) -> Any:
        """A `View` of an array that is on the result's GPU. Anything else is returned as it is."""
        if self.gpu is None or isinstance(value, int | float | np.generic | View | None):
            return value
        view = self._view_of(value, name)
        if view is None:
            self.refuse_capture(
                f"array parameters or offsets from the host. A replay would not see {name} change, "
                "so keep it on the GPU"
            )
        return view or value

    def _view_of(self, value: Any, name: str) -> View | None:
        if not _arrays.is_foreign_array(value):
            return None
        try:
            view = _arrays.readable(value, name)
        except OpakeError:  # The host can read some of these, and has words for the others.
            return None
        is_usual = 0 not in view.shape and view.type.kind != "b"
        return view if view.device == self.gpu and is_usual else None

    def array(self, shape: tuple[int, ...], element: ElementType = TYPES["int64"]) -> View:
        """`out`, if it suits, or else a new array."""
        if self.out is None:
            view = _arrays.allocate(shape, element, self.device)
        elif (view := self.out).type is not element:
            raise InputTypeError(f"out must hold {element.name}, not {view.type.name}")
        elif view.shape != shape:
            raise ConfigurationError(f"out must have shape {shape}, not {view.shape}")
        dispatch.backend(view)
        return view

    def holding(self, values: Any) -> Any:
        """The result, for values that were made on the host."""
        if self.out is None and self.gpu is None:
            return values
        made: NDArray[Any] = np.asarray(values)
        view = self.array(made.shape, element_type(made.dtype))
        if self.gpu is None:
            if view.on_write:
                view.on_write(view.owner)
            _arrays.stored_on_host(view.owner, "out")[...] = made
        elif made.size:
            sampling.gather(view, None, self.uploaded(made.ravel()))
        return view.owner

    def moved(self, value: Any, name: str) -> View:
        """Any array of real numbers on the result's GPU, and apart from `out`."""
        view = self.resident(value, name)
        if not isinstance(view, View):
            view = view_of(*real_array(value, name))
        elif self.out and first_shared_pair([view, self.out]):
            view = on_host(view)
        return view if view.device is not None else self._upload(view)

    def uploaded(self, values: NDArray[Any]) -> View:
        return self._upload(view_of(values, element_type(values.dtype)))

    def _upload(self, array: View) -> View:
        self.refuse_capture("a call that uploads from the host")
        assert self.gpu is not None
        copy: View = on_gpu(array, self.gpu)
        return copy


def as_type(view: View, name: str) -> View:
    """The same memory, seen as another type of the same size."""
    return replace(view, type=TYPES[name])
