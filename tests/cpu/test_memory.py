"""Memory follows the result."""

from tests.support.fresh_interpreter import run


def test_large_parameters_are_neither_copied_nor_spelled_out():
    script = """
    import re
    from opake.random import add_normal, categorical, gamma, integers, uniform

    def mebibytes(name):
        return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024

    n, k, rng = 10**7, key(0), opake.default_rng(0)
    halves, counts = np.full(n, 0.5, "f4"), np.full(n, 9, "i2")
    logits = np.ones((100, n // 100), "f2")
    calls = [
        lambda: bernoulli(k, p=halves),
        lambda: bernoulli(k, p=np.broadcast_to(0.5, n)),
        lambda: uniform(k, low=halves[:3000, None], high=counts[:3000], dtype="f2"),
        lambda: integers(k, high=counts, dtype="i1"),
        lambda: normal(k, offset=counts),
        lambda: gamma(k, a=halves, scale=counts, dtype="f2"),
        lambda: add_normal(k, halves, std=counts),
        lambda: categorical(k, logits),
        lambda: categorical(k, logits.ravel()),
        lambda: categorical(k, np.broadcast_to(logits[0], logits.shape)),
        lambda: categorical(k, logits[:2, :9], (n // 4, 2)),
        lambda: rng.uniform(halves, counts),
        lambda: rng.poisson(halves),
        lambda: rng.negative_binomial(np.broadcast_to(3.0, n), halves),
        lambda: rng.multinomial(counts, [1.0]),
    ]
    opake.set_num_threads(2)
    for number, call in enumerate(calls):
        with open("/proc/self/clear_refs", "w") as peak:
            peak.write("5")
        before = mebibytes("VmRSS")
        size = call().nbytes / 2**20
        extra = mebibytes("VmHWM") - before - size
        assert extra < 10, (number, extra)
    print(len(calls))
    """
    assert run(script, MALLOC_MMAP_THRESHOLD_="1000000") == "15"
