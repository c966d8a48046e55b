/* Truths as lanes of all ones or all zeros, for instruction sets without mask registers. */
#pragma once

typedef u64v truthv;

INLINE truthv less_real(f64v a, f64v b) { return (truthv)(a < b); }
INLINE truthv at_most_real(f64v a, f64v b) { return (truthv)(a <= b); }
INLINE truthv equal_real(f64v a, f64v b) { return (truthv)(a == b); }
INLINE truthv less_integer(u64v a, u64v b) { return (truthv)((i64v)a < (i64v)b); }
INLINE truthv at_most_integer(u64v a, u64v b) { return (truthv)((i64v)a <= (i64v)b); }
INLINE truthv equal_integer(u64v a, u64v b) { return (truthv)(a == b); }

INLINE u64v choose_lanes(truthv truth, u64v set, u64v clear) { return (truth & set) | (~truth & clear); }
INLINE u64v lanes_of(truthv truth) { return truth; }
INLINE truthv truth_of(u64v lanes) { return lanes; }
