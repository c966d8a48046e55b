#include "kernels/interface.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,f16c"))), apply_to = function)
#else
#pragma GCC target("avx2,f16c")
#endif

#include "simd/avx2.h"
#include "kernels/table.h"

const kernel_table avx2_kernels = KERNEL_TABLE("avx2");

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
