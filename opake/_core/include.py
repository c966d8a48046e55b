"""Where the build put the interface for C and Cython."""

from pathlib import Path


def get_include() -> str:
    """The directory of ``opake.h`` and ``opake.pxd``, which have the functions of `opake.numba`.

    Give it to the C compiler as an include directory, and to Cython as an include path.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path(get_include(), "opake.h").is_file()
    True
    """
    return str(Path(__file__).parents[1] / "include")
