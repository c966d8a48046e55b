#include "kernels/interface.h"

#include "simd/portable.h"
#include "kernels/table.h"

const kernel_table portable_kernels = KERNEL_TABLE("portable");
