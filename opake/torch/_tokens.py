"""A logits processor for transformers' ``generate``."""

from typing import Any

import torch

from opake import random
from opake._core.keys import RngKey
from opake.exceptions import ConfigurationError
from opake.torch._arguments import seed_argument
from opake.torch._sampling import sample_logits


class TokenSampler:
    """Picks each request's tokens from its own stream, whatever else is in the batch.

    Pass it last in ``logits_processor``, with ``do_sample=False``. It leaves one token possible,
    so give every sampling setting here, and none to ``generate``.

    Parameters
    ----------
    key : RngKey
        The same key, request and logits always give the same text.
    requests : list or array of ids
        One for each prompt, as `opake.random.offsets` takes them.
    temperature, top_k, top_p, min_p : number, or one for each request, optional
        As for `opake.random.sample_logits`. None turns a setting off.

    Examples
    --------
    >>> import torch
    >>> from opake.random import key
    >>> sampler = TokenSampler(key(0), ["ada", "bob"], top_k=1)
    >>> sampler(torch.tensor([[7], [8]]), torch.tensor([[0.0, 9], [9, 0]])).tolist()
    [[-inf, 0.0], [0.0, -inf]]
    """

    def __init__(
        self,
        key: RngKey,
        requests: Any,
        *,
        temperature: Any = None,
        top_k: Any = None,
        top_p: Any = None,
        min_p: Any = None,
    ) -> None:
        seed_argument(key)
        hashed = random.offsets(requests)
        if hashed.ndim > 1:
            raise ConfigurationError(f"requests must have one axis, not shape {hashed.shape}")
        self._key, self._requests = key, hashed.reshape(-1)
        given = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
        self._settings = {name: value for name, value in given.items() if value is not None}
        self._prompts: torch.Tensor | None = None
        self._position = 0
        if self._pick(torch.zeros(len(self._requests), 1), 0).shape != self._requests.shape:
            raise ConfigurationError("each setting must be one number, or one for each request")

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """Scores that are 0 for each row's token, and minus infinity for all others.

        Parameters
        ----------
        input_ids : Tensor of ints
            The prompts, and the tokens so far. A new prompt starts the streams again.
        scores : Tensor
            The next token's logits, with a row for each request.

        Examples
        --------
        >>> import torch
        >>> from opake.random import key
        >>> TokenSampler(key(0), [5])(torch.tensor([[7]]), torch.zeros(1, 9)).isfinite().sum()
        tensor(1)
        """
        if len(scores) != len(self._requests):
            raise ConfigurationError(
                f"requests has {len(self._requests)} ids, but the batch has {len(scores)} rows; "
                "each returned sequence needs its own id, and beam search does not sample"
            )
        # Counting from the prompts' end keeps their padding out of the offsets.
        prompts, length = self._prompts, input_ids.shape[1]
        if prompts is None or not input_ids[:, : prompts.shape[1]].equal(prompts):
            prompts = self._prompts = input_ids.clone()
        position = length - prompts.shape[1]
        if position not in (0, self._position + 1):
            raise ConfigurationError(
                "input_ids extends the last prompt, but not by the next token; make a new "
                "TokenSampler for each call of generate, and use no assistant model"
            )
        tokens, self._position = self._pick(scores, position), position
        return torch.full_like(scores, -torch.inf).scatter_(1, tokens[:, None], 0)

    def _pick(self, scores: torch.Tensor, position: int) -> torch.Tensor:
        offset = random.offsets(self._requests, position)
        return sample_logits(self._key, scores, offset=offset, **self._settings)
