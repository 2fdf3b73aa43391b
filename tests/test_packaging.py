"""What a user installs must run the demo away from the checkout."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    [built] = folder.glob("*.whl")
    return built


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def installed_with(name, extras=()):
    """The distributions that installing this one brings."""
    found = {canonicalize_name(name)}
    for requirement in map(Requirement, metadata.requires(name) or ()):
        marker = requirement.marker
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found |= installed_with(requirement.name, requirement.extras)
    return found


def hide_development_tools(site):
    """So that the demo fails if it needs a package that only they bring."""
    brought = installed_with("feedrank")
    owners = metadata.packages_distributions().items()
    hidden = [module for module, names in owners if brought.isdisjoint(map(canonicalize_name, names))]
    assert "pytest" in hidden
    (site / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({hidden}))\n")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_demo_outside_the_checkout(source, tmp_path):
    site = tmp_path / "site"
    # The dependencies come from this environment, so that the test needs no network.
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    run(sys.executable, "-m", "pip", *install, source(tmp_path))
    hide_development_tools(site)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    imported = run(sys.executable, "-c", "import feedrank; print(feedrank.__file__)", **outside)
    assert Path(imported.strip()).is_relative_to(site)
    assert "Page 2" in run(site / "bin" / "feedrank", "demo", **outside)
    assert "CC BY-SA 3.0" in (site / "feedrank" / "sample" / "README.md").read_text()


def test_make_names_the_python_that_it_needs(tmp_path):
    older = tmp_path / "python3"
    older.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -c "import sys; sys.version_info = (3, 14, 8); $2"\n'
    )
    older.chmod(0o755)
    command = ["make", "--no-print-directory", "demo", f"PYTHON={older}", f"VENV={tmp_path / 'venv'}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    [line] = (result.stdout + result.stderr).splitlines()
    assert result.returncode != 0 and "needs Python 3.15" in line


def test_every_dependency_has_a_pin_that_it_allows():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        each for name, group in project["optional-dependencies"].items() if name != "dsi" for each in group
    ]
    for requirement in map(Requirement, project["dependencies"] + extras):
        assert (
            requirement.name == "feedrank"
            or pins[canonicalize_name(requirement.name)] in requirement.specifier
        )
