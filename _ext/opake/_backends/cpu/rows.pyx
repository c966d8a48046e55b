"""Standard draws into one row, as a C function that needs no GIL. It trusts its arguments."""

from libc.stddef cimport size_t
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport fill_here, kernels, recipe_for, settle_if_valid

from types import SimpleNamespace

from opake._core.dtypes import TYPES

# Numba's cache holds places in this list, so it may only grow.
KINDS = [(draw, dtype) for draw in ("uniform", "normal", "exponential") for dtype in ("float32", "float64")]

cdef c.fill_job settled[6]
cdef double ONE = 1

cdef c.fill_job *model = settled
for draw, dtype in KINDS:
    model.recipe, model.axis_count = recipe_for(SimpleNamespace(name=draw), TYPES[dtype]), 1
    model.axes[0].length = model.axes[0].stride[<int>c.INDEX] = 1
    # The last parameter of each is 1 by default, and any other is 0.
    memcpy(&model.start[<int>c.OPERAND + model.recipe.operand_count - 1], &ONE, sizeof(ONE))
    settle_if_valid(model, True)
    model += 1


cdef void fill_row(uint64_t kind, uint64_t seed, uint64_t offset, uint64_t start, uintptr_t out,
                   int64_t count, int64_t stride) noexcept nogil:
    cdef c.fill_job job
    if count == 0:
        return
    memcpy(&job, &settled[kind], <size_t>&job.axes[1] - <size_t>&job)
    job.kernels = kernels()
    c.source_open(&job.source, c.PHILOX, &seed)
    job.start[<int>c.OUT], job.start[<int>c.INDEX], job.start[<int>c.OFFSET] = out, start, offset
    job.axes[0].length, job.axes[0].stride[<int>c.OUT] = count, stride
    fill_here(&job, count)


FILL_ROW = <uintptr_t>fill_row
