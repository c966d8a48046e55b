"""Prints the table of opake and its peers. Run nothing else meanwhile."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results.json"
PACKAGES = {"numpy", "torch", "jax", "randomgen", "mkl_random", "opacus", "numba", "jax_privacy"}
PACKAGES |= {"randompack"}

#: Each has a module, `<group>_jobs.py`. These come first in the table, and the others follow.
FIRST = ["limit", "keyed", "generator", "calls", "sizes", "training"]
FOUND = {path.stem.removesuffix("_jobs") for path in ROOT.glob("benchmarks/*_jobs.py")}
GROUPS = FIRST + sorted(FOUND - set(FIRST))

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--only", default="", metavar="PATTERN", help="run the jobs that match")
choice.add_argument("--save", action="store_true", help="keep these groups, and rewrite the docs")
choice.add_argument("--saved", action="store_true", help="print the tables that were kept")
parser.add_argument("--groups", nargs="+", choices=GROUPS, help="set up only these jobs")
options = parser.parse_args()

# Peers size their thread pools on import, and those threads inherit the one core.
all_cores = os.sched_getaffinity(0)
one_core = {max(all_cores)}
os.sched_setaffinity(0, one_core)

import opake  # noqa: E402
from benchmarks import report  # noqa: E402
from benchmarks.timing import ISAS, measure  # noqa: E402


def machine() -> dict[str, str]:
    fields = dict(re.findall(r"(.+?)\s*: (.+)", Path("/proc/cpuinfo").read_text()))
    processor = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        processor += f" (family {fields['cpu family']}, model {fields['model']})"
    installed = {d.name.replace("-", "_"): d.version for d in importlib.metadata.distributions()}
    versions = {name: installed[name] for name in sorted(PACKAGES & installed.keys())}
    python = platform.python_version()
    return {"processor": processor, "Python": python, "opake": opake.__version__, **versions}


def run(group: str) -> list[report.Row]:
    rows = []
    for job in importlib.import_module(f"benchmarks.{group}_jobs").jobs():
        if re.search(options.only, job.name):
            if not rows:
                print(f"\n{report.header(group, machine(), ISAS)}")
            os.sched_setaffinity(0, all_cores if job.threads > 1 else one_core)
            row = {"name": job.name, "count": job.count, "targets": job.targets}
            rows.append(row | ({"budget": job.budget} if job.budget else {}) | measure(job))
            print(report.table_row(rows[-1]), flush=True)
    os.sched_setaffinity(0, one_core)
    return rows


def save(group: str, rows: list[report.Row]) -> None:
    """Each group keeps the machine that it was measured on."""
    results = json.loads(RESULTS.read_text()) | {group: {"machine": machine(), "rows": rows}}
    if group == "keyed":
        from benchmarks.sweep import sweep  # `--saved` works without torch

        results[group]["sweep"] = list(sweep())
    rounded = re.sub(
        r"(?<=: )\d+\.\d+", lambda found: f"{float(found[0]):.4g}", json.dumps(results)
    )
    RESULTS.write_text(rounded.replace('{"name"', '\n{"name"') + "\n")


def write_docs(results: dict[str, Any]) -> None:
    from benchmarks import charts  # `--saved` works without matplotlib

    charts.speed_chart(results, ROOT / "docs/speed.png")
    charts.sweep_chart(results["keyed"], ROOT / "docs/sweep.png")
    page, marker = ROOT / "docs/performance.md", "<!-- results -->"
    before, _, after = page.read_text().split(marker)
    page.write_text(f"{before}{marker}\n{report.summary(results)}\n{marker}{after}")


for group in options.groups or GROUPS:
    if options.saved:
        print(f"\n{report.table(group, json.loads(RESULTS.read_text())[group])}")
    elif options.save:
        save(group, run(group))
    else:
        run(group)
if options.save:
    write_docs(json.loads(RESULTS.read_text()))
