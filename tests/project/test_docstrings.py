"""Every public function documents its parameters and has an example that runs."""

import inspect
import re

import pytest

from tests.support.fresh_interpreter import run
from tools import public_api, write_api_reference

MODULES = public_api.modules()

# Examples change the process: torch's settings, the threads, and onnx's schemas.
RUN_EXAMPLES = """
import doctest, os
from tools import public_api
os.chdir(os.environ["FOLDER"])
runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
for module in public_api.modules():
    for name, member in [(module.__name__, module), *public_api.members(module)]:
        text = member.__doc__ or ""
        runner.run(doctest.DocTestParser().get_doctest(text, dict(vars(module)), name, None, 0))
print("tried", runner.tries, "failed", runner.failures)
"""


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_parameters_and_examples_are_there(module):
    assert module.__doc__
    for name, member in public_api.members(module):
        sections = public_api.sections(member)
        assert sections[""], name
        assert not sections[""].startswith("None"), name
        listed = sections.get("Parameters") or sections.get("Attributes", "")
        explained = [names for names, _, meaning in public_api.entries(listed) if meaning]
        documented = re.findall(r"\w+", " ".join(explained))
        assert sorted(documented) == sorted(p.name for p in public_api.parameters(member)), name
        if callable(member) and not inspect.isclass(member):
            assert ">>>" in sections.get("Examples", ""), name


def test_the_examples_run(tmp_path):
    report = run(RUN_EXAMPLES, prelude="", FOLDER=str(tmp_path), GLOO_SOCKET_IFNAME="lo")
    assert re.fullmatch(r"tried \d{3,} failed 0", report), report


def test_the_reference_is_current():
    written = {path: path.read_text() for path in write_api_reference.FOLDER.iterdir()}
    assert written == write_api_reference.pages(), "run python -m tools.write_api_reference"
