"""Lets `help` on a generator's method show NumPy's description too."""

import numpy as np


def add_numpys_documentation(generator: type) -> None:
    for name, method in vars(generator).items():
        if not name.startswith("_"):
            numpys = (getattr(np.random.Generator, name).__doc__ or "").partition("Examples")[0]
            if ">>>" in numpys:  # its notes have examples too, which draw from NumPy's generator
                numpys = numpys.partition("Notes")[0]
            method.__module__ = "opake"
            method.__doc__ = f"{method.__doc__}\n\n        NumPy's documentation:\n{numpys}"
