"""Every kernel that a draw can ask for."""

from opake._backends.cuda.variants import Variant, formula_type, stored_type
from opake._core.dtypes import TYPES
from opake._distributions import PUBLIC
from tests.support.draw_table import FLOATS, FORMULAS, TUNED_ROWS

_FORMS = {
    "bits": ["standard"],
    "uniform": ["standard", "scaled"],
    "normal": ["standard", "scaled", "added"],
    "exponential": ["standard", "scaled"],
}


def contiguous_variants():
    variants = [
        Variant(draw, stored_type(draw, TYPES[dtype]), form)
        for draw, dtype in [*TUNED_ROWS, ("wide_integers", "int64"), ("rare_bernoulli", "bool")]
        for form in _FORMS.get(draw, ["scaled"])
    ]
    shifted = [("bits", "uint64"), ("uniform", "float64")]
    variants += [Variant(*row, "standard", shifted=True) for row in shifted]
    return list(dict.fromkeys(variants))


def changing_variants():
    changes = [("rounding", "float32"), *[("dropout", dtype) for dtype in FLOATS]]
    return [Variant(*change, "added", rank) for change in changes for rank in (0, 2)]


def secret_variants():
    return [Variant("normal", "float32", "added", rank, cipher="chacha20") for rank in (0, 2)]


def private_variants():
    kinds = [(draw, dtype) for draw in ("grid", "tally") for dtype in FLOATS]
    return [
        Variant(*kind, "added", rank, cipher="chacha20")
        for kind in [*kinds, ("deep", "float64")]
        for rank in (0, 2)
    ]


def strided_variants():
    """Those of the lowest rank. A higher one only repeats the step from one axis to the next."""
    variants = [
        variant._replace(rank=2, form="added" if variant.form == "added" else "scaled")
        for variant in contiguous_variants()
    ]
    return list(dict.fromkeys(variants))


def formula_variants():
    return [
        Variant(draw, dtype, form, 1, formula=PUBLIC[draw])
        for draw in FORMULAS
        for dtype in dict.fromkeys(formula_type(PUBLIC[draw], TYPES[t]) for t in PUBLIC[draw].types)
        for form in ("raw", "prepared")
        # A vector is never prepared, and a draw without parameters always is.
        if (PUBLIC[draw].parameters if form == "raw" else not PUBLIC[draw].is_vector)
    ]
