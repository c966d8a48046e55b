#include "kernels/interface.h"

#ifdef __aarch64__
#include "simd/neon.h"
#include "kernels/table.h"

const kernel_table neon_kernels = KERNEL_TABLE("neon");
#endif
