"""One rank of test_dtensor.py's process groups. Each check raises if it fails."""

import datetime
import itertools
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor, zeros
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import opake.random
from opake.distributed import fill_dtensor
from opake.dpftrl.noise import bisr_strategy, blt_strategy, bsr_strategy, mf_gaussian_noise
from opake.dpsgd.noise import gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import fold_in, key, normal, secret_key
from opake.torch import add_normal, dropout, init_, stochastic_round
from tests import reference
from tests.support.draw_table import SECRET, TYPED_ROWS, VECTORS, key_for, required_parameters

# Even, uneven, too short for some ranks to get anything, and empty.
SHAPES = [(12, 24), (7, 5), (1, 2), (5, 3, 9), (0, 3)]


def expected_normals(shape, offset=0, **parameters):
    return torch.tensor(reference.normal(1, offset, reference.indices(shape), **parameters))


def split(whole, mesh, placements):
    """torch's own splitting is the judge of which rank holds what."""
    return distribute_tensor(whole, mesh, placements, src_data_rank=None)


def assert_holds(tensor, expected):
    shard = split(expected, tensor.device_mesh, tensor.placements).to_local()
    assert tensor.to_local().tolist() == shard.tolist()
    assert tensor.full_tensor().tolist() == expected.tolist()


def check_normals(mesh, placements, shape):
    tensor = split(torch.zeros(shape), mesh, placements)
    assert fill_dtensor(normal, key(1), tensor, offset=5) is tensor
    assert_holds(tensor, expected_normals(shape, 5))


def either_axis_and_replicas(mesh):
    for placement, shape in itertools.product([Shard(0), Shard(1), Shard(-1), Replicate()], SHAPES):
        check_normals(mesh, [placement], shape)
    check_normals(mesh, [Replicate()], ())


def two_dimensional_meshes(mesh):
    ranks = torch.arange(mesh.size())
    grid = DeviceMesh("cpu", ranks.reshape(2, 2) if len(ranks) == 4 else ranks.reshape(1, -1))
    pairs = itertools.product([Shard(0), Shard(1), Replicate()], repeat=2)
    for placements, shape in itertools.product(pairs, SHAPES):
        check_normals(grid, placements, shape)


def strided_shards(mesh):
    for axis, pieces, shape in itertools.product([0, 1], [2, 3], [(12, 24), (7, 5)]):
        check_normals(mesh, [_StridedShard(axis, split_factor=pieces)], shape)


def fsdp_over_tensor_parallelism(mesh):
    shape = (2, 2) if mesh.size() == 4 else (1, mesh.size())
    grid = init_device_mesh("cpu", shape, mesh_dim_names=("dp", "tp"))
    for features in (12, 18):
        layer = parallelize_module(torch.nn.Linear(5, features), grid["tp"], ColwiseParallel())
        fully_shard(layer, mesh=grid["dp"])
        assert type(layer.weight.placements[0]) is _StridedShard
        with torch.no_grad():
            fill_dtensor(normal, key(1), layer.weight)
            assert_holds(layer.weight, expected_normals((features, 5)))


def every_draw_and_type(mesh):
    for draw, dtype in TYPED_ROWS:
        if draw in VECTORS:
            continue
        local = torch.zeros(5, 3, dtype=getattr(torch, dtype))
        tensor = DTensor.from_local(local, mesh, [Shard(1)])
        fill_dtensor(getattr(opake.random, draw), key(1), tensor, **required_parameters(draw))
        index = np.hsplit(reference.indices(tensor.shape), mesh.size())[mesh.get_rank()]
        expected = getattr(reference, draw)(1, 0, index, dtype, **required_parameters(draw))
        assert local.tolist() == expected.tolist()


def vector_draws_sharded_by_rows_or_by_classes(mesh):
    for draw, placement in itertools.product(VECTORS, [Shard(0), Shard(1)]):
        function, parameters = getattr(opake.random, draw), required_parameters(draw)
        expected = torch.tensor(getattr(reference, draw)(1, 0, range(7), **parameters))
        tensor = split(torch.zeros_like(expected), mesh, [placement])
        assert_holds(fill_dtensor(function, key(1), tensor, **parameters), expected)
        with pytest.raises(ConfigurationError, match="must end"):
            fill_dtensor(function, key(1), split(expected.T, mesh, [placement]), **parameters)


def array_parameters_and_offsets(mesh):
    mean, std, offset = np.arange(7.0)[:, None], torch.arange(1.0, 6), np.arange(7) * 11
    for placement in (Shard(0), Shard(1), _StridedShard(0, split_factor=2)):
        tensor = split(torch.zeros(7, 5), mesh, [placement])
        fill_dtensor(normal, key(1), tensor, mean=mean, std=std)
        assert_holds(tensor, expected_normals((7, 5), mean=mean, std=std.numpy()))
        fill_dtensor(normal, key(1), tensor, mean=mean, offset=offset)
        assert_holds(tensor, expected_normals((5,), offset[:, None], mean=mean))


def transposed_shards(mesh):
    tensor = zeros(7, 5, device_mesh=mesh, placements=[Shard(0)]).t()
    assert_holds(fill_dtensor(normal, key(1), tensor), expected_normals((5, 7)))


def ranks_fill_alone_and_draw_only_their_shard(mesh):
    tensor, sizes = zeros(7, 5, device_mesh=mesh, placements=[Shard(0)]), []

    def counted(*args, **options):
        sizes.append(normal(*args, **options).numel())
        return options["out"]

    # One at a time, while the others wait: a collective would never finish.
    for turn in range(mesh.size()):
        if turn == mesh.get_rank():
            fill_dtensor(counted, key(1), tensor)
        dist.barrier()
    assert sum(sizes) == tensor.to_local().numel()
    assert_holds(tensor, expected_normals((7, 5)))


def ranks_outside_the_mesh_do_nothing(mesh):
    last = DeviceMesh("cpu", [mesh.size() - 1])
    tensor = fill_dtensor(normal, key(1), zeros(7, 5, device_mesh=last, placements=[Shard(0)]))
    inside = mesh.get_rank() == mesh.size() - 1
    assert tensor.to_local().tolist() == (expected_normals((7, 5)).tolist() if inside else [])


def autograd_notices(mesh):
    weight = torch.nn.Parameter(zeros(7, 5, device_mesh=mesh, placements=[Shard(0)]))
    with pytest.raises(ConfigurationError, match="tensor requires grad"):
        fill_dtensor(normal, key(1), weight)
    loss = (weight * weight).sum()
    with torch.no_grad():
        assert_holds(fill_dtensor(normal, key(1), weight), expected_normals((7, 5)))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        tensor = zeros(7, 5, device_mesh=mesh, placements=[Shard(0)])
        assert_holds(fill_dtensor(normal, key(1), tensor), expected_normals((7, 5)))


def other_placements_are_refused(mesh):
    local = torch.zeros(4, 3)
    with pytest.raises(ConfigurationError, match="placement Partial"):
        fill_dtensor(normal, key(1), DTensor.from_local(local, mesh, [Partial()]))
    whole = {"shape": (5 * mesh.size(), 3), "stride": (3, 1)}
    with pytest.raises(ConfigurationError, match=r"shard on this rank has shape \(4, 3\)"):
        fill_dtensor(normal, key(1), DTensor.from_local(local, mesh, [Shard(0)], **whole))
    assert not local.any()


def every_rank_refuses_a_bad_argument(mesh):
    tensor = zeros(2, 5, device_mesh=mesh, placements=[Shard(0)])
    for name, value, error in [
        ("std", [[1], [math.nan]], ConfigurationError),  # bad in one rank's shard only
        ("std", [1, 1], ConfigurationError),
        ("std", tensor, InputTypeError),
        ("offset", [1, 2, 3], ConfigurationError),
        ("dtype", "float64", InputTypeError),
        ("shape", (2, 5), InputTypeError),
        ("key", 1, InputTypeError),
        ("draw", opake.random.permutation, InputTypeError),
        ("tensor", torch.zeros(2, 5), InputTypeError),
        ("tensor", tensor.to("meta"), ConfigurationError),
    ]:
        with pytest.raises(error, match=name):
            fill_dtensor(**{"draw": normal, "key": key(1), "tensor": tensor, name: value})
    assert not tensor.to_local().any()


def private_noise_equals_the_unsharded_noise(mesh):
    ranks = torch.arange(mesh.size())
    grid = DeviceMesh("cpu", ranks.reshape(2, 2) if len(ranks) == 4 else ranks.reshape(1, -1))
    layouts = [
        (mesh, [Shard(0)]),
        (mesh, [Shard(1)]),
        (mesh, [Replicate()]),
        (grid, [Replicate(), Shard(1)]),
    ]
    layouts.append((grid, [_StridedShard(0, split_factor=grid.size(1)), Shard(0)]))
    wholes = [
        torch.ones(shape, dtype=dtype)
        for shape in SHAPES[:4]
        for dtype in (torch.float32, torch.bfloat16)
    ]
    strategies = bisr_strategy(2), bsr_strategy(3), blt_strategy([0.5], [0.4])
    makers = [gaussian_noise, *[partial(mf_gaussian_noise, each) for each in strategies]]
    runs = itertools.product(makers, layouts, [key(1), key_for(SECRET)])
    for number, (make, layout, root) in enumerate(runs):
        noise_fn, state = make(noise_multiplier=1.5, max_norm=2, key=fold_in(root, number))
        _, state = noise_fn(wholes, state)  # whole buffers serve any shards
        own_state = state
        for inplace in (False, True, False):
            shards = [split(whole.clone(), *layout) for whole in wholes]
            with CommDebugMode() as communication:
                noisy, own_state = noise_fn(shards, own_state, inplace=inplace)
            assert communication.get_total_counts() == 0
            expected, state = noise_fn(wholes, state)
            for leaf, shard, whole in zip(noisy, shards, expected, strict=True):
                assert (leaf.placements, leaf.shape, leaf is shard) == (
                    shard.placements,
                    whole.shape,
                    inplace,
                )
                assert leaf.to_local().tolist() == split(whole, *layout).to_local().tolist()
    unsummed = [torch.zeros(3), DTensor.from_local(torch.zeros(3), mesh, [Partial()])]
    with pytest.raises(ConfigurationError, match=r"grads\[1\].*Partial"):
        noise_fn(unsummed, state, inplace=True)
    assert not unsummed[0].any()


def different_plain_shards_need_their_numbers(mesh):
    rank, given = mesh.get_rank(), {"noise_multiplier": 1.5, "max_norm": 2}
    for number, make in enumerate([gaussian_noise, partial(mf_gaussian_noise, bsr_strategy(2))]):
        noise_fn, state = make(**given, key=fold_in(key_for(SECRET), "shards", number))
        own = torch.full((4,), float(rank))
        for turn in range(mesh.size()):  # The first rank to come cannot know of the others.
            if turn == rank == 0:
                noise_fn(own, state)
            elif turn == rank:
                with pytest.raises(ConfigurationError, match=r"another rank.*shard"):
                    noise_fn(own, state, inplace=True)
                assert own.tolist() == [rank] * 4
            dist.barrier()
        noises = [None] * mesh.size()
        dist.all_gather_object(noises, (noise_fn(own, state, shard=rank)[0] - own)[0].item())
        assert len(set(noises)) == mesh.size()


def a_secret_key_for_each_rank_is_refused(mesh):
    part = {"rank": mesh.get_rank(), "world_size": mesh.size()}
    assert len(list(PoissonSampler(range(50), 0.5, 3, key=key_for(SECRET), **part))) == 3
    try:
        refused = not list(PoissonSampler(range(50), 0.5, 3, key=secret_key(), **part))
    except ConfigurationError as error:
        refused = "key differs between the ranks" in str(error)
    dist.all_reduce(count := torch.tensor(int(refused)))
    assert count == mesh.size() - 1


def a_sharded_model_starts_as_a_whole_one(mesh):
    def model():
        layers = [
            torch.nn.Embedding(7, 5, padding_idx=6),
            torch.nn.Linear(5, 9),
            torch.nn.LayerNorm(9),
        ]
        return torch.nn.Sequential(*layers)

    def rule(name, parameter, _):
        return torch.arange(9.0) if name == "1.bias" else NotImplemented

    with torch.device("meta"):
        sharded = fully_shard(model(), mesh=mesh)
    sharded, whole = (
        init_(each, key(1), rule) for each in (sharded.to_empty(device="cpu"), model())
    )
    for shard, expected in zip(sharded.parameters(), whole.parameters(), strict=True):
        assert_holds(shard.detach(), expected.detach())


def a_sharded_model_takes_an_initialiser(mesh):
    def using(layer):
        torch.nn.init.normal_(layer.weight, std=0.5)

    layer = init_(fully_shard(torch.nn.Linear(5, 7), mesh=mesh), key(1), using=using)
    whole = init_(torch.nn.Linear(5, 7), key(1), using=using)
    assert_holds(layer.weight.detach(), whole.weight.detach())


def operators_give_the_unsharded_values(mesh):
    own = key(1)
    changes = [
        lambda x: dropout(own, x, 0.5, offset=3),
        lambda x: dropout(key(1), x, 0.5, offset=torch.arange(len(x)), padded=True),
        lambda x: add_normal(key(1), x, std=torch.arange(x.shape[-1]) + 1.0),
        lambda x: add_normal(key(1), x, std=x.detach(), offset=torch.arange(len(x))),
        lambda x: stochastic_round(key(1), x.detach(), torch.bfloat16, offset=torch.tensor(3)),
    ]
    placements = Shard(0), Shard(1), Replicate(), _StridedShard(0, split_factor=2)
    for change, placement, shape in itertools.product(changes, placements, SHAPES):
        whole = torch.linspace(1, 2, math.prod(shape)).view(shape).requires_grad_()
        shards = split(whole.detach(), mesh, [placement]).requires_grad_()
        with CommDebugMode() as communication:
            changed = change(shards)
        assert communication.get_total_counts() == 0
        assert_holds(changed.detach(), (expected := change(whole)).detach())
        if changed.requires_grad:
            changed.backward(shards.detach())
            expected.backward(whole.detach())
            assert_holds(shards.grad, whole.grad)
    whole = torch.ones(7, 5)
    compiled = torch.compile(changes[0], fullgraph=True, backend="aot_eager")
    assert_holds(compiled(split(whole, mesh, [Shard(1)])), changes[0](whole))


CHECKS = [
    a_sharded_model_takes_an_initialiser,
    operators_give_the_unsharded_values,
    private_noise_equals_the_unsharded_noise,
    different_plain_shards_need_their_numbers,
    a_secret_key_for_each_rank_is_refused,
    a_sharded_model_starts_as_a_whole_one,
    either_axis_and_replicas,
    two_dimensional_meshes,
    strided_shards,
    fsdp_over_tensor_parallelism,
    every_draw_and_type,
    vector_draws_sharded_by_rows_or_by_classes,
    array_parameters_and_offsets,
    transposed_shards,
    ranks_fill_alone_and_draw_only_their_shard,
    ranks_outside_the_mesh_do_nothing,
    autograd_notices,
    other_placements_are_refused,
    every_rank_refuses_a_bad_argument,
]


def main(folder, rank, ranks):
    meeting = {"init_method": (folder / "store").as_uri(), "rank": rank, "world_size": ranks}
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=120), **meeting)
    mesh = init_device_mesh("cpu", (ranks,))
    for check in CHECKS:
        check(mesh)
        print(check.__name__, flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
