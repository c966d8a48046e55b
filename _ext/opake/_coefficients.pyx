"""The stream's frozen constants, from the C headers, for the backends written in Python."""

cdef extern from "philox.h":
    const unsigned int PHILOX_M0, PHILOX_M1, PHILOX_W0, PHILOX_W1

cdef extern from "coefficients.h":
    const float half_ln2_32 "HALF_LN2_32"
    const float atanh_32 "ATANH_32"[3]
    const float sine_32 "SINE_32"[4]
    const float cosine_32 "COSINE_32"[4]
    const double half_ln2_64 "HALF_LN2_64"
    const double atanh_64 "ATANH_64"[7]
    const double sine_64 "SINE_64"[7]
    const double cosine_64 "COSINE_64"[7]
    const double log2_e "LOG2_E"
    const double ln2_parts "LN2_PARTS"[2]
    const double exp_64 "EXP_64"[12]
    const double lowest_logit "LOWEST_LOGIT"

MULTIPLIERS = PHILOX_M0, PHILOX_M1
KEY_STEPS = PHILOX_W0, PHILOX_W1
HALF_LN2_32 = half_ln2_32
ATANH_32 = tuple(atanh_32)
SINE_32 = tuple(sine_32)
COSINE_32 = tuple(cosine_32)
HALF_LN2_64 = half_ln2_64
ATANH_64 = tuple(atanh_64)
SINE_64 = tuple(sine_64)
COSINE_64 = tuple(cosine_64)
LOG2_E = log2_e
LN2_PARTS = tuple(ln2_parts)
EXP_64 = tuple(exp_64)
LOWEST_LOGIT = lowest_logit
