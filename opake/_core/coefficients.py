"""The one home of the constants that the hand-tuned kernels and the ONNX graphs share.

They are frozen. Polynomials come lowest power first, from tools/fit_coefficients.py.
"""


def from_hex(text: str) -> tuple[float, ...]:
    return tuple(map(float.fromhex, text.split()))


MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85

HALF_LN2_32 = float.fromhex("0x1.62e43p-2")
ATANH_32 = from_hex("0x1.55557ap-2 0x1.995ed8p-3 0x1.31e034p-3")
SINE_32 = from_hex("0x1.921fb6p+1 -0x1.4abc24p+0 0x1.4680a4p-3 -0x1.33199p-7")
COSINE_32 = from_hex("0x1p+1 -0x1.3bd39cp+1 0x1.03b068p-1 -0x1.4e7de8p-5")
HALF_LN2_64 = float.fromhex("0x1.62e42fefa39efp-2")
ATANH_64 = from_hex("""
    0x1.5555555555592p-2 0x1.999999997ff63p-3 0x1.24924941db483p-3 0x1.c71c521a1a4e9p-4
    0x1.74663ba30ee71p-4 0x1.39a20bac0575fp-4 0x1.2f02512ec19ffp-4
""")
SINE_64 = from_hex("""
    0x1.921fb54442d18p+1 -0x1.4abbce625be17p+0 0x1.466bc67759007p-3 -0x1.32d2cce61aebfp-7
    0x1.5078349a9d8bap-12 -0x1.e305b0e0a896ep-18 0x1.e5f30b4883873p-24
""")
COSINE_64 = from_hex("""
    0x1p+1 -0x1.3bd3cc9be459dp+1 0x1.03c1f081b0e02p-1 -0x1.55d3c7dc3b991p-5 0x1.e1f4fb824512p-10
    -0x1.a6c9c97d1e3fbp-15 0x1.f3dcad549f585p-21
""")
LOG2_E = float.fromhex("0x1.71547652b82fep+0")
LN2_PARTS = from_hex("0x1.62e42ffp-1 -0x1.718432a1b0e26p-35")
EXP_64 = from_hex("""
    0x1p+0 0x1.0000000000004p+0 0x1.ffffffffffa8ap-2 0x1.5555555569e81p-3 0x1.555555508817ap-5
    0x1.111111b6dfe77p-7 0x1.6c16a56f00effp-10 0x1.a01d160533bb5p-13 0x1.9fe0a574fd62dp-16
    0x1.7498e8b752b8ep-19 0x1.131f0edd7f50fp-22 0x1.2f3043d0ed7ecp-25
""")

#: A class this far below the likeliest has under 2**-62 of its weight, and gets 0.
LOWEST_LOGIT = -43.0
