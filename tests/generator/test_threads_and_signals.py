"""What a generator promises to threads, and to signal handlers."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opake
from tests.support.fresh_interpreter import run

# Python's handlers run on the main thread, where NumPy's newer lock would let them in again. So the
# handler has another thread read the state, which waits for either kind of lock.
CHECKPOINTS = """
import collections
rng, saved = opake.default_rng(1), []
items, masked, queue = np.arange(2**23 + 9), np.ma.arange(10**4), collections.deque(range(9999))
def checkpoint(*_):
    reader = threading.Thread(target=lambda: saved.append(rng.bit_generator.state), daemon=True)
    reader.start()
    reader.join(20)
    if reader.is_alive():
        print("the lock was held", flush=True)
        os._exit(0)
    signal.setitimer(signal.ITIMER_REAL, 0.0002)
signal.signal(signal.SIGALRM, checkpoint)
checkpoint()
rng.shuffle(items)
drawn = rng.integers(200, size=2**23 + 9999, dtype=np.uint8)
for _ in range(20_000):
    rng.bit_generator.state = rng.bit_generator.advance(2**65).state
rng.shuffle(masked), rng.shuffle(queue)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
alone = opake.default_rng(1)
print(len(saved) > 9, (items == alone.permutation(len(items))).all(), end=" ")
print((drawn == alone.integers(200, size=len(drawn), dtype=np.uint8)).all())
"""


def test_a_signal_handler_can_read_the_state_during_any_call():
    assert run(CHECKPOINTS) == "True True True"


def keys_of(generators):
    return [each.bit_generator.state["state"]["key"] for each in generators]


def test_threads_that_spawn_get_different_children():
    rng, interval = opake.default_rng(1), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            broods = list(pool.map(rng.spawn, [10] * 200))
    finally:
        sys.setswitchinterval(interval)
    expected = keys_of(map(opake.default_rng, np.random.SeedSequence(1).spawn(2000)))
    assert sorted(key for brood in broods for key in keys_of(brood)) == sorted(expected)
    assert rng.bit_generator.seed_seq.n_children_spawned == 2000


def test_spawning_shares_its_count_with_the_seed_sequence():
    ours, numpys = (np.random.SeedSequence([1, 2], spawn_key=(3,), pool_size=8) for _ in "ab")
    rng = opake.default_rng(ours)
    children = [*rng.spawn(2), opake.default_rng(*ours.spawn(1)), *rng.spawn(np.int8(2))]
    assert keys_of(children) == keys_of(map(opake.default_rng, numpys.spawn(5)))
    for count in (-1, 2**32 - 5, 2**99):
        with pytest.raises(ValueError, match=r"^n_children "):
            rng.bit_generator.spawn(count)
    assert ours.n_children_spawned == 5
