"""A user's subclass keeps its class, its attributes and its stream in pickles and copies."""

import copy
import pickle

import pytest

import opake


class Named(opake.Generator):
    def __init__(self, name, *, seed):
        super().__init__(opake.Philox4x32(seed))
        self.name = name


class Slotted(opake.PortableGenerator):
    __slots__ = ("name",)

    def __init__(self, name, *, seed):
        super().__init__(opake.Philox4x32(seed))
        self.name = name


class Selective(Named):
    def __init__(self, name, *, seed):
        super().__init__(name, seed=seed)
        self.unpicklable = lambda: name

    def __getstate__(self):
        return {"name": self.name}


class NamedBits(opake.Philox4x32):
    def __init__(self, name, *, seed):
        super().__init__(seed)
        self.name = name


COPIERS = [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("kind", [Named, Slotted, Selective, NamedBits])
def test_copies(kind, copier):
    original = kind("walker", seed=5)
    opake.default_rng(original).standard_normal()
    copied = copier(original)
    assert (type(copied), copied.name) == (kind, "walker")
    assert opake.default_rng(copied).normal() == opake.default_rng(5).normal(size=2)[1]


def test_an_attribute_may_refer_to_its_generator():
    original = Named("walker", seed=5)
    original.owners = [original]
    for copier in COPIERS[1:]:
        copied = copier(original)
        assert copied.owners[0] is copied


def test_setstate_still_takes_a_bit_generators_state():
    rng = opake.default_rng(1)
    rng.__setstate__(opake.Philox4x32(2).state)
    assert rng.random() == opake.default_rng(2).random()
