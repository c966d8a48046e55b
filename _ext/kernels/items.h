/* Between an array's items, of any type and stride, and a formula's 64-bit values. */
#pragma once
#include "storage.h"

enum { ITEM_CHUNK = 128, LARGEST_ITEM = 16 };

INLINE void copy_sized(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                       const size_t size, size_t count) {
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++, to += to_stride, from += from_stride)
        memcpy(to, from, size);
}

static void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                       int size, size_t count) {
    if (to_stride == size && from_stride == size) memcpy(to, from, count * size);
    else if (size == 8) copy_sized(to, to_stride, from, from_stride, 8, count);
    else if (size == 4) copy_sized(to, to_stride, from, from_stride, 4, count);
    else if (size == 2) copy_sized(to, to_stride, from, from_stride, 2, count);
    else copy_sized(to, to_stride, from, from_stride, size, count);
}

/* Compilers turn these loops into the instruction set's own conversions. */
#define CONVERT(from_type, from, to_type, to, expression)                   \
    for (size_t i = 0; i < count; i++) {                                    \
        from_type x;                                                        \
        memcpy(&x, (const char *)(from) + i * sizeof x, sizeof x);          \
        const to_type converted = (to_type)(expression);                    \
        memcpy((char *)(to) + i * sizeof converted, &converted, sizeof converted); \
    }

#define READ_INTEGERS(type)                                    \
    if (as_reals) { CONVERT(type, items, double, values, x) }  \
    else { CONVERT(type, items, uint64_t, values, x) }         \
    return

static void read_dense(item_format format, bool as_reals, const char *restrict items, size_t count,
                       uint64_t *restrict values) {
    if (format.kind == 'f' && format.size == 4) { CONVERT(float, items, double, values, x) return; }
    if (format.kind == 'f' && format.size == 8) { memcpy(values, items, 8 * count); return; }
    if (format.kind == 'f') { CONVERT(long double, items, double, values, x) return; }
    switch (format.kind == 'i' ? -format.size : format.size) {
    case -1: READ_INTEGERS(int8_t);
    case -2: READ_INTEGERS(int16_t);
    case -4: READ_INTEGERS(int32_t);
    case -8: READ_INTEGERS(int64_t);
    case 1: READ_INTEGERS(uint8_t);
    case 2: READ_INTEGERS(uint16_t);
    case 4: READ_INTEGERS(uint32_t);
    default: READ_INTEGERS(uint64_t);
    }
}

static void reverse_bytes(char *items, int size, size_t count) {
    for (; count--; items += size)
        for (int low = 0, high = size - 1; low < high; low++, high--) {
            const char held = items[low];
            items[low] = items[high], items[high] = held;
        }
}

static void read_items(item_format format, bool as_reals, const char *from, int64_t stride,
                       size_t count, uint64_t *values) {
    const bool half = format.size == 2 && (format.kind == 'f' || format.kind == 'B');
    if (stride == format.size && !format.swapped && !half) {
        read_dense(format, as_reals, from, count, values);
        return;
    }
    ALIGNED char dense[ITEM_CHUNK * LARGEST_ITEM];
    ALIGNED float singles[ITEM_CHUNK];
    for (size_t done = 0; done < count; done += ITEM_CHUNK) {
        const size_t part = count - done < ITEM_CHUNK ? count - done : ITEM_CHUNK;
        copy_items(dense, format.size, from + (int64_t)done * stride, stride, format.size, part);
        if (format.swapped) reverse_bytes(dense, format.size, part);
        if (half) (format.kind == 'B' ? widen_bfloat16 : widen_float16)(dense, part, singles);
        read_dense(half ? (item_format){'f', 4, false} : format, as_reals,
                   half ? (const char *)singles : dense, part, values + done);
    }
}

static void write_dense(item_format format, bool saturate, const uint64_t *restrict values,
                        size_t count, char *restrict items) {
    if (format.kind == 'f' && format.size == 4) { CONVERT(double, values, float, items, x) return; }
    if (format.kind == 'f') { memcpy(items, values, 8 * count); return; }
    const uint64_t most = UINT64_MAX >> (saturate ? 64 - 8 * format.size + (format.kind == 'i') : 0);
    switch (format.size) {
    case 1: CONVERT(uint64_t, values, uint8_t, items, x < most ? x : most) break;
    case 2: CONVERT(uint64_t, values, uint16_t, items, x < most ? x : most) break;
    case 4: CONVERT(uint64_t, values, uint32_t, items, x < most ? x : most) break;
    default: CONVERT(uint64_t, values, uint64_t, items, x < most ? x : most)
    }
}

static void write_items(item_format format, bool saturate, const uint64_t *values, size_t count,
                        char *to, int64_t stride) {
    const bool half = format.size == 2 && (format.kind == 'f' || format.kind == 'B');
    if (stride == format.size && !half) {
        write_dense(format, saturate, values, count, to);
        return;
    }
    ALIGNED char dense[ITEM_CHUNK * sizeof *values];
    ALIGNED float singles[ITEM_CHUNK];
    for (size_t done = 0; done < count; done += ITEM_CHUNK) {
        const size_t part = count - done < ITEM_CHUNK ? count - done : ITEM_CHUNK;
        write_dense(half ? (item_format){'f', 4, false} : format, saturate, values + done, part,
                    half ? (char *)singles : dense);
        if (half) (format.kind == 'B' ? narrow_bfloat16 : narrow_float16)(singles, part, dense);
        copy_items(to + (int64_t)done * stride, stride, dense, format.size, format.size, part);
    }
}
