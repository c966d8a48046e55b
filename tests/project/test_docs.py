"""The manual's examples run, and its links resolve."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE = "opake", "_ext", "tests", "tools", "benchmarks", "examples"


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


def prose(page):
    return "".join(page.read_text().split("```")[::2])


def anchors(page):
    titles = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_code_cites_pages_that_exist():
    sources = [path for folder in CODE for path in ROOT.glob(f"{folder}/**/*.*")]
    texts = [path.read_text() for path in sources if path.suffix in (".py", ".pyx", ".c", ".h")]
    cited = set(re.findall(r"docs/[\w/-]+\.md", " ".join(texts)))
    assert len(cited) > 10
    assert [name for name in cited if not (ROOT / name).exists()] == []
