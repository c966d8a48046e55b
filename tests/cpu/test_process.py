"""Imports, settings and faults, each in an interpreter of its own."""

import os

import pytest

import opake
from opake._backends.cpu import engine
from opake._backends.cpu.quota import cpu_quota
from opake.exceptions import ConfigurationError, InputTypeError
from tests import reference
from tests.support.fresh_interpreter import PRELUDE, run

LARGE = 2**21
LAST_OF_LARGE = str(reference.normal(1, 0, LARGE - 1))


def test_importing_loads_nothing_heavier_than_numpy():
    heavy = {"torch", "numba", "onnx", "dask", "ml_dtypes", "optree", "scipy"}
    assert run(f"normal(key(0), 3); print(sys.modules.keys() & {heavy})") == "set()"


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("ml_dtypes", "normal(key(0), 3, dtype='bfloat16')", "bfloat16"),
        ("torch", "opake.random.generator_from_key(key(0))", "torch"),
    ],
)
def test_a_missing_package_says_what_to_install(module, call, extra):
    assert f'pip install ".[{extra}]"' in run(f"sys.modules['{module}'] = None; {call}")


@pytest.mark.parametrize("name", engine.supported_isas())
def test_the_instruction_set_can_be_forced(name):
    assert run("print(opake._backends.cpu.engine.current_isa())", OPAKE_ISA=name) == name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPAKE_ISA", "mmx"),
        ("OPAKE_ISA", "avx2" if "neon" in engine.supported_isas() else "neon"),
        ("OPAKE_NUM_THREADS", "0"),
        ("OPAKE_NUM_THREADS", "many"),
    ],
)
def test_a_bad_variable_is_named(name, value):
    assert f"ConfigurationError: {name}" in run("", **{name: value})


def test_the_default_thread_count():
    show = "print(opake.get_num_threads())"
    cpus = str(min(len(os.sched_getaffinity(0)), cpu_quota() or 1024))
    assert run(show) == cpus
    assert run(show, OMP_NUM_THREADS="1,4") == run(show, OPAKE_NUM_THREADS="1") == "1"
    assert run(show, OMP_NUM_THREADS="1", OPAKE_NUM_THREADS="999") == cpus
    pinned = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    assert run(show, prelude=pinned + PRELUDE) == "1"


@pytest.mark.parametrize(("count", "error"), [(0, ConfigurationError), (2.0, InputTypeError)])
def test_a_bad_thread_count(count, error):
    with pytest.raises(error, match="num_threads"):
        opake.set_num_threads(count)


def test_a_child_forked_during_a_threaded_fill_can_use_threads():
    script = f"""
    opake.set_num_threads(4)
    def churn():
        while True:
            normal(key(2), {LARGE})
    threading.Thread(target=churn, daemon=True).start()
    for _ in range(8):
        time.sleep(0.01)
        if os.fork() == 0:
            print(normal(key(1), {LARGE})[-1].astype(str), thread_count() > 1, flush=True)
            os._exit(0)
        os.wait()
    os._exit(0)
    """
    assert run(script).splitlines() == [f"{LAST_OF_LARGE} True"] * 8


def test_a_child_forked_by_a_signal_handler_is_told_that_its_draw_is_incomplete():
    script = """
    opake.set_num_threads(2)
    out, parent = np.zeros(2**30, bool), os.getpid()
    signal.signal(signal.SIGUSR1, lambda *_: os.fork())
    signal_once_written(out, signal.SIGUSR1)
    try:
        bernoulli(key(1), p=1, out=out)
        os.wait()
        print(out.all())
    except opake.exceptions.OpakeError:
        print(os.getpid() != parent, flush=True)
        os._exit(0)
    """
    assert run(script).splitlines() == ["True", "True"]


def test_ctrl_c_stops_a_shuffle_of_long_rows():
    script = """
    rows = np.zeros((2**16, 2**14), np.uint8)
    rows[1:, 0] = 1
    rows[-4096:, 1] = 1
    rng = opake.default_rng(0)
    signal_once_written(rows[0], signal.SIGINT)
    try:
        rng.shuffle(rows)
    except KeyboardInterrupt:
        # A whole shuffle would leave about 256 of the last rows where they were.
        print(rows[-4096:, 1].sum(dtype=int) > 1024)
    """
    assert run(script) == "True"


def test_helpers_are_few_and_let_go_of_the_result():
    script = """
    before = thread_count()
    for _ in range(500):
        normal(key(1), 2**18).resize(1)
    print(thread_count() - before)
    """
    assert run(script, prelude=PRELUDE + "opake.set_num_threads(2)", OPAKE_NUM_THREADS="1") == "1"


def test_idle_helpers_leave_and_others_start_later():
    script = f"""
    opake.set_num_threads(3)
    before = thread_count()
    for _ in range(2):
        print(normal(key(1), {LARGE})[-1].astype(str), thread_count() - before)
        while thread_count() > before:
            time.sleep(0.05)
    """
    assert run(script).splitlines() == [f"{LAST_OF_LARGE} 2"] * 2


def test_a_helper_moves_on_to_a_draw_that_began_while_it_was_busy():
    script = """
    opake.set_num_threads(2)
    first, second = np.zeros(2**30, bool), np.zeros(2**30, bool)
    def leave_the_rest_to_the_helper(*_):
        while not second[-1]:
            time.sleep(0.01)
    signal.signal(signal.SIGUSR1, leave_the_rest_to_the_helper)
    signal_once_written(second, signal.SIGUSR1)
    threading.Thread(target=lambda: bernoulli(key(1), p=1, out=first)).start()
    while not first[0]:
        time.sleep(0.001)
    normal(key(1), 2**18)
    print(bernoulli(key(1), p=1, out=second).all())
    """
    assert run(script) == "True"


def test_helpers_leave_signals_to_the_programs_own_threads():
    script = f"""
    opake.set_num_threads(2)
    normal(key(1), {LARGE})
    print(signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]))
    os.kill(os.getpid(), signal.SIGTERM)
    print(signal.sigwait([signal.SIGTERM]).name)
    """
    assert run(script, OPENBLAS_NUM_THREADS="1").splitlines() == ["set()", "SIGTERM"]


def test_helpers_ignore_the_stack_size_of_python_threads():
    script = f"""
    threading.stack_size(2**16)
    opake.set_num_threads(3)
    for _ in range(5):
        permutation(key(1), {LARGE})
        print(normal(key(1), out=np.empty((2**10, 2**11), "f4").T)[-1, -1].astype(str))
    """
    assert run(script).splitlines() == [LAST_OF_LARGE] * 5


def test_draws_fit_the_smallest_stack_that_the_manual_allows():
    script = """
    from opake._self_check import mismatches
    def draw():
        print(mismatches(), len(permutation(opake.random.secret_key(), 2**22)))
    threading.stack_size(2**18)
    threading.Thread(target=draw).start()
    """
    assert run(script) == f"[] {2**22}"


@pytest.mark.parametrize("patched_first", [False, True])
def test_helpers_are_real_threads_under_gevent(patched_first):
    patch = "from gevent import monkey; monkey.patch_all()\n"
    script = f"""
    opake.set_num_threads(2)
    before = thread_count()
    print(normal(key(1), {LARGE})[-1].astype(str), thread_count() - before)
    time.sleep(0.01)  # a helper that was a greenlet would run here, and block
    """
    prelude = patch + PRELUDE if patched_first else PRELUDE + patch
    assert run(script, prelude) == f"{LAST_OF_LARGE} 1"


def test_large_draws_work_while_the_interpreter_exits():
    script = f"""
    import atexit
    opake.set_num_threads(4)
    atexit.register(lambda: print(normal(key(1), {LARGE})[-1].astype(str)))
    """
    assert run(script) == LAST_OF_LARGE


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_large_draw_and_its_threads(threads):
    script = f"""
    opake.set_num_threads({threads})
    out = np.zeros(2**31, bool)
    signal_once_written(out, signal.SIGINT)
    try:
        bernoulli(key(1), p=1, out=out)
    except KeyboardInterrupt:
        written = np.count_nonzero(out[::4096])
        time.sleep(0.2)
        print(out[-1], np.count_nonzero(out[::4096]) == written)
    print(normal(key(1), {LARGE})[-1].astype(str))
    """
    assert run(script).splitlines() == ["False True", LAST_OF_LARGE]


def test_a_second_signal_does_not_leave_helpers_writing():
    script = """
    opake.set_num_threads(2)
    out = np.zeros(2**31, bool)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    signal_once_written(out, signal.SIGINT, signal.SIGTERM)
    try:
        try:
            bernoulli(key(1), p=1, out=out)
        finally:
            time.sleep(1)  # the later signal may not have arrived yet
    except BaseException:
        written = np.count_nonzero(out[::4096])
        time.sleep(0.2)
        print(out[-1], np.count_nonzero(out[::4096]) == written)
    """
    assert run(script) == "False True"


def test_an_impossible_allocation_under_a_memory_cap_moves_no_state():
    script = f"""
    import resource
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28, -1))
    opake.set_num_threads(64)
    rng = opake.default_rng(0)
    draws = [rng.random, rng.permutation, lambda n: rng.integers(9, size=n)]
    draws.append(lambda n: rng.normal(size=n))
    for draw in [*draws, lambda n: normal(key(1), n), lambda n: permutation(key(1), n)]:
        try:
            draw(2**31)
        except MemoryError:
            print(rng.bit_generator.state["state"]["position"], end=" ")
    print(normal(key(1), {LARGE})[-1].astype(str))
    """
    assert run(script) == "0 " * 6 + LAST_OF_LARGE


@pytest.mark.parametrize("room", [2**19, 2**20 + 2**13, 2**20 + 2**14, 2**21 + 2**14])
def test_a_draw_finishes_when_a_memory_cap_stops_its_helpers_starting(room):
    script = f"""
    import resource
    out = np.ones({LARGE}, np.float32)
    opake.set_num_threads(4)
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + {room}, -1))
    normal(key(1), out=out)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(out[-1].astype(str))
    """
    assert run(script) == LAST_OF_LARGE


def test_an_output_past_2_to_the_32_elements_needs_no_other_memory():
    script = """
    import resource
    opake.set_num_threads(2)
    out = np.ones(2**32 + 64, bool)
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    bernoulli(key(1), p=0.5, out=out[: 2**20])  # starts the helper
    before = peak()
    bernoulli(key(1), p=0.5, out=out)
    print(peak() - before <= 2 * 2**20, out[-128:].tolist())
    """
    expected = reference.bernoulli(1, 0, range(2**32 - 64, 2**32 + 64), p=0.5)
    assert run(script) == f"True {expected.tolist()}"


@pytest.mark.parametrize(
    "call",
    [
        "categorical(key(0), np.broadcast_to(0.0, 2**50))",
        "sample_logits(key(0), np.broadcast_to(0.0, 2**32))",
    ],
)
def test_a_signal_stops_a_row_of_very_many_classes(call):
    script = f"""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        opake.random.{call}
    except KeyboardInterrupt:
        print("stopped")
    """
    assert run(script) == "stopped"
