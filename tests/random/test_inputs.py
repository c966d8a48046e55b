"""Arguments in unusual forms: masked, integers of other libraries, with many axes, or nested."""

import collections

import numpy as np
import pytest
import torch

import opake
import opake.random
from opake._distributions import PUBLIC
from opake.distributed import dask_array
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import (
    RngKey,
    add_normal,
    categorical,
    fold_in,
    integers,
    key,
    normal,
    permutation,
    split,
)
from tests import reference
from tests.support.draw_table import VECTORS, assert_same_bits, required_parameters
from tests.support.fresh_interpreter import run

KEY = key(11)


class Index:
    def __init__(self, number):
        self.number = number

    def __index__(self):
        return self.number


class Lazy:
    """Gives its array on request, as a variable of a netCDF file does."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def boxed(item):
    box = np.empty(1, object)
    box[0] = item
    return box


def step_of(sampler, step):
    sampler.load_state_dict(sampler.state_dict() | {"step": step})
    return sampler.step


def thread_count(count):
    opake.set_num_threads(count)
    return opake.get_num_threads()


#: Each takes the integer 3, under the name that its errors must give.
INTEGER_USES = [
    ("seed", key),
    ("seed", RngKey),
    ("data", lambda n: fold_in(KEY, "tag", n)),
    ("num", lambda n: split(KEY, n)),
    ("shape", lambda n: normal(KEY, n).tolist()),
    ("shape", lambda n: normal(KEY, (2, n)).tolist()),
    ("shape", lambda n: categorical(KEY, [0, 1], [n]).tolist()),
    ("region", lambda n: normal(KEY, (5, 2), region=n).tolist()),
    ("region", lambda n: normal(KEY, (9, 9, 9), region=np.s_[n:, :n, ::n]).tolist()),
    ("region", lambda n: permutation(KEY, 9, region=n).tolist()),
    ("offset", lambda n: normal(KEY, 2, offset=n).tolist()),
    ("offset", lambda n: normal(KEY, 2, offset=[n, n]).tolist()),
    ("offset", lambda n: normal(KEY, 2, offset=[[n], (n,)]).tolist()),
    ("high", lambda n: integers(KEY, high=[n, n]).tolist()),
    ("offset", lambda n: permutation(KEY, 9, offset=n).tolist()),
    ("offset", lambda n: categorical(KEY, [0, 1], 9, offset=n).tolist()),
    ("offset", lambda n: add_normal(KEY, np.zeros(2), offset=n).tolist()),
    ("high", lambda n: integers(KEY, 9, high=n).tolist()),
    ("n", lambda n: permutation(KEY, n).tolist()),
    ("step", lambda n: GaussianNoiseState(KEY, n)),
    ("n_steps", lambda n: list(PoissonSampler(range(9), 0.5, n, key=KEY))),
    ("truncated", lambda n: list(PoissonSampler(range(9), 0.9, 2, n, key=KEY))),
    ("start_step", lambda n: list(PoissonSampler(range(9), 0.5, 5, key=KEY, start_step=n))),
    ("step", lambda n: step_of(PoissonSampler(range(9), 0.5, key=KEY), n)),
    ("num_threads", thread_count),
]


@pytest.mark.parametrize(("name", "use"), INTEGER_USES)
def test_an_integer_is_anything_with_an_index_but_a_bool(name, use):
    narrow = torch.tensor(3, dtype=torch.uint8)
    for three in (Index(3), np.array(3), np.ma.array(3, mask=False), torch.tensor(3), narrow):
        assert use(three) == use(3)
    bools = True, np.True_, np.array(True), torch.tensor(True)
    others = torch.tensor(3.0), np.array(3.0), Index(3.0), torch.tensor(3, device="meta")
    for wrong in (*bools, *others, np.timedelta64(3, "ns")):
        with pytest.raises(InputTypeError, match=name):
            use(wrong)
    for masked in (np.ma.masked, np.ma.array(3, mask=True)):
        with pytest.raises(InputTypeError, match=f"{name}.* masked"):
            use(masked)


def test_integer_tensors_keep_their_axes_and_all_64_bits():
    assert key(torch.tensor(2**64 - 1, dtype=torch.uint64)).seed == 2**64 - 1
    assert normal(KEY, torch.tensor([2, 3])).shape == (2, 3)
    assert normal(KEY, 2, offset=torch.tensor([3])).shape == (1, 2)
    for use in (key, lambda n: normal(KEY, 5, region=n), lambda n: normal(KEY, n[None])):
        with pytest.raises(InputTypeError):
            use(torch.tensor([3]))


@pytest.mark.filterwarnings("ignore::UserWarning")  # torch announces each graph break
def test_compiled_code_folds_a_tensor():
    compiled = torch.compile(lambda step: fold_in(KEY, step + 1), backend="eager")
    assert [compiled(torch.tensor(n)) for n in range(3)] == [fold_in(KEY, n) for n in (1, 2, 3)]


def masked_forms(number):
    pair = np.ma.array([number, number], mask=[False, True])
    yield from (pair, np.ma.masked, [number, np.ma.masked], [[pair], [pair]], (pair,))
    yield from (collections.deque([pair]), boxed(np.ma.masked), Lazy(pair), [Lazy(pair)])


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in VECTORS])
def test_a_draw_refuses_masked_values_and_takes_an_empty_mask(name):
    draw = getattr(opake.random, name)
    given = {each.name: each.default for each in PUBLIC[name].parameters}
    given |= required_parameters(name) | {"offset": 1}
    for argument, number in given.items():
        for masked in masked_forms(number):
            with pytest.raises(InputTypeError, match=f"{argument} .* masked"):
                draw(KEY, **given | {argument: masked})
        expected = draw(KEY, **given | {argument: [number] * 2})
        for mask in (np.ma.nomask, [False, False]):
            clear = np.ma.array([number] * 2, mask=mask)
            assert_same_bits(draw(KEY, **given | {argument: clear}), expected)
            assert_same_bits(draw(KEY, **given | {argument: [clear]}).ravel(), expected.ravel())

    expected = draw(KEY, 2, **given)
    out = np.ma.array(np.ones_like(expected), mask=[False, True])
    with pytest.raises(InputTypeError, match="out has masked"):
        draw(KEY, **given, out=out)
    assert (out.data == 1).all()
    out.mask = False
    assert draw(KEY, **given, out=out) is out
    assert_same_bits(out.data, expected)


def test_the_other_functions_refuse_masked_values():
    noise_fn, state = gaussian_noise(noise_multiplier=1, key=KEY)
    reals, counts = np.ma.log([0, 0.5]), np.ma.array([2, 3], mask=[True, False])
    calls = [
        ("logits", lambda: categorical(KEY, reals, 100)),
        ("logits", lambda: categorical(KEY, [reals, reals])),
        ("offset", lambda: categorical(KEY, [0, 1], offset=counts)),
        ("offset", lambda: permutation(KEY, 5, offset=counts)),
        ("shape", lambda: normal(KEY, counts)),
        ("values", lambda: add_normal(KEY, reals)),
        ("values", lambda: add_normal(KEY, reals, inplace=True)),
        ("std", lambda: add_normal(KEY, np.ones(2), std=-reals)),
        ("grads", lambda: noise_fn([reals], state)),
        ("mean", lambda: dask_array(normal, KEY, 2, mean=reals)),
    ]
    for name, call in calls:
        with pytest.raises(InputTypeError, match=f"{name}.* masked"):
            call()
    clear = np.ma.array([1.0, 2.0], mask=False)
    assert_same_bits(add_normal(KEY, clear), add_normal(KEY, clear.data))
    assert normal(KEY, np.ma.array([2, 3], mask=False)).shape == (2, 3)


def spread(array, axes):
    """The same items, along the first and the last of many axes."""
    return np.reshape(array, (2, *[1] * (axes - 2), -1))


@pytest.mark.parametrize("axes", [33, 40, 63, 64])
@pytest.mark.parametrize("ids", [np.arange(6), np.array([2**64 - 1, -2, 0, 1, 2, 3], object)])
def test_offsets_may_have_many_axes(axes, ids):
    calls = [
        lambda offset: normal(KEY, (), offset=offset),
        lambda offset: normal(KEY, (), offset=offset.tolist()),
        lambda offset: categorical(KEY, [0, 1, 1], offset=offset),
        *[lambda offset, n=n: permutation(KEY, n, offset=offset, region=4) for n in (9, 999)],
    ]
    for call in calls:
        assert_same_bits(call(spread(ids, axes)), spread(call(ids), axes))
    rows = [
        lambda offset: normal(KEY, 9, offset=offset),
        lambda offset: categorical(KEY, [0, 1], 9, offset=offset),
        lambda offset: dask_array(normal, KEY, 9, offset=offset, chunks=-1).compute(),
        *[lambda offset, n=n: permutation(KEY, n, offset=offset) for n in (0, 9, 999)],
    ]
    for call in rows:
        if axes < 64:
            many = spread(ids, axes)
            assert_same_bits(call(many), call(ids).reshape(many.shape + call(ids).shape[1:]))
        else:
            with pytest.raises(ConfigurationError, match="64 axes"):
                call(spread(ids, axes))


@pytest.mark.parametrize("axes", [33, 64])
@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in VECTORS])
def test_parameters_and_out_may_have_many_axes(name, axes):
    draw, given = getattr(opake.random, name), required_parameters(name)
    expected = spread(draw(KEY, 6, **given), axes)
    arrays = {each: spread([number] * 6, axes) for each, number in given.items()}
    assert_same_bits(draw(KEY, expected.shape, **arrays), expected)
    out = np.empty(expected.shape[::-1], expected.dtype).T
    assert_same_bits(draw(KEY, out=out, region=..., **arrays), expected)


@pytest.mark.parametrize("axes", [33, 64])
def test_other_arrays_may_have_many_axes(axes):
    highs = [2**64, 5, 6, 7, 8, 9]
    wide = integers(KEY, high=spread(np.array(highs, object), axes), dtype="uint64")
    assert_same_bits(wide, spread(integers(KEY, high=highs, dtype="uint64"), axes))
    values = np.arange(6.0)
    many, expected = spread(values.copy(), axes), spread(add_normal(KEY, values), axes)
    assert_same_bits(add_normal(KEY, many), expected)
    assert_same_bits(add_normal(KEY, torch.from_numpy(many)).numpy(), expected)
    lazy = dask_array(normal, KEY, many.shape, mean=many, dtype=float, chunks=-1)
    assert_same_bits(lazy.compute(), expected)
    assert_same_bits(categorical(KEY, many).ravel(), categorical(KEY, values.reshape(2, 3)))
    backward = reference.normal(11, 0, range(6), "float64", mean=[3, 4, 5, 0, 1, 2])
    assert_same_bits(normal(KEY, mean=many[::-1], out=many).ravel(), backward)
    many[1] = np.nan
    with pytest.raises(ConfigurationError, match=r"logits\[1, 0, 0"):
        categorical(KEY, many)


def test_more_than_64_axes_are_refused():
    endless, deep = [], 1
    endless += [endless, endless]
    for _ in range(65):
        deep = [deep]
    for value in (endless, deep, torch.ones([1] * 65, dtype=torch.int64)):
        for name in ("mean", "offset"):
            with pytest.raises(InputTypeError, match=name):
                normal(KEY, **{name: value})
    with pytest.raises(ConfigurationError, match="out may have 64 axes"):
        normal(KEY, out=torch.empty([1] * 65))
    with pytest.raises(ConfigurationError, match="values may have 64 axes"):
        add_normal(KEY, torch.empty([1] * 65))


def test_sequences_may_hold_arrays_of_any_library():
    rows = [torch.tensor([0.0, 1.0]), collections.deque([2, torch.tensor(3)]), range(4, 6)]
    rows += [Lazy(np.array([6, 7])), memoryview(bytes([8, 9]))]
    expected = reference.normal(11, 0, range(10), mean=np.arange(10)).reshape(5, 2)
    assert_same_bits(normal(KEY, mean=rows), expected)


def test_a_tensor_without_memory_is_refused_wherever_it_lies():
    script = """
    import collections, torch
    from opake._arrays import check_memory
    from opake.dpsgd.sampling import PoissonSampler
    from opake.random import categorical, fold_in, integers
    class Items:
        def __init__(self, item): self.item = item
        def __len__(self): return 1
        def __getitem__(self, index): return [self.item][index]
    def boxed(item):
        box = np.empty(1, object)
        box[0] = item
        return box
    k, sampler = key(1), PoissonSampler(range(9), 0.5, key=key(1))
    wraps = [lambda t: t, lambda t: [t], lambda t: ([1], (t,)), lambda t: [boxed(t)], boxed, Items]
    wraps += [lambda t: collections.deque([[t]]), lambda t: boxed([t]).view(np.ma.MaskedArray)]
    array_calls = [
        lambda x: normal(k, mean=x),
        lambda x: normal(k, offset=x),
        lambda x: integers(k, high=x),
        lambda x: categorical(k, x),
        lambda x: check_memory(x, "loc"),
        lambda x: sampler.load_state_dict(sampler.state_dict() | {"data_size": x}),
    ]
    calls = [lambda t, c=c, w=w: c(w(t[i])) for c in array_calls for w in wraps]
    calls += [lambda t: normal(k, t[i]), lambda t: normal(k, [t[1]]), lambda t: key(t[1])]
    calls += [lambda t: fold_in(k, t[1]), lambda t: normal(k, 4, region=slice(t[1]))]
    freed = torch.ones(8, dtype=torch.int64)
    views = {1: freed[1]}
    views[2] = freed[2:]
    freed.untyped_storage().resize_(0)
    refused = 0
    for call in calls:
        functional = torch.func.functionalize(lambda t: call({1: t[1], 2: t[2:]}))
        for i in views:
            for attempt in (lambda: call(views), lambda: functional(torch.ones(8, dtype=int))):
                try:
                    attempt()
                except opake.exceptions.InputTypeError as error:
                    refused += "its storage is freed" in str(error)
    print(refused)
    """
    assert run(script) == str((6 * 8 + 5) * 4)


def test_a_bool_among_integers_is_read_as_numpy_reads_it():
    assert_same_bits(normal(KEY, 2, offset=[True, 2]), normal(KEY, 2, offset=[1, 2]))


@pytest.mark.parametrize("name", VECTORS)
def test_a_vector_draw_refuses_masks_and_counts_its_classes_among_the_axes(name):
    draw, given = getattr(opake.random, name), required_parameters(name)
    vector = PUBLIC[name].parameters[-1].name
    with pytest.raises(InputTypeError, match=f"{vector} .* masked"):
        draw(KEY, **given | {vector: np.ma.array([0.5, 0.5], mask=[False, True])})
    assert_same_bits(draw(KEY, (6, *[1] * 62), **given).squeeze(), draw(KEY, 6, **given))
    with pytest.raises(ConfigurationError, match="64 axes"):
        draw(KEY, (1,) * 64, **given)
