"""Writes the headers that the C engine includes from ``generated/``."""

from collections.abc import Iterable
from pathlib import Path

from opake._backends.emitters import scalar_c, vector_c
from opake._backends.emitters.programs import Program, Step
from opake._core import coefficients
from opake._core.control import Body
from opake._core.distribution import (
    COARSE_FLAG,
    EXCESS_FLAG,
    SWITCH_FLAG,
    Distribution,
    Transformed,
)
from opake._core.dtypes import TYPES, ElementType
from opake._core.transforms import RARE_BITS, RARE_MARK, TAIL_TURNS, TAIL_WORD, TRANSFORMS


def write_headers(distributions: Iterable[Distribution], directory: Path) -> list[Path]:
    """Generate the C code of these distributions, and return the paths of its files."""
    book = _Book(distributions)
    recipes = [book.recipe(each, TYPES[name]) for each, name in book.listed]
    stages = [f"STAGE({n}) {text}" for text, n in book.stages.items()]
    names = _braced(f"NAMED(stage_{n})" for n in book.stages.values())
    headers = {
        "coefficients.h": _coefficients(),
        "transforms.h": _transforms(book),
        "stages.h": [
            *stages,
            f"static stage_kernel *const NAMED(stages)[] = {names};",
        ],
        "recipes.h": [
            *[text.replace("NAME", name) for text, name in book.definitions.items()],
            "const recipe RECIPES[] = {",
            *[f"    {recipe}," for recipe in recipes],
            "    {NULL},\n};",
        ],
    }
    paths = [directory / "generated" / name for name in headers]
    for path, parts in zip(paths, headers.values(), strict=True):
        guard = [] if path.name == "stages.h" else ["#pragma once"]  # That one is included twice.
        write_if_changed(path, [f"/* Written by {__name__}. */", *guard, *parts])
    return paths


def write_if_changed(path: Path, lines: list[str]) -> None:
    """A file that would not change is left alone, so that nothing is built again."""
    text = "\n".join([*lines, ""])
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def _braced(items: Iterable[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "0") + "}"


def _designated(fields: dict[str, object]) -> str:
    return _braced(f".{name} = {value}" for name, value in fields.items())


def _coefficients() -> list[str]:
    lines = []
    for name, value in vars(coefficients).items():
        kind = "float" if name.endswith("_32") else "double"
        if isinstance(value, float):
            lines.append(f"static const {kind} {name} = {value.hex()};")
        elif isinstance(value, tuple) and isinstance(value[0], float):
            lines.append(f"static const {kind} {name}[] = {_braced(map(float.hex, value))};")
    return lines


def _transforms(book: "_Book") -> list[str]:
    rows = TRANSFORMS.values()
    ids = [*[each.name.upper() for each in rows], "TRANSFORM_COUNT"]
    facts = [_braced([each.words, each.working_size, each.alignment]) for each in rows]
    kernels = ["NULL" if each.is_private else each.name for each in rows]
    return [
        f"typedef enum {_braced(ids)} transform_id;",
        "typedef struct { int words, working_size, alignment; } transform_facts;",
        f"static const transform_facts TRANSFORM_FACTS[] = {_braced(facts)};",
        f"#define TRANSFORM_KERNELS {_braced(kernels)}",
        f"enum {{ TAIL_WORD = {TAIL_WORD}, TAIL_TURNS = {TAIL_TURNS} }};",
        f"#define RARE_MARK {RARE_MARK:#x}u\n#define RARE_BITS {RARE_BITS:#x}u",
        f"#define SWITCH_FLAG {SWITCH_FLAG:#x}u",
        f"#define COARSE_FLAG {COARSE_FLAG:#x}u",
        f"#define EXCESS_FLAG {EXCESS_FLAG:#x}u",
        *[f"enum {{ MOST_{name} = {count} }};" for name, count in book.most.items()],
    ]


class _Book:
    """Collects the recipes' code. What several share is written once."""

    def __init__(self, distributions: Iterable[Distribution]) -> None:
        self.listed = [(each, name) for each in distributions for name in each.types]
        self.stages: dict[str, int] = {}
        self.definitions: dict[str, str] = {}
        self.most: dict[str, int] = {}

    def recipe(self, distribution: Distribution, element: ElementType) -> str:
        record, kinds = distribution.record(element), distribution.operand_kinds
        own = distribution.parameters
        parameters = [own.index(distribution.parameter_of(n)) for n in range(len(kinds))]
        self._make_room("OPERANDS", len(kinds))
        self._make_room("SETUP_VALUES", len(record.setup))
        flags = [record.flags]
        fields: dict[str, object] = {
            "distribution": f'"{distribution.name}"',
            "type": f'"{element.name}"',
            "format": _braced([f"'{element.letter}'", element.size]),
            "operand_count": len(kinds),
            "is_real": _braced(int(kind == "real") for kind in kinds),
            "parameter": _braced(parameters),
            "check": self._define(scalar_c.check_function(record.flags)),
            "check_stage": self._stage(
                vector_c.stage(record.operands, scalar_c.in_order(flags), flags)
            ),
            "set_up": self._define(scalar_c.setup_function(record.setup)),
            "setup_count": len(record.setup),
        }
        if isinstance(record.result, Transformed):
            transform, setup = record.result.transform, record.setup
            standard = None if distribution.adds else transform.standard_parameters
            fields |= {
                "setup_stage": self._stage(
                    vector_c.stage(record.operands[:2], scalar_c.in_order(setup), setup)
                ),
                "transform": transform.name.upper(),
                "other_transform": (record.result.other or transform).name.upper(),
                "adds": int(distribution.adds),
                "has_standard_form": int(standard is not None),
                "standard_parameters": _braced(standard or ()),
            }
        elif not isinstance(record.result, Body):
            parts = [part for part in record.result if isinstance(part, Distribution)]
            fields |= {
                "setup_stage": "NO_STAGE",
                "vector": type(record.result).__name__.upper(),
                "parts": _braced(f"RECIPES + {self.listed.index((p, p.types[0]))}" for p in parts),
                "sums_to_one": int(bool(getattr(record.result, "excess", None))),
                "saturates": 1,
            }
        else:
            fields |= {
                "setup_stage": "NO_STAGE",
                "program": self._program(Program(record.operands, record.result, self._stage)),
                "draw": self._define(scalar_c.draw_function(record.result)),
                "saturates": int(not distribution.signed),
            }
        return _designated(fields)

    def _make_room(self, name: str, count: int) -> None:
        self.most[name] = max(self.most.get(name, 1), count)

    def _stage(self, text: str) -> int:
        return self.stages.setdefault(text, len(self.stages))

    def _define(self, text: str) -> str:
        return self.definitions.setdefault(text, f"part_{len(self.definitions)}")

    def _program(self, program: Program) -> str:
        rows = "".join([f"    {self._step(step)},\n" for step in program.steps])
        steps = self._define(f"static const formula_step NAME[] = {{\n{rows}}};")
        sizes = len(program.steps), program.column_count, program.result, program.most_held
        return "&" + self._define(
            f"static const formula_program NAME = {_braced([steps, *sizes])};"
        )

    def _step(self, step: Step) -> str:
        self._make_room("COLUMNS_A_STEP", max(map(len, step.columns.values())))
        lists = {
            name: f"COLUMNS({len(ids)}, {', '.join(map(str, ids))})"
            for name, ids in step.columns.items()
            if ids
        }
        return _designated({"kind": f"{step.kind}_STEP", **step.numbers, **lists})
