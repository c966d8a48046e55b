MULTIPLIERS: tuple[int, int]
KEY_STEPS: tuple[int, int]
HALF_LN2_32: float
ATANH_32: tuple[float, ...]
SINE_32: tuple[float, ...]
COSINE_32: tuple[float, ...]
HALF_LN2_64: float
ATANH_64: tuple[float, ...]
SINE_64: tuple[float, ...]
COSINE_64: tuple[float, ...]
LOG2_E: float
LN2_PARTS: tuple[float, float]
EXP_64: tuple[float, ...]
LOWEST_LOGIT: float
