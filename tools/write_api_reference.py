"""Writes docs/api from the docstrings."""

import inspect
import re
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tools import public_api

FOLDER = public_api.ROOT / "docs/api"
NOTICE = "<!-- Written by `python -m tools.write_api_reference`. Change the docstrings instead. -->"

#: These only offer again what another module documents.
ALIASES = {"opake.generator", "opake.random.types"}

#: Functions whose docstrings say this differ only as their draws do, so one stands for all.
TWINS = "Element `index` of", "as a torch operator, with the same bits. No argument"
SHOWN_TWINS = "gamma", "gamma_float64"

#: A parameter that this many functions of a page describe alike is given once, at the top.
SHARED_BY = 10

#: Callers catch these, or pass them to NumPy. Other bases are internal.
NAMED_BASES = Exception, np.random.Generator, np.random.BitGenerator, np.random.RandomState

Entry = tuple[str, str, str]


def _markdown(text: str) -> str:
    """Outside code, Markdown would read a power as emphasis."""
    return re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", text.replace("``", "`"))


def _prose(text: str) -> str:
    words, prompt, example = text.partition(">>>")
    return _markdown(words) + (f"```pycon\n{prompt}{example}\n```" if prompt else "")


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


def _list(entries: list[Entry]) -> str:
    lines = []
    for names, kind, meaning in entries:
        label = f"`{names}`" + (f" ({_markdown(kind)})" if kind else "")
        item = f"- {label}{': ' if meaning else ''}{_markdown(meaning)}"
        lines.append(_wrapped(item, "  "))
    return "\n".join(lines)


def _signature(name: str, member: Any) -> str:
    bare = [each.replace(annotation=each.empty) for each in public_api.parameters(member)]
    text = name + (str(inspect.Signature(bare)) if callable(member) else "")
    return re.sub(r"<class '(?:numpy\.)?(\w+)'>", r"\1", text)


def _described(name: str, member: Any, shared: list[Entry]) -> list[str]:
    level = "####" if "." in name else "###"
    parts = [f"{level} {name}", *[_wrapped(f"`{_signature(name, member)}`")] * callable(member)]
    for title, text in public_api.sections(member).items():
        if title in ("", "Examples"):
            parts.append(_prose(text.removeprefix(f"{_signature(name, member)}\n\n")))
        elif entries := [each for each in public_api.entries(text) if each not in shared]:
            parts += [f"{title}:"] * (title != "Parameters") + [_list(entries)]
    return parts


def _link(label: str, heading: str) -> str:
    return f"[{label}](#{heading.lower().replace('.', '')})"


def _inheritance(member: Any, links: list[str]) -> list[str]:
    """The bases that a user can name, and links to the members that stand under another class."""
    packages = {base: base.__module__.split("._")[0] for base in getattr(member, "__bases__", ())}
    bases = [
        f"`{package}.{base.__name__}`".replace("builtins.", "")
        for base, package in packages.items()
        if issubclass(base, NAMED_BASES)
    ]
    lines = {"A subclass of": " and ".join(bases), "It also has": ", ".join(links)}
    return [_wrapped(f"{start} {names}.") for start, names in lines.items() if names]


def _section(module: ModuleType) -> list[str]:
    whole, brief, headings, inherited = [], [], {}, defaultdict(list)
    for name, member in public_api.members(module):
        summary = " ".join(public_api.sections(member)[""].split())
        function = getattr(member, "__func__", member)
        if any(words in summary for words in TWINS) and name not in SHOWN_TWINS:
            brief.append(_wrapped(f"- `{_signature(name, member)}`", "  "))
        elif headings.setdefault(function, name) == name:
            whole.append((name, member))
        else:
            owner, own = name.split(".")
            inherited[owner].append(_link(own, headings[function]))
    counts = Counter(
        entry
        for _, member in whole
        for entry in public_api.entries(public_api.sections(member).get("Parameters", ""))
    )
    shared = [entry for entry, count in counts.items() if count >= SHARED_BY]
    parts = [f"## {module.__name__}", _prose(inspect.getdoc(module) or "")]
    if tops := sorted((name for name, _ in whole if "." not in name), key=str.lower):
        parts.append(_wrapped(", ".join(_link(name, name) for name in tops)))
    if shared:
        parts += ["Unless a function says otherwise, its parameters mean this:", _list(shared)]
    for name, member in whole:
        parts += _described(name, member, shared) + _inheritance(member, inherited[name])
    if brief:
        title = "### The other draws"
        parts += [
            title,
            "Their parameters are those of [opake.random](random.md).",
            "\n".join(brief),
        ]
    return parts


def pages() -> dict[Path, str]:
    grouped = defaultdict(list)
    for module in public_api.modules():
        if module.__name__ not in ALIASES:
            grouped[module.__name__.split(".")[:2][-1]].append(module)
    texts = {
        name: [part for each in group for part in _section(each)] for name, group in grouped.items()
    }
    rows = [
        f"| [{group[0].__name__}]({name}.md) | {_markdown(group[0].__doc__.splitlines()[0])} |"
        for name, group in grouped.items()
    ]
    texts["README"] = [
        "# API reference",
        _wrapped(
            "An example uses the names of its own module without importing them. The guides "
            "describe [the array that a draw on a GPU returns](../gpu.md#a-new-array), and "
            "[`RESERVED_TAGS`](../keys.md#strings-name-the-use-integers-count)."
        ),
        "\n".join(["| Module | |", "|---|---|", *rows]),
    ]
    return {
        FOLDER / f"{name}.md": "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in texts.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text)
