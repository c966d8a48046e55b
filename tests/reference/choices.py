"""docs/spec/sampling.md, by sorting."""

import numpy as np

from tests.reference import closed_forms
from tests.reference.stream import indices


@np.errstate(over="ignore")
def sample_logits(seed, offset, logits, temperature=1, top_k=None, top_p=1, start=0, min_p=0):
    """For one row. Its weights are NumPy's, which matters only on the very edge of the nucleus."""
    logits = np.asarray(logits, float)
    order = np.argsort(-logits, kind="stable")[: None if top_k in (0, -1) else top_k]
    if temperature == 0:
        return order[0]
    weights = np.exp((logits[order] - logits.max()) / temperature)
    before = np.cumsum(weights) - weights
    kept = np.sort(order[((before < top_p * weights.sum()) | (top_p == 1)) & (weights >= min_p)])
    noise = closed_forms.DRAWS["gumbel"](
        seed, offset, start + indices(len(logits)), "float64", loc=0.0, scale=1.0
    )
    origin = 0 if abs(logits.max() / temperature) < 2**24 else logits.max()
    return kept[np.argmax(((logits - origin) / temperature + noise)[kept])]


DRAWS = {"sample_logits": sample_logits}
