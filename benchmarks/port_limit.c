/* The instructions of the Philox kernel with nothing to wait for: no result feeds another round,
 * and nothing is stored. Only the vector ports then limit the speed. */
#ifdef __x86_64__
#include <immintrin.h>
#define REGISTER "v"
#else
#include <arm_neon.h>
#define REGISTER "w"
#endif

#include SIMD_HEADER
#include "kernels/table.h"

INLINE block_lanes unknown(block_lanes x) {
    __asm__ volatile("" : "+" REGISTER(x.c0), "+" REGISTER(x.c1), "+" REGISTER(x.c2), "+" REGISTER(x.c3));
    return x;
}

INLINE void use(block_lanes x) {
    __asm__ volatile("" ::REGISTER(x.c0), REGISTER(x.c1), REGISTER(x.c2), REGISTER(x.c3));
}

/* In a run of blocks, half of each of the first two rounds is the same for all. */
void issue_instructions(const philox_round_keys *key, size_t words) {
    block_lanes x = {lane_numbers(), lane_numbers(), lane_numbers(), lane_numbers()};
    for (size_t done = 0; done < words; done += 4 * LANES) {
        EACH(PHILOX_ROUNDS - 1) use(one_round(key, 0, x = unknown(x)));
        use(transpose((block_lanes){x.c0, x.c1, turn(x.c2), turn(x.c3)}));
    }
}
