"""Each way to install, as a user would go about it."""

import sys
import tarfile
import zipfile
from pathlib import PurePath

import pytest

from opake import __version__
from tests import reference
from tests.loops.test_header import check_every_function
from tests.platforms.installs import ROOT, copy_checkout, new_venv, readme_example, run


@pytest.fixture
def git_url(tmp_path):
    checkout = copy_checkout(tmp_path / "repository")
    run("git", "init", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test", cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])  # the wheel was built from the sdist
def test_the_readme_example_runs_with_numpy_alone(request, tmp_path, source):
    python = new_venv(tmp_path / "venv", request.getfixturevalue(source))
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    installed = {path.name.split("-")[0] for path in packages.glob("*.dist-info")}
    assert installed - {"pip", "setuptools"} == {"numpy", "opake_rng"}
    assert not list(packages.glob("_ext*"))
    run(python, "-W", "error", "-c", readme_example(), cwd=tmp_path)


def test_a_cython_extension_builds_against_the_installed_wheel(wheel, tmp_path):
    python = new_venv(tmp_path / "venv", wheel, "cython", "setuptools")
    (tmp_path / "user.pyx").write_text(
        "from opake cimport bernoulli_bool, gamma_float64, poisson_int64\n"
        "cdef double x\n"
        "with nogil:\n"
        "    x = gamma_float64(1, 2, 3, 2.5, 1)\n"
        "print(x, poisson_int64(1, 2, 3, 40), bernoulli_bool(1, 2, 3, 1))\n"
    )
    (tmp_path / "setup.py").write_text(
        "import opake, setuptools\n"
        "from Cython.Build import cythonize\n"
        "paths = [opake.get_include()]\n"
        "user = setuptools.Extension('user', ['user.pyx'], include_dirs=paths)\n"
        "setuptools.setup(py_modules=[], ext_modules=cythonize(user, include_path=paths))\n"
    )
    run(python, "setup.py", "build_ext", "--inplace", cwd=tmp_path)
    gamma = reference.gamma(1, 2, reference.indices(4), "float64", a=2.5, scale=1)[3]
    count = reference.poisson(1, 2, reference.indices(4), "int64", lam=40)[3]
    assert run(python, "-c", "import user", cwd=tmp_path) == f"{gamma} {count} True\n"


def test_the_header_is_exact_under_clang(tmp_path):
    check_every_function("clang", tmp_path)


def test_the_wheel_holds_the_package_its_types_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {PurePath(name) for name in archive.namelist()}
    assert {name.parts[0] for name in names} == {"opake", f"opake_rng-{__version__}.dist-info"}
    patterns = ["*.py", "*.pyi", "py.typed", "opake.h", "opake.pxd"]
    sources = {path.relative_to(ROOT) for p in patterns for path in (ROOT / "opake").rglob(p)}
    modules = {name for name in names if name.suffix == ".so"}
    assert {name for name in names if name.parts[0] == "opake"} == sources | modules
    assert PurePath("opake/py.typed") in names
    stubs = {name.stem for name in names if name.suffix == ".pyi"}
    assert {name.name.split(".")[0] for name in modules} <= stubs


def test_the_sdist_holds_no_generated_code(sdist):
    with tarfile.open(sdist) as archive:
        names = {PurePath(*PurePath(member.name).parts[1:]) for member in archive}
    kinds = ".c", ".h", ".h.in", ".pyx", ".pxd", ".so"
    native = {name for name in names if name.name.endswith(kinds)}
    assert native == {path.relative_to(ROOT) for path in ROOT.glob("_ext/**/*.*")}


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    # Without site-packages, the editable install of this checkout cannot step in.
    with pytest.raises(AssertionError, match=r"ImportError: .* not built.* `make build`"):
        run(sys.executable, "-S", "-c", "import opake", cwd=copy_checkout(tmp_path))


def test_make_runs_the_demo_in_a_fresh_checkout_and_rebuilds_only_what_changed(tmp_path):
    checkout = copy_checkout(tmp_path / "a checkout")  # The compiler escapes that space.
    # An outer make would pass its own variables down.
    make = ["env", "-u", "MAKEFLAGS", "make", "VENV=.venv", f"PYTHON={sys.executable}"]
    run(*make, "demo", cwd=checkout)

    def outputs():
        files = [*checkout.glob("build/objects/**/*.o"), *checkout.glob("opake/**/*.so")]
        return {(path, path.stat().st_mtime_ns) for path in files}

    def rebuilt(name, old, new):
        before, source = outputs(), checkout / name
        source.write_text(source.read_text().replace(old, new, 1))
        assert "pip" not in run(*make, "build", cwd=checkout)
        return {path.name.split(".")[0] for path, _ in outputs() - before}

    assert rebuilt("opake/_core/formula.py", "\n\n", "\n\n\n") == set()
    assert rebuilt("_ext/engine/packing.h", "\n", "\n\n") == {"packing", "fill", "engine"}
    assert rebuilt("_ext/opake/_core/eager.pyx", "\n", "\n\n") == {"eager"}
    # A failure shows what was compiled again, without the wait for the kernels.
    with pytest.raises(AssertionError, match=r"missing\.h: No such file"):
        run(*make, "build", cwd=checkout, CFLAGS="-include missing.h")
    emitter = checkout / "opake/_backends/emitters/c_sources.py"
    emitter.write_text(emitter.read_text().replace('"#pragma once"', '"#error generated anew"'))
    with pytest.raises(AssertionError, match="generated anew"):
        run(*make, "build", cwd=checkout)
