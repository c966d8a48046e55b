"""The `with` block of `keyed`: it follows the modules' calls, and stands in for torch's draws.

torch.compile traces all of this, so the state is a few plain lists and dicts.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable
from typing import Any, Literal, NoReturn

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from opake._core.keys import RngKey
from opake.exceptions import ConfigurationError
from opake.torch import _stand_ins
from opake.torch._changes import dropout
from opake.torch._draws import DRAWS
from opake.torch._layers import LAYERS
from opake.torch._padding import STRIDES, spread
from opake.torch._sampling import permutation

#: Where the batch is in a draw. "merged" means that each sample has a stretch of the first axis.
Axis = int | Literal["merged"] | None

_STAND_INS = LAYERS | {
    getattr(owner, name): stand_in
    for name, stand_in in _stand_ins.STAND_INS.items()
    for owner in (torch, Tensor)
    if hasattr(owner, name)
}
#: The other public functions that draw. Under torch.compile, only this list can catch them.
_REFUSED = {
    **{getattr(torch, n): n for n in ("native_dropout", "rrelu", "rrelu_", "_fused_dropout")},
    **{getattr(torch, n): n for n in ("lobpcg", "pca_lowrank", "svd_lowrank")},
}
_ELSEWHERE = "draw it with opake.torch, or outside the with block"
#: A key for each model's hooks. torch's own handles count up, which would recompile at each step.
_HOOK_KEYS, _HOOKING = itertools.count(-1, -1), threading.Lock()


def show_draws_to_the_compiler() -> None:
    """torch.compile hands a mode only the functions on its list, which lacks ``rand_like``."""
    with contextlib.suppress(AttributeError):  # torch 2.5 traces no mode.
        torch._dynamo.variables.torch.get_overridable_functions().update(_STAND_INS, _REFUSED)


class Place:
    """A module, and what its draws have in common."""

    model: "Model"

    def __init__(self, module: nn.Module, name: str, key: RngKey, axis: Axis) -> None:
        self.module, self.name, self.key, self.axis = module, name, key, axis
        self.heads = module.num_heads if isinstance(module, nn.MultiheadAttention) else 1
        self.title = f"module {name!r} ({type(module).__name__})" if name else "the model"

    def refuse(self, problem: str, way_out: str) -> NoReturn:
        raise ConfigurationError(f"{self.title} {problem}; {way_out}")

    def enter(self, module: nn.Module, _: Any) -> None:
        state = thread.state
        if state is None:
            return
        state.check_generators()
        owners = [block for block in state.blocks if block.model is self.model]
        if owners:
            state.calls.append(Call(owners[-1], self, state.is_in_unknown_function()))
            if isinstance(module, nn.RNNBase) and module.training and module.dropout:
                self.refuse(
                    "has its dropout inside torch's kernel", "put nn.Dropout between layers"
                )

    def leave(self, *_: Any) -> None:
        state = thread.state
        if state is not None and len(state.calls) > 1 and state.calls[-1].place is self:
            state.check_generators()
            state.calls.pop()


class Model:
    """The places of one model. They have hooks only while some block is open."""

    def __init__(self, places: list[Place]) -> None:
        self.places, self._users = places, 0
        self._hook = next(_HOOK_KEYS)
        for place in places:
            place.model = self

    def use(self, change: int) -> None:
        with _HOOKING:
            self._users += change
            for place in self.places:
                for kind, hook in (
                    (place.module._forward_pre_hooks, place.enter),
                    (place.module._forward_hooks, place.leave),
                    (place.module._forward_hooks_always_called, True),
                ):
                    hooks: dict[int, Any] = kind
                    if self._users:
                        hooks[self._hook] = hook
                    else:
                        del hooks[self._hook]


class Block:
    """`counts` says how many draws each module has made in this block."""

    def __init__(
        self, model: Model, shared: Tensor, rows: Tensor | None, counts: dict[str, int]
    ) -> None:
        self.model, self.shared, self.rows, self.counts = model, shared, rows, counts

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __enter__(self) -> None:
        outer = thread.state
        thread.state = _State([*(outer.blocks if outer else []), self], outer)
        self.model.use(1)
        thread.state.mode.__enter__()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __exit__(self, kind: Any, *rest: Any) -> None:
        state = thread.state
        state.mode.__exit__(kind, *rest)
        self.model.use(-1)
        thread.state = state.outer
        if kind is None:
            state.check_generators()

    def copy(self) -> "Block":
        return Block(self.model, self.shared, self.rows, dict(self.counts))


class Call:
    """One call of a module, which is the source of the draws that it makes."""

    def __init__(self, block: Block, place: Place, is_in_unknown_function: bool) -> None:
        self.block, self.place = block, place
        self.is_in_unknown_function = is_in_unknown_function

    def draw(self, name: str, like: Tensor, dtype: torch.dtype, **parameters: Any) -> Tensor:
        offset = self._offsets(like)
        own = {"dtype": dtype, "offset": offset, "device": like.device}
        return DRAWS[name](self.place.key, like.shape[offset.ndim :], **own, **parameters)

    def permutation(self, like: Tensor) -> Tensor:
        offset = self._next(self.block.shared.to(like.device))
        return permutation(self.place.key, like.shape[0], offset=offset)

    def dropout(self, x: Tensor, p: float) -> Tensor:
        heads = self.place.heads
        if heads > 1 and x.ndim == 3 and x.shape[0] % heads == 0:
            # MultiheadAttention merges the batch's axis with the heads'.
            return self.dropout(x.view(-1, heads, *x.shape[1:]), p).flatten(0, 1)
        return dropout(self.place.key, x, p, offset=self._offsets(x))

    def watching(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with thread.state.mode:
            return function(*args, **kwargs)

    def _offsets(self, like: Tensor) -> Tensor:
        block, place, axis = self.block, self.place, self.place.axis
        if block.rows is None or axis is None or not like.ndim:
            return spread(self._next(block.shared.to(like.device)), like.shape)
        shape, count = like.shape, block.rows.shape[0]
        if axis == "merged" and count and shape[0] % count == 0:
            apart = count, shape[0] // count, *(shape[1:] or (1,))
            return spread(self._next(block.rows.to(like.device)), apart).flatten(0, 1)
        if axis == "merged" or like.ndim <= axis or shape[axis] != count:
            place.refuse(
                f"draws shape {tuple(shape)}, whose axis {axis} is not the batch of {count} rows",
                f"give keyed batch_axes={{{place.name!r}: axis}}, where the axis may be 'merged' "
                "for (batch * length, ...), or None for a draw that ignores the ids",
            )
        return spread(self._next(block.rows.to(like.device)), shape, axis)

    def _next(self, offsets: Tensor) -> Tensor:
        if self.is_in_unknown_function:
            self.place.refuse(
                "draws inside an autograd.Function, which may run it again with other noise",
                "use torch.utils.checkpoint",
            )
        count = self.block.counts.get(self.place.name, 0)
        self.block.counts[self.place.name] = count + 1
        # The product must wrap, as only a tensor's does.
        return offsets + offsets.new_full((), count) * STRIDES[0]


class _Mode(TorchFunctionMode):
    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _STAND_INS:
            call = thread.state.calls[-1]
            if kwargs.get("generator") is not None:
                call.place.refuse(
                    "draws from a torch.Generator", f"leave that out, or {_ELSEWHERE}"
                )
            result = _stand_ins.run(_STAND_INS[func], call, args, kwargs)
            if result is not NotImplemented:
                return result
        elif func in _REFUSED:
            thread.state.calls[-1].place.refuse(
                f"calls {_REFUSED[func]}, which cannot be keyed", _ELSEWHERE
            )
        elif torch.compiler.is_dynamo_compiling() and getattr(func, "__name__", "") == "unflatten":
            return torch.unflatten(*args, **kwargs)  # The method cannot be traced under a mode.
        return func(*args, **kwargs)


class _State:
    """The blocks that are open on a thread, and the modules' calls that are under way."""

    def __init__(self, blocks: list[Block], outer: "_State | None") -> None:
        self.blocks, self.outer, self.mode = blocks, outer, _Mode()
        self.calls = [Call(blocks[-1], blocks[-1].model.places[0], False)]
        self.is_checkpointing = False
        self.generators = None if torch.compiler.is_compiling() else _generators_states()

    def check_generators(self) -> None:
        """Whatever the mode cannot see, such as TorchScript, still moves torch's generators."""
        if torch.compiler.is_compiling() or self.generators is None:
            return
        before, self.generators = self.generators, _generators_states()
        if any(a != b for a, b in zip(before, self.generators, strict=False)):
            self.calls[-1].place.refuse(
                "used torch's own generator in a way that cannot be keyed, or another thread did",
                _ELSEWHERE,
            )

    def is_in_unknown_function(self) -> bool:
        """Only inference mode and an autograd.Function's forward turn off forward gradients."""
        if torch.compiler.is_compiling() or self.is_checkpointing:
            return False
        return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def _generators_states() -> list[bytes]:
    on_gpus = torch.cuda.default_generators
    generators = [torch.default_generator]
    if on_gpus and not torch.cuda.is_current_stream_capturing():
        generators += on_gpus
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
    ):
        return [each.get_state().numpy().tobytes() for each in generators]


class _Thread(threading.local):
    state: Any = None


thread = _Thread()
