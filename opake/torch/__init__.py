"""The keyed draws as torch operators, for compiled, exported, batched and differentiated code.

The draws take the arguments of `opake.random`, and return tensors with the same bits. `offset` may
be a tensor, which stays on its device. Derive keys outside a compiled function, and pass the step
as `offset`. A `SecretKey` is refused, since a graph would hold it in the open.

>>> import torch
>>> from opake.random import key
>>> each = torch.vmap(lambda sample: normal(key(0), 3, offset=sample))(torch.tensor([5, 9]))
>>> torch.equal(each[1], normal(key(0), 3, offset=9))
True
"""

from opake._core.optional import require

require("torch", "torch")

from opake._core.naming import publish  # noqa: E402
from opake.torch._changes import add_normal, dropout, stochastic_round  # noqa: E402
from opake.torch._draws import DRAWS  # noqa: E402
from opake.torch._init import init_  # noqa: E402
from opake.torch._keyed import keyed  # noqa: E402
from opake.torch._offsets import offsets  # noqa: E402
from opake.torch._sampling import permutation, sample_logits  # noqa: E402
from opake.torch._tokens import TokenSampler  # noqa: E402

globals().update(DRAWS)

__all__ = [
    "TokenSampler",
    "add_normal",
    "dropout",
    "init_",
    "keyed",
    "offsets",
    "permutation",
    "sample_logits",
    "stochastic_round",
    *DRAWS,
]

publish(__name__)
