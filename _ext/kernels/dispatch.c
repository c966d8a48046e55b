/* Which instruction sets this processor runs. */
#include "kernels/interface.h"

extern const kernel_table avx512_kernels, avx2_kernels, neon_kernels, portable_kernels;

const kernel_table *supported_kernels(int rank) {
    const struct {
        const kernel_table *kernels;
        bool supported;
    } rows[] = {
#ifdef __x86_64__
        {&avx512_kernels, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                              __builtin_cpu_supports("avx512dq")},
        /* Every processor with AVX2 has F16C, which older compilers cannot ask about. */
        {&avx2_kernels, __builtin_cpu_supports("avx2")},
#endif
#ifdef __aarch64__
        {&neon_kernels, true},
#endif
        {&portable_kernels, true},
    };
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        if (rows[i].supported && rank-- == 0) return rows[i].kernels;
    return NULL;
}
