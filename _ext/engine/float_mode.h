/* A thread may have been told to flush subnormals, as torch.set_flush_denormal does, or to round
 * another way. Kernels run between these two calls, so that no such setting changes a value. */
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>

/* <fenv.h> would also save the x87 state, which costs as much as a small draw. */
typedef unsigned float_mode;
enum { STATUS_FLAGS = 0x3F, IEEE_MODE = 0x1F80 };

static inline float_mode enter_ieee_mode(void) {
    float_mode saved = _mm_getcsr();
    if ((saved & ~STATUS_FLAGS) != IEEE_MODE) _mm_setcsr(IEEE_MODE);
    return saved;
}

static inline void leave_ieee_mode(float_mode saved) {
    if ((saved & ~STATUS_FLAGS) != IEEE_MODE) _mm_setcsr(saved);
}
#else
#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode enter_ieee_mode(void) {
    float_mode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void leave_ieee_mode(float_mode saved) { fesetenv(&saved); }
#endif
