"""The threads that work on one row: a whole block, through shared memory, or one thread alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

from opake._backends.cuda.tasks import TEAM_SIZE
from opake._backends.llvm.flow import repeated_while, when
from opake._backends.llvm.registers import Register, ir

Registers = list[Register]

_SHARED_MEMORY, _MOST_VALUES = 3, 2


class Team(NamedTuple):
    """Every member must make the same calls, since each waits for the others."""

    size: int
    member: Register

    def fold(
        self,
        count: Register,
        nothing: list[int],
        term: Callable[[Register], Registers],
        combine: Callable[[Registers, Registers], Registers],
    ) -> Registers:
        """Combine the integers that `term` gives for each index, in any order, for all members."""

        def step(state: Registers) -> Registers:
            index, *so_far = state
            return [index + self.size, *combine(so_far, term(index))]

        start = [self.member, *map(count.like, nothing)]
        own = repeated_while(lambda state: state[0] < count, start, step)[1:]
        return own if self.size == 1 else self._across(own, combine)

    def each(self, count: Register, action: Callable[[Register], None]) -> None:
        """Afterwards, every member can read what the others wrote."""

        def step(state: Registers) -> Registers:
            action(state[0])
            return [state[0] + self.size]

        repeated_while(lambda state: state[0] < count, [self.member], step)
        if self.size > 1:
            self._wait()

    def _across(
        self, own: Registers, combine: Callable[[Registers, Registers], Registers]
    ) -> Registers:
        def read(member: Register) -> Registers:
            return [member.new(member.builder.load(_slot(member, n))) for n in range(len(own))]

        def write(values: Registers) -> None:
            for n, value in enumerate(values):
                value.builder.store(value.llvm, _slot(self.member, n))

        def halve(state: Registers) -> Registers:
            with when(self.member < state[0]):
                write(combine(read(self.member), read(self.member + state[0])))
            self._wait()
            return [state[0] >> 1]

        write(own)
        self._wait()
        repeated_while(lambda state: state[0] > 0, [self.member.like(self.size // 2)], halve)
        result = read(self.member.like(0))
        self._wait()  # The next fold writes to the same slots.
        return result

    def _wait(self) -> None:
        builder, kind = self.member.builder, ir.FunctionType(ir.VoidType(), [])
        builder.call(builder.module.declare_intrinsic("llvm.nvvm.barrier0", fnty=kind), [])


def _slot(member: Register, number: int) -> Any:
    module, name = member.builder.module, "opake_team"
    if name not in module.globals:
        kind = ir.ArrayType(member.llvm.type, _MOST_VALUES * TEAM_SIZE)
        slots = ir.GlobalVariable(module, kind, name, _SHARED_MEMORY)
        slots.linkage, slots.initializer = "internal", kind(ir.Undefined)
    place = member + number * TEAM_SIZE
    return member.builder.gep(module.globals[name], [member.like(0).llvm, place.llvm])
