"""Our models and objectives, known from their source so that checking a setting imports no torch.

A file `some_name.py` with a class `SomeName` is the kind `some_name`. Its settings are the constructor's
arguments that are written `name: Annotated[type, RULE] = default`, with rules from rules.py.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from gil_lightning.utils import rules
from gil_lightning.utils.rules import Relation, Rule, unknown_key


@dataclass(frozen=True)
class Setting:
    default: Any
    rule: Rule
    relations: tuple[Relation, ...]


@dataclass(frozen=True)
class Spec:
    target: str  # the class, as Hydra names it
    settings: dict[str, Setting]
    ancestors: frozenset[str]

    def checked(self, group: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting, at its default where `values` lacks it."""
        for key in values.keys() - self.settings.keys():
            raise unknown_key(f"{group}.{key}", (f"{group}.{known}" for known in ("name", *self.settings)))
        checked = {
            key: setting.rule.check(f"{group}.{key}", values.get(key, setting.default))
            for key, setting in self.settings.items()
        }
        for key, setting in self.settings.items():
            for relation in setting.relations:
                relation.check(group, key, checked)
        return checked

    def load(self) -> type:
        module, _, name = self.target.rpartition(".")
        return getattr(import_module(module), name)


def _value(node: ast.expr) -> Any:
    return eval(ast.unparse(node), vars(rules).copy())  # of our own source only


def _own_settings(definition: ast.ClassDef) -> tuple[dict[str, Setting], bool]:
    """Those of its constructor, and whether it takes its base's too."""
    for method in definition.body:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            found, (names, defaults) = {}, (method.args.args, method.args.defaults)
            for name, default in zip(names[len(names) - len(defaults) :], defaults, strict=True):
                match name.annotation:
                    case ast.Subscript(ast.Name("Annotated"), ast.Tuple([_, rule, *relations])):
                        found[name.arg] = Setting(_value(default), _value(rule), (*map(_value, relations),))
            return found, method.args.kwarg is not None
    return {}, True


@cache
def specs(package: str, ancestor: str) -> dict[str, Spec]:
    """By kind, the classes of `package` that descend from `ancestor` and are not abstract."""
    found = [
        (file.stem, node)
        for file in sorted(Path(__file__).parents[1].joinpath(package).glob("*.py"))
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    ]
    classes = {node.name: node for _, node in found}

    def described(definition: ast.ClassDef) -> tuple[dict[str, Setting], frozenset[str]]:
        bases = [ast.unparse(base) for base in definition.bases]
        inherited, ancestors = described(classes[bases[0]]) if bases and bases[0] in classes else ({}, ())
        own, takes_inherited = _own_settings(definition)
        return (inherited if takes_inherited else {}) | own, frozenset([*bases, *ancestors])

    named = {
        kind: Spec(f"gil_lightning.{package}.{kind}.{node.name}", *described(node))
        for kind, node in found
        if node.name.lower() == kind.replace("_", "") and "ABC" not in map(ast.unparse, node.bases)
    }
    return {kind: spec for kind, spec in named.items() if ancestor in spec.ancestors}


def models() -> dict[str, Spec]:
    return {kind: found for kind, found in specs("models", "nn.Module").items() if kind != "predictor"}


def objectives() -> dict[str, Spec]:
    return specs("objectives", "Objective")
