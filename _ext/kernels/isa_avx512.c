#include "kernels/interface.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

/* These versions have 512-bit registers as a feature of their own, which zig's driver turns off. */
#if __clang_major__ >= 18 && __clang_major__ <= 21 && !defined __apple_build_version__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,evex512"))), apply_to = function)
#elif defined __clang__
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
