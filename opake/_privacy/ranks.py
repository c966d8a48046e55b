"""Lets the ranks of a torch process group compare notes.

It goes through the group's store and not a collective, so a rank that calls alone does not hang.
"""

import sys

from opake._core.keys import SecretKey
from opake.exceptions import ConfigurationError

# The hashes of the keys that each kind of sampler has had here. All ranks meet them in one order.
_keys_met: dict[str, list[int]] = {}


def has_peers() -> bool:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return False
    return bool(distributed.get_world_size() > 1)


def agrees_with_peers(topic: str, note: str) -> bool:
    """Whether `note` equals the first that any rank left on `topic`. Neither may hold a secret."""
    store = sys.modules["torch.distributed"].distributed_c10d._get_default_store()
    return bool(store.compare_set(f"opake/{topic}", "", note) == note.encode())


def check_same_key(key: SecretKey, sampler: str) -> None:
    if not has_peers():
        return
    met = _keys_met.setdefault(sampler, [])
    if hash(key) not in met:
        met.append(hash(key))
    if not agrees_with_peers(f"{sampler}/{met.index(hash(key))}", str(hash(key))):
        raise ConfigurationError(
            "key differs between the ranks, so their parts could hold one example twice. Call "
            "secret_key() on one rank, and send it with torch.distributed.broadcast_object_list"
        )
