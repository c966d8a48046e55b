"""The manual's examples run, its links resolve, and every public name is documented."""

import doctest
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_NAMES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.glob("opake/**/*.py")
]
MODULES = sorted(name for each in _NAMES if "._" not in (name := each.removesuffix(".__init__")))


def examples(page):
    pattern = r"(?<!<!-- needs a GPU -->\n)^```python\n(.*?)^```"
    return re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)


def run(script, directory):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join([*examples(page), "print('reached the end')"]))
    assert run("page.py", tmp_path).endswith("reached the end\n")


def test_the_demo_finds_the_same_bits(tmp_path):
    output = run(ROOT / "examples" / "demo.py", tmp_path)
    assert (output.count("True"), output.count("False")) == (3, 0)


def test_one_population_of_the_epidemic_replays_alone(tmp_path):
    output = run(ROOT / "examples" / "sir_populations.py", tmp_path)
    assert output.endswith("True\n")
    # A branching process from three cases dies out about this often.
    assert 1 < float(output.partition("%")[0]) < 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = "".join(page.read_text().split("```")[::2])
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", MODULES)
def test_public_names_have_docstrings_whose_examples_run(name):
    module = importlib.import_module(name)
    members = [getattr(module, member) for member in module.__all__]
    documented = [module, *filter(callable, members)]
    for owner in filter(inspect.isclass, members):
        methods = [value for member, value in vars(owner).items() if not member.startswith("_")]
        documented += filter(callable, methods)
    runner = doctest.DocTestRunner()
    for item in documented:
        assert item.__doc__, item
        assert not item.__doc__.startswith("None"), item
        test = doctest.DocTestParser().get_doctest(item.__doc__, dict(vars(module)), name, None, 0)
        assert runner.run(test).failed == 0
