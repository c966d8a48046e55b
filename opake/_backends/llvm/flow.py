"""Branches, loops and memory accesses over registers."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opake._backends.llvm.registers import Register, ir

_GLOBAL_MEMORY = 1


@contextlib.contextmanager
def when(condition: Register) -> Iterator[None]:
    with condition.builder.if_then(condition.llvm):
        yield


def _merged(builder: Any, block: Any, values: Sequence[Register]) -> list[Register]:
    """Registers that hold `values` if control came from `block`."""
    merged = [value.new(builder.phi(value.llvm.type)) for value in values]
    _merge_into(merged, block, values)
    return merged


def _merge_into(merged: Sequence[Register], block: Any, values: Sequence[Register]) -> None:
    for register, value in zip(merged, values, strict=True):
        register.llvm.add_incoming(value.llvm, block)


def replaced_if(
    condition: Register, values: Sequence[Register], compute: Callable[[], Sequence[Register]]
) -> list[Register]:
    """`compute()`, which runs only if `condition` holds, or else `values`."""
    builder, before = condition.builder, condition.builder.block
    with when(condition):
        computed, after = compute(), builder.block
    merged = _merged(builder, before, values)
    _merge_into(merged, after, computed)
    return merged


def repeated_while(
    condition: Callable[[list[Register]], Register],
    values: list[Register],
    step: Callable[[list[Register]], list[Register]],
) -> list[Register]:
    """Replace `values` by `step(values)` for as long as `condition(values)` holds."""
    builder = values[0].builder
    before, (test, body, done) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    current = _merged(builder, before, values)
    builder.cbranch(condition(current).llvm, body, done)
    builder.position_at_end(body)
    following = step(current)
    _merge_into(current, builder.block, following)
    builder.branch(test)
    builder.position_at_end(done)
    return current


def repeated(
    values: list[Register], step: Callable[[list[Register]], list[Register]]
) -> list[Register]:
    """The same with the test last: ``again, *values = step(values)``, until `again` is false."""
    builder = values[0].builder
    before, (body, done) = builder.block, (builder.append_basic_block() for _ in range(2))
    builder.branch(body)
    builder.position_at_end(body)
    current = _merged(builder, before, values)
    again, *following = step(current)
    _merge_into(current, builder.block, following[: len(current)])
    builder.cbranch(again.llvm, body, done)
    builder.position_at_end(done)
    return following


def _pointer(address: Register, width: int, count: int) -> Any:
    vector = ir.VectorType(ir.IntType(width), count)
    return address.builder.inttoptr(address.llvm, vector.as_pointer(_GLOBAL_MEMORY))


def load(address: Register, width: int, count: int = 1) -> list[Register]:
    """One access, which must be aligned to its whole size."""
    builder = address.builder
    vector = builder.load(_pointer(address, width, count), align=width * count // 8)
    return [address.new(builder.extract_element(vector, ir.IntType(32)(k))) for k in range(count)]


def store(address: Register, values: Sequence[Register]) -> None:
    """One access, which must be aligned to its whole size."""
    builder, width = address.builder, values[0].width
    pointer = _pointer(address, width, len(values))
    vector = pointer.type.pointee(ir.Undefined)
    for k, value in enumerate(values):
        vector = builder.insert_element(vector, value.llvm, ir.IntType(32)(k))
    builder.store(vector, pointer, align=width * len(values) // 8)


def load_if(condition: Register, address: Register, otherwise: Register) -> Register:
    return replaced_if(condition, [otherwise], lambda: load(address, otherwise.width))[0]


def change_atomically(operation: str, address: Register, value: Register) -> None:
    pointer = address.builder.inttoptr(address.llvm, value.llvm.type.as_pointer(_GLOBAL_MEMORY))
    address.builder.atomic_rmw(operation, pointer, value.llvm, "monotonic")
