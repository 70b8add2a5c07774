"""The package's floors: nothing imports upward, and no two packages import each other."""

import ast
from functools import cache
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT

BOTTOM = "utils data scores analysis models objectives recipes engines training regression"
MIDDLE = "config store study question workers standings export"
TOP = "report sweep api cli"
FLOORS = {name: floor for floor, names in enumerate((BOTTOM, MIDDLE, TOP)) for name in names.split()}
PACKAGES = sorted(path.parent.name for path in ROOT.glob("gil_lightning/*/__init__.py"))


@cache
def imports(package):
    """The dotted names that it imports anywhere, also inside functions and for type checking."""
    return {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for file in (ROOT / "gil_lightning" / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def used(package):
    ours = (name.split(".")[1] for name in imports(package) if name.startswith("gil_lightning."))
    return {name for name in ours if name in PACKAGES and name != package}


@pytest.mark.parametrize("package", PACKAGES)
def test_nothing_imports_upward(package):
    assert not {name for name in used(package) if FLOORS[name] > FLOORS[package]}


def test_no_packages_import_each_other():
    """Not through a third one either."""
    assert len([*TopologicalSorter({name: used(name) for name in PACKAGES}).static_order()]) == len(PACKAGES)


@pytest.mark.parametrize(
    "package", [name for name in PACKAGES if FLOORS.get(name) == 0] + ["question", "workers"]
)
def test_hydra_stays_on_the_top_floor(package):
    assert not [name for name in imports(package) if name.startswith(("hydra", "omegaconf"))]
