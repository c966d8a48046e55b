"""A function for each public distribution. Released pickles name this module."""

from opake._distributions import PUBLIC
from opake.random._addition import add_normal as add_normal
from opake.random._keyed import keyed

__all__ = ["add_normal", *PUBLIC]

globals().update({name: keyed(distribution) for name, distribution in PUBLIC.items()})
