#include "kernels/interface.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq")
#endif

#include "simd/avx512.h"
#include "kernels/table.h"

const kernel_table avx512_kernels = KERNEL_TABLE("avx512");

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
