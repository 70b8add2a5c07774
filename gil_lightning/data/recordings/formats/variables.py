"""Files of named arrays: which of them `data.variable` means, or which are meant without it.

A name is a path such as demos/3/pos. Names that differ only in their numbers are a family, demos/*/pos, and
its members are recordings.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path

import numpy as np

from gil_lightning.data.recordings.files import natural_order
from gil_lightning.data.recordings.names import names_a_recording, period, plain, role, step_power
from gil_lightning.data.recordings.table import hint, shown
from gil_lightning.utils.errors import UserError


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> "Variable":
        return cls(array.shape, array.dtype, lambda: array)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_vector(self) -> bool:
        return self.size in self.shape and len(self.shape) <= 2 and not self.dtype.names


Variables = dict[str, Variable]


def leaf(path: str) -> str:
    return next((part for part in reversed(path.split("/")) if not part.isdigit()), "x")


def is_clock(path: str) -> bool:
    name = leaf(path)
    return (
        role(name) == "time" or period(name) == "year" or plain(name) in ("frame", "frames", "step", "index")
    )


def stated_steps(variables: Variables) -> dict[str, float]:
    """The time step that a single value such as `Ts` or `fs` gives, by the path of its group."""
    steps = {}
    for path, variable in variables.items():
        if variable.size == 1 and variable.dtype.kind in "iuf" and (power := step_power(leaf(path))):
            value = float(np.ravel(variable.load())[0])
            if 0 < value < np.inf:
                steps[path.rpartition("/")[0]] = value**power
    return steps


def named(names: Iterable[str], wanted: str) -> list[str]:
    """The names that match `wanted`: exactly, or else in any case and as a pattern with * and ?."""
    names, pattern = list(names), plain(wanted).replace("[", "[[]")
    return [name for name in names if name == wanted] or [n for n in names if fnmatchcase(plain(n), pattern)]


def families(variables: Variables) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in sorted(variables, key=natural_order):
        found.setdefault(re.sub(r"\d+", "*", path), []).append(path)
    result: dict[str, list[str]] = {}
    for pattern, paths in found.items():
        last = pattern.rpartition("/")[2]
        sizes = {variables[path].size if variables[path].is_vector else path for path in paths}
        numbered = "*" in last and last != "*" and not names_a_recording(last)
        aligned = len(sizes) == 1 or "*" in pattern.removesuffix(last)
        inner = "*" in pattern.removesuffix(last) and re.search(r"\*_?[^\W\d_]", last)
        if numbered and (inner or (aligned and all(variables[path].is_vector for path in paths))):
            for path in paths:  # theta1 and theta2 are two columns, as are robot0_pos and robot1_pos
                parent, slash, own = path.rpartition("/")
                result.setdefault(re.sub(r"\d+", "*", parent) + slash + own, []).append(path)
        else:
            result[pattern] = paths
    return {paths[0] if len(paths) == 1 else pattern: paths for pattern, paths in result.items()}


def listing(variables: Variables) -> str:
    """Each family as the setting that picks it, the likeliest first."""
    found = families(variables)

    def likelihood(name: str) -> tuple[bool, bool, int]:
        first = variables[found[name][0]]
        position = re.search(r"pos|traj|state|demo|path|coord|^xy?z?$", plain(leaf(name)))
        return is_clock(name), not position, -first.size * len(found[name])

    lines = []
    for name in sorted(found, key=likelihood)[:20]:
        count, first = len(found[name]), variables[found[name][0]]
        shape = f"{count:,} arrays such as {first.shape}" if count > 1 else f"shape {first.shape}"
        lines.append(
            f"{shown(name, 80)}, {shape}" if is_clock(name) else f"{hint('variable', name)}, {shape}"
        )
    vectors = {
        name: [variables[p].size for p in paths]
        for name, paths in found.items()
        if variables[paths[0]].is_vector
    }
    sizes = list(vectors.values())
    aligned = [
        name for name in vectors if vectors[name] == max(sizes, key=lambda s: (sizes.count(s), sum(s)))
    ]
    if 2 <= sum(not is_clock(name) for name in aligned) <= 16:
        lines.insert(0, f"{hint('variable', aligned)}, as the columns of one table")
    return "".join(f"\n  {line}" for line in lines) + f"\n  and {len(found) - 20:,} more" * (len(found) > 20)


def _inferred(file: Path, variables: Variables) -> list[list[str]]:
    found = families(variables)
    moving = [name for name, paths in found.items() if not (is_clock(name) and variables[paths[0]].is_vector)]
    if len(moving) == 1:
        return [found[moving[0]]]
    vectors = [name for name, paths in found.items() if all(variables[path].is_vector for path in paths)]
    lengths = [[variables[path].size for path in found[name]] for name in vectors]
    parents = {tuple(path.rpartition("/")[0] for path in paths) for paths in found.values()}
    table = len(parents) == 1 and any(role(leaf(name)) or is_clock(name) for name in vectors)
    table = table and all(length == lengths[0] for length in lengths)
    labels = all(is_clock(name) or role(leaf(name)) == "id" for name in vectors)
    if table and moving and (len(vectors) == len(found) or (labels and len(vectors) == len(found) - 1)):
        return list(found.values())
    raise UserError(f"{file} holds several arrays. Choose with data.variable:{listing(variables)}")


def _matching(file: Path, variables: Variables, wanted: str) -> list[str]:
    """A path, a pattern, a path without its numbers (demos.pos), or the end of one (pos)."""
    found = families(variables)
    if paths := found.get(wanted) or named(variables, wanted):
        return sorted(paths, key=natural_order)
    path = re.sub(r"[./{}()]+", "/", wanted).strip("/")
    bare = {name: re.sub(r"/[\d*]+(?=/|$)", "", name) for name in found}
    if paths := named(variables, path):
        return sorted(paths, key=natural_order)
    ends = [name for name in found if named([bare[name]], path)] or named(found, f"*/{path}")
    if len(ends) > 1:
        among = {p: variables[p] for name in ends for p in found[name]}
        raise UserError(
            f"{file} has {shown(wanted)} in several places. Choose one, or all with "
            f"{hint('variable', f'*/{path}')}:{listing(among)}"
        )
    return found[ends[0]] if ends else []


def choose(file: Path, variables: Variables, wanted: tuple[str, ...] | None) -> list[list[str]]:
    """For each column or block of columns, its arrays: one for each recording, or one for all."""
    variables = {path: v for path, v in variables.items() if v.size > 1}
    if not variables:
        raise UserError(f"{file} holds no arrays of numbers.")
    if not wanted:
        return _inferred(file, variables)
    chosen = []
    for name in wanted:
        group = re.sub(r"[./{}()]+", "/", name).strip("/")
        if paths := _matching(file, variables, name):
            chosen.append(paths)
        elif inside := named(variables, f"{name}/*") or named(variables, f"{group}/*"):
            chosen += _inferred(file, {path: variables[path] for path in inside})
        else:
            raise UserError(f"{file} has no array {shown(name)}. It holds:{listing(variables)}")
    return chosen
