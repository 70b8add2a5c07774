"""The library knows nothing of what stands on it."""

import ast

import pytest
from helpers import ROOT

LOWER = ("training", "engines", "models", "objectives", "scores", "analysis", "data", "regression")
UPPER = ("cli", "sweep", "search", "config", "study", "store", "report", "api")


@pytest.mark.parametrize("package", LOWER)
def test_nothing_imports_upward(package):
    files = list((ROOT / "gil_lightning" / package).rglob("*.py"))
    imported = {
        f"{node.module}.{alias.name}." if isinstance(node, ast.ImportFrom) else f"{alias.name}."
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    forbidden = ("hydra.", "omegaconf.", *(f"gil_lightning.{name}." for name in UPPER))
    assert files and not [name for name in imported if name.startswith(forbidden)]
