/* Which instruction sets this processor runs. */
#include "kernels/interface.h"

extern const kernel_table avx512_kernels, avx2_kernels, neon_kernels, portable_kernels;

static const kernel_table *supported[3];
static int supported_count;
static bool avx512_lowers_clock;

#ifdef __x86_64__
#include <cpuid.h>

/* In XCR0, the registers that the system saves for each thread. */
enum { YMM_SAVED = 0x06, ZMM_SAVED = 0xE6 };

/* Family 6, model 0x55: the Skylake, Cascade Lake and Cooper Lake servers. */
enum { MODEL_BITS = 0x0FFF0FF0, SKYLAKE_SERVER = 0x00050650 };

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* __builtin_cpu_supports needs a runtime library, which not every linker brings. */
static void add_vector_kernels(void) {
    unsigned model, features, later_features, saved, unused;
    __cpuid(1, model, unused, features, unused);
    if (!has_all(features, bit_OSXSAVE | bit_AVX | bit_F16C)) return;
    if (!__get_cpuid_count(7, 0, &unused, &later_features, &unused, &unused)) return;
    __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(saved, YMM_SAVED) || !has_all(later_features, bit_AVX2)) return;
    if (has_all(saved, ZMM_SAVED) && has_all(later_features, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ)) {
        supported[supported_count++] = &avx512_kernels;
        avx512_lowers_clock = (model & MODEL_BITS) == SKYLAKE_SERVER;
    }
    supported[supported_count++] = &avx2_kernels;
}
#elif defined __aarch64__
static void add_vector_kernels(void) { supported[supported_count++] = &neon_kernels; }
#else
static void add_vector_kernels(void) {}
#endif

__attribute__((constructor)) static void list_kernels(void) {
    add_vector_kernels();
    supported[supported_count++] = &portable_kernels;
}

const kernel_table *supported_kernels(int rank) { return rank < supported_count ? supported[rank] : NULL; }

const kernel_table *kernels_amid_scalar_code(const kernel_table *usual) {
    return avx512_lowers_clock && usual == supported[0] ? supported[1] : usual;
}
