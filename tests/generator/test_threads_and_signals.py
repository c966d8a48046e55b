"""What a generator promises to threads, and to signal handlers."""

import pytest

from tests.fresh_interpreter import run

# Python's handlers run on the main thread, where NumPy's newer lock would let them in again. So the
# handler has another thread read the state, which waits for either kind of lock.
CHECKPOINTS = """
import collections
rng, saved = opake.{make}(1), []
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
alone = opake.{make}(1)
print(len(saved) > 9, (items == alone.permutation(len(items))).all(), end=" ")
print((drawn == alone.integers(200, size=len(drawn), dtype=np.uint8)).all())
"""


@pytest.mark.parametrize("make", ["default_rng", "portable_rng"])
def test_a_signal_handler_can_read_the_state_during_any_call(make):
    assert run(CHECKPOINTS.format(make=make)) == "True True True"
