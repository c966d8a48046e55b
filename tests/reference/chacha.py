"""The words of docs/spec/secret-keys.md. A secret key is its 32 bytes."""

import numpy as np

QUARTER_ROUNDS = [
    *[(0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)],
    *[(0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)],
]


def chacha20(secret, counter, nonce):
    """The sixteen words of each of the cipher's own blocks, along a new first axis."""
    fixed = np.frombuffer(b"expand 32-byte k" + secret, "<u4")
    words = *fixed, counter, counter >> 32, nonce, nonce >> 32
    start = np.array([word.astype(np.uint32) for word in np.broadcast_arrays(*words)])
    x = start.reshape(16, -1).copy()
    for a, b, c, d in QUARTER_ROUNDS * 10:
        for total, addend, mixed, bits in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
            x[total] += x[addend]
            x[mixed] ^= x[total]
            x[mixed] = x[mixed] << bits | x[mixed] >> 32 - bits
    return x.reshape(start.shape) + start


def secret_block(secret, offset, number):
    quarters = chacha20(secret, number // 4, offset).reshape(4, 4, *number.shape)
    return np.choose((number % 4).astype(int), quarters).astype(np.uint64)
