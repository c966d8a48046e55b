"""Finds the public functions, classes and methods, and reads their docstrings."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parents[1]


def modules() -> list[ModuleType]:
    paths = [path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("opake/**/*.py")]
    names = sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)
    return [importlib.import_module(name) for name in names if "._" not in name]


def members(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Each callable of the module, and after a class its methods and properties."""
    for name in module.__all__:
        if callable(member := getattr(module, name)):
            yield name, member
            if inspect.isclass(member):
                yield from ((f"{name}.{own}", value) for own, value in _attributes(member))


def _attributes(owner: type) -> list[tuple[str, Any]]:
    """Those that opake defines, on this class or on a base. RandomState's are NumPy's."""
    if owner.__name__ == "RandomState":
        return []
    ours = [each for each in owner.__mro__ if each.__module__.startswith("opake")]
    found = {name: getattr(owner, name) for each in ours for name in vars(each) if name[0] != "_"}
    return sorted(
        (name, value)
        for name, value in found.items()
        if callable(value) or inspect.isdatadescriptor(value)
    )


def parameters(member: Any) -> list[inspect.Parameter]:
    if not callable(member) or (inspect.isclass(member) and issubclass(member, Exception)):
        return []
    # Numba passes its typing context to a device function first.
    given = inspect.signature(member).parameters.values()
    return [each for each in given if each.name not in ("self", "context")]


def sections(member: Any) -> dict[str, str]:
    """The parts of a docstring in NumPy's style. The first has no title."""
    first, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member) or "", flags=re.M)
    titles, texts = ["", *rest[::2]], [first, *rest[1::2]]
    return {title: text.strip() for title, text in zip(titles, texts, strict=True)}


def entries(section: str) -> list[tuple[str, str, str]]:
    """The names, the type and the meaning of each parameter, attribute or result."""
    found = re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n+ +.*)*)", section, re.M)
    return [(names, kind, " ".join(meaning.split())) for names, kind, meaning in found]
