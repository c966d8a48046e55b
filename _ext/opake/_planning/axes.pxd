# Lays out a job's axes, as selection.py and _core/request.py do for the planner.
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from libc.stdint cimport int64_t
from libc.string cimport memset

from opake._arrays.host cimport MOST_AXES, host_array
from opake._backends.cpu cimport c_engine as c
from opake._planning.integers cimport is_numpy_integer, lengths, read_integer


cdef inline void add_axis(c.fill_job *job, int64_t length, int64_t index_step) noexcept:
    cdef c.fill_axis *axis = job.axes + job.axis_count
    memset(axis, 0, sizeof(c.fill_axis))
    axis.length, axis.stride[<int>c.INDEX] = length, index_step
    job.axis_count += 1


cdef inline bint add_region(c.fill_job *job, const lengths *logical, int64_t classes, region) except -1:
    """Adds the axes that `region` leaves of a logical array, each of whose items has so many classes."""
    cdef int64_t steps[MOST_AXES]
    cdef int axis, whole_axes = logical.ndim
    for axis in reversed(range(logical.ndim)):
        steps[axis], classes = classes, classes * (logical.shape[axis] or 1)
    axis = 0
    if region is not None:
        indices = region if type(region) is tuple else (region,)
        whole_axes += 1 - len(<tuple>indices)
        for index in <tuple>indices:
            if index is Ellipsis and 0 <= whole_axes <= logical.ndim - axis:
                for axis in range(axis, axis + whole_axes):
                    add_axis(job, logical.shape[axis], steps[axis])
                axis, whole_axes = axis + (whole_axes > 0), -1
            elif axis < logical.ndim and add_index(job, index, logical.shape[axis], steps[axis]):
                axis += 1
            else:
                return False
    for axis in range(axis, logical.ndim):
        add_axis(job, logical.shape[axis], steps[axis])
    return True


cdef inline bint add_index(c.fill_job *job, index, int64_t length, int64_t index_step) except -1:
    cdef Py_ssize_t start, stop, step, count
    cdef int64_t position
    if type(index) is not slice:
        if not (read_integer(index, &position) and -length <= position < length):
            return False
        job.start[<int>c.INDEX] += index_step * (position + length if position < 0 else position)
        return True
    for bound in ((<slice>index).start, (<slice>index).stop, (<slice>index).step):
        if not (bound is None or type(bound) is int or is_numpy_integer(bound)):
            return False
    PySlice_Unpack(index, &start, &stop, &step)
    count = PySlice_AdjustIndices(length, &start, &stop, step)
    job.start[<int>c.INDEX] += index_step * start if count else 0
    add_axis(job, count, index_step * step if count > 1 else 0)
    return True


cdef inline bint broadcast(c.fill_job *job, int track, const host_array *array, int end) noexcept:
    """Moves a track through an array, whose last axis lies along the one before axis `end`."""
    cdef int axis, first = end - array.ndim
    if first < 0:
        return False
    for axis in range(array.ndim):
        if array.shape[axis] != 1:
            if array.shape[axis] != job.axes[first + axis].length:
                return False
            job.axes[first + axis].stride[track] = array.strides[axis]
    return True


cdef inline void merge_axes(c.fill_job *job, bint has_classes) noexcept:
    """Leaves the fewest axes that visit the same elements in order. Any classes come after those."""
    cdef c.fill_axis classes
    cdef int axis, count = job.axis_count - has_classes
    if has_classes:
        classes = job.axes[count]
    job.axis_count = 0
    for axis in range(count):
        if job.axes[axis].length == 1:
            continue
        if job.axis_count and c.is_one_row(job.axes + job.axis_count - 1, job.axes + axis):
            job.axis_count -= 1
            job.axes[axis].length *= job.axes[job.axis_count].length
        job.axes[job.axis_count] = job.axes[axis]
        job.axis_count += 1
    if job.axis_count == 0:
        add_axis(job, 1, 1)
        job.axes[0].stride[<int>c.OUT] = job.recipe.format.size
    if has_classes:
        job.axes[job.axis_count] = classes
