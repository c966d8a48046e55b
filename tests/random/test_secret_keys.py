"""ChaCha20 against the RFC and OpenSSL, every draw under it, and what a secret key refuses."""

import copy
import hashlib
import pickle
import struct

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from hypothesis import given, settings
from hypothesis import strategies as st

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import (
    SecretKey,
    add_normal,
    bits,
    categorical,
    fold_in,
    key,
    permutation,
    secret_key,
    split,
)
from opake.random._sorted_orders import stable_order
from tests import reference
from tests.support.draw_table import SECRET, TYPES, assert_same_bits, cases, secrets, seeds

KEY = SecretKey.from_bytes(SECRET)


def keystream(secret, offset, block):
    """One of the cipher's own blocks at a time, since libraries differ on the counter's carry."""
    cipher = Cipher(algorithms.ChaCha20(secret, struct.pack("<QQ", block, offset)), None)
    return np.frombuffer(cipher.encryptor().update(bytes(64)), "<u4")


def test_the_vectors_of_rfc_8439(isa):
    zeros = bits(SecretKey(bytes(32)), 1024).tobytes()  # A.1, numbers 1 and 2
    assert (zeros[:16].hex(), zeros[64:80].hex()) == (
        "76b8e0ada0f13d90405d6ae55386bd28",
        "9f07e7be5551387a98ba977c732d080d",
    )
    words = bits(SecretKey(bytes(range(32))), 1024, offset=0x4A000000)  # 2.4.2, block 1
    assert words[16:20].tobytes().hex() == "224f51f3401bd9e12fde276fb8631ded"


@given(
    secret=secrets,
    offset=seeds,
    start=st.integers(0, 99) | st.integers(2**36 - 2000, 2**36) | st.integers(0, 2**55),
    count=st.sampled_from([1, 17, 300, 3000]),
    step=st.sampled_from([1, 1, 3, 40]),
)
def test_the_words_are_openssls(each_isa, secret, offset, start, count, step):
    region = slice(start, start + count * step, step)
    blocks = {index // 16: None for index in range(2**56)[region]}
    blocks = {block: keystream(secret, offset, block) for block in blocks}
    expected = np.array([blocks[index // 16][index % 16] for index in range(2**56)[region]])
    for _ in each_isa():
        assert_same_bits(bits(SecretKey(secret), 2**56, offset=offset, region=region), expected)


@pytest.mark.parametrize("draw", TYPES)
@settings(max_examples=settings().max_examples // 10)
@given(data=st.data())
def test_every_draw_equals_the_reference(each_isa, draw, data):
    case = data.draw(cases(draw, None, secrets))
    expected = case.expected()
    for _ in each_isa():
        assert_same_bits(case.run(), expected)


def test_threads_added_noise_and_classes():
    opake.set_num_threads(3)
    noisy = add_normal(KEY, np.ones(2**19, np.float32), std=2, offset=3)
    assert_same_bits(noisy, reference.normal(SECRET, 3, reference.indices(2**19), mean=1, std=2))
    logits = np.linspace(0, 3, 9)
    assert_same_bits(categorical(KEY, logits, 50), reference.categorical(SECRET, 0, logits, (50,)))


@pytest.mark.parametrize("n", [5, 257, 70_000])
def test_a_permutation_sorts_the_words(n):
    order = np.argsort(reference.bits(SECRET, 2, reference.indices(n), "uint64"), kind="stable")
    for region in (..., slice(3, 200), slice(None, None, -50), [4, 0, -1, 4], 2):
        assert_same_bits(permutation(KEY, n, offset=2, region=region), order[region])
    with pytest.raises(ConfigurationError, match=r"n may be at most 2\*\*32"):
        permutation(KEY, 2**32 + 1, region=0)


def test_words_that_nearly_tie_are_sorted_by_all_their_bits():
    words = np.random.default_rng(0).integers(40, size=999, dtype=np.uint64) << np.uint64(6)
    assert_same_bits(stable_order(words), np.argsort(words, kind="stable"))


@pytest.mark.parametrize("count", [1, 2, 16, 17, 2047, 2048, 70_000, 2**20 + 1])
def test_words_are_sorted_however_they_cluster(count):
    rng = np.random.default_rng(count)
    even = rng.integers(2**64, size=count, dtype=np.uint64)
    every_size = even >> rng.integers(64, size=count, dtype=np.uint64)
    for words in even, every_size, even | np.uint64(2**64 - 2**30), np.zeros_like(even):
        assert_same_bits(stable_order(words), np.argsort(words, kind="stable"))


def test_folding_is_keyed_blake2b():
    first = hashlib.blake2b(b"snoise|", key=SECRET, digest_size=32).digest()
    second = hashlib.blake2b(b"i" + b"\xff" * 16 + b"|", key=first, digest_size=32).digest()
    assert fold_in(KEY, "noise", -1).to_bytes() == second
    assert [each.to_bytes() for each in split(KEY)] == [
        reference.fold_in(SECRET, n) for n in (0, 1)
    ]


def test_it_is_an_immutable_value():
    assert pickle.loads(pickle.dumps(KEY)) == copy.deepcopy(KEY) == KEY != key(0)
    assert len({KEY, SecretKey(bytearray(SECRET)), secret_key(), secret_key()}) == 3
    assert not hasattr(KEY, "seed")
    with pytest.raises(AttributeError):
        KEY._secret = bytes(32)
    for data, error in (
        (SECRET[1:], ConfigurationError),
        (SECRET.hex(), InputTypeError),
        (32, InputTypeError),
    ):
        with pytest.raises(error, match="data"):
            SecretKey.from_bytes(data)


@pytest.mark.parametrize(
    "make",
    [opake.Philox4x32, opake.default_rng, opake.portable_rng, lambda k: opake.Philox4x32(key=k)],
)
def test_a_generator_refuses_it(make):
    with pytest.raises(InputTypeError, match=r"SecretKey.*64-bit"):
        make(KEY)
