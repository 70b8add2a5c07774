"""Writes LLVM's text: counters, vectors, loops and functions.

No instruction has a fast-math flag, so a NaN shows, and the bits of a result follow from the text alone.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from gil_lightning.engines.fused.back.machine import LANES

FLOATS, INTS, FLAGS = (f"<{LANES} x {kind}>" for kind in ("float", "i32", "i1"))


@dataclass(frozen=True)
class Int:
    """A 64-bit register plus a constant, which so ends up in an address."""

    code: "Code"
    name: str
    plus: int = 0

    def __add__(self, other: Any) -> "Int":
        if not isinstance(other, Int):
            return Int(self.code, self.name, self.plus + int(other))
        return Int(self.code, self.code.pure(f"add i64 {self.name}, {other.name}"), self.plus + other.plus)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Int):
            return self.code.whole("mul", self, other)
        if other in (0, 1):
            return self if other else 0
        return Int(self.code, self.code.pure(f"mul i64 {self.name}, {other}"), self.plus * int(other))

    def __sub__(self, other: Any) -> "Int":
        return self + other * -1

    def __and__(self, other: int) -> "Int":
        return self.code.whole("and", self, other)

    def __floordiv__(self, power_of_two: int) -> "Int":
        return self.code.whole("ashr", self, power_of_two.bit_length() - 1)

    def __str__(self) -> str:
        return self.code.pure(f"add i64 {self.name}, {self.plus}") if self.plus else self.name

    __radd__, __rmul__ = __add__, __mul__


def _operator(name: str, swapped: bool = False) -> Any:
    def apply(x: "Vec", other: Any) -> "Vec":
        a, b = (x.code.vec(other), x) if swapped else (x, x.code.vec(other))
        return Vec(x.code, x.code.pure(f"{name} {FLOATS} {a}, {b}"))

    return apply


@dataclass(frozen=True)
class Vec:
    """A vector of floats. A comparison gives the name of a vector of flags."""

    code: "Code"
    name: str

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("fadd", "fsub", "fmul", "fdiv"))
    __rsub__, __rtruediv__ = _operator("fsub", True), _operator("fdiv", True)
    __lt__, __le__, __gt__, equals, differs = (
        _operator(f"fcmp {r}") for r in ("olt", "ole", "ogt", "oeq", "une")
    )

    def __neg__(self) -> "Vec":
        return Vec(self.code, self.code.pure(f"fneg {FLOATS} {self}"))

    def __str__(self) -> str:
        return self.name

    def call(self, intrinsic: str, *others: Any) -> "Vec":
        args = [f"{FLOATS} {self.code.vec(x)}" for x in (self, *others)]
        return Vec(self.code, self.code.call(FLOATS, f"llvm.{intrinsic}.v{LANES}f32", *args))

    def fma(self, factor: Any, term: Any) -> "Vec":
        return self.call("fmuladd", factor, term)

    def choose(self, yes: Any, no: Any) -> "Vec":
        """Of a comparison: `yes` in the lanes where it holds, and `no` in the others."""
        code = self.code
        return Vec(
            code, code.pure(f"select {FLAGS} {self}, {FLOATS} {code.vec(yes)}, {FLOATS} {code.vec(no)}")
        )

    @property
    def bits(self) -> str:
        return self.code.pure(f"bitcast {FLOATS} {self} to {INTS}")


class Variable:
    """A vector that changes within a loop."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code, self.slot = code, code.stack(1)
        self.value = value

    @property
    def value(self) -> Vec:
        return self.code.load(self.slot)

    @value.setter
    def value(self, value: Any) -> None:
        self.code.store(self.slot, self.code.vec(value))


class Module:
    def __init__(self) -> None:
        self.parts: dict[str, None] = {}

    def add(self, template: str) -> str:
        """Returns the name that it puts for NAME. Equal things are kept once."""
        name = "@f" + hashlib.sha1(template.encode()).hexdigest()[:16]
        self.parts[template.replace("NAME", name, 1)] = None
        return name

    def __str__(self) -> str:
        return "\n".join(self.parts)


class Code:
    """The body of a function."""

    lane_numbers = "<" + ", ".join(f"i32 {lane}" for lane in range(LANES)) + ">"

    def __init__(self, module: Module) -> None:
        self.module, self._count = module, 0
        self.parameters: list[str] = []
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._known: list[dict[str, str]] = [{}]  # what has been computed, in each enclosing loop
        self._exits: list[str] = []

    def _name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def parameter(self, kind: str) -> str:
        self.parameters.append(f"{kind} {(name := self._name())}")
        return name

    def function(self, name: str = "internal void NAME", inline: bool = False) -> str:
        body = "\n".join([*self._entry, *self._lines, "ret void"])
        wide = '"min-legal-vector-width"="512" "prefer-vector-width"="512" "no-stack-arg-probe"'
        tuning = '"tune-cpu"="generic"'  # for Zen, LLVM would reorder our instructions, and cost a tenth
        calling = f"{'alwaysinline' if inline else 'noinline'} nounwind"
        return f"define {name}({', '.join(self.parameters)}) {calling} {wide} {tuning} {{\n{body}\n}}"

    def do(self, text: str) -> None:
        self._lines.append(text)

    def get(self, text: str) -> str:
        self.do(f"{(name := self._name())} = {text}")
        return name

    def pure(self, text: str) -> str:
        for known in self._known:
            if text in known:
                return known[text]
        name = self._known[-1][text] = self.get(text)
        return name

    def interleaved(self, function: Callable[..., Vec], *operands: Iterable[Any]) -> list[Vec]:
        """Maps a function that stores nothing, and lets its calls take turns, an instruction each.

        A processor looks only so far ahead, and would wait on one long chain after another.
        """
        lines, chains, results = self._lines, [], []
        for each in list(zip(*operands, strict=True)):
            self._lines = []
            self._known.append({})
            results.append(function(*each))
            self._known.pop()
            chains.append(self._lines)
        self._lines = lines
        lines += [line for turn in zip_longest(*chains) for line in turn if line]
        return results

    def call(self, result: str, name: str, *args: str) -> str:
        kinds = [arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args]
        self.module.parts[f"declare {result} @{name}({', '.join(kinds)})"] = None
        text = f"call {result} @{name}({', '.join(args)})"
        if result != "void":
            return self.pure(text)
        self.do(text)
        return ""

    def whole(self, op: str, x: Any, y: Any) -> Int:
        """An integer instruction, or smin or smax."""
        if op in ("smin", "smax"):
            return Int(self, self.call("i64", f"llvm.{op}.i64", f"i64 {x}", f"i64 {y}"))
        return Int(self, self.pure(f"{op} i64 {x}, {y}"))

    def vec(self, x: Any) -> Vec:
        if isinstance(x, Vec):
            return x
        return Vec(self, f"splat (float 0x{struct.pack('>d', np.float32(x)).hex()})")

    def ints(self, op: str, x: str, y: str | int) -> str:
        return self.pure(f"{op} {INTS} {x}, {y if isinstance(y, str) else f'splat (i32 {y})'}")

    def from_bits(self, bits: str) -> Vec:
        return Vec(self, self.pure(f"bitcast {INTS} {bits} to {FLOATS}"))

    def shuffle(self, x: Any, y: Any, picks: Sequence[int], kind: str = FLOATS) -> str:
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        return self.pure(f"shufflevector {kind} {x}, {kind} {y}, <{len(picks)} x i32> <{mask}>")

    def spread(self, scalar: str, kind: str) -> str:
        vector = f"<{LANES} x {kind}>"
        first = self.pure(f"insertelement {vector} poison, {kind} {scalar}, i32 0")
        return self.pure(f"shufflevector {vector} {first}, {vector} poison, {INTS} zeroinitializer")

    def integers(self, value: Any) -> str:
        """A counter in every lane, as 32 bits."""
        return self.spread(self.pure(f"trunc i64 {value} to i32"), "i32")

    def extreme(self, op: str, x: str, y: str) -> str:
        """smin or smax, of two vectors of integers."""
        return self.call(INTS, f"llvm.{op}.v{LANES}i32", f"{INTS} {x}", f"{INTS} {y}")

    def at(self, pointer: str, index: Any, kind: str = "float") -> str:
        if isinstance(index, Int):
            pointer, index = self.pure(f"getelementptr {kind}, ptr {pointer}, i64 {index.name}"), index.plus
        return self.pure(f"getelementptr {kind}, ptr {pointer}, i64 {index}") if index else pointer

    def stack(self, vectors: int) -> str:
        self._entry.append(f"{(name := self._name())} = alloca [{vectors} x {FLOATS}]")
        return name

    def load(self, pointer: str, index: Any = 0, count: int = LANES) -> Vec:
        """Loads `count` floats. A single one goes to every lane."""
        kind = "float" if count == 1 else f"<{count} x float>"
        value = self.get(f"load {kind}, ptr {self.at(pointer, index)}, align 4")
        if count == 1:
            return Vec(self, self.spread(value, "float"))
        picks = [min(lane, count) for lane in range(LANES)]
        return Vec(self, value if count == LANES else self.shuffle(value, "zeroinitializer", picks, kind))

    def repeated(self, pointer: str, index: Any, count: int) -> Vec:
        """Loads 1, 2 or 4 floats, which then repeat over the lanes."""
        kind = f"<{count} x float>"
        value = self.get(f"load {kind}, ptr {self.at(pointer, index)}, align 4")
        return Vec(self, self.shuffle(value, "poison", [lane % count for lane in range(LANES)], kind))

    def store(self, pointer: str, value: Vec, index: Any = 0, count: int = LANES) -> None:
        part = value if count == LANES else self.shuffle(value, "poison", range(count))
        self.do(f"store <{count} x float> {part}, ptr {self.at(pointer, index)}, align 4")

    def integer(self, pointer: str, index: Any = 0, kind: str = "i64") -> Int:
        value = self.get(f"load {kind}, ptr {self.at(pointer, index, kind)}")
        return Int(self, value if kind == "i64" else self.pure(f"sext {kind} {value} to i64"))

    def pointer(self, table: str, index: Any) -> str:
        return self.get(f"load ptr, ptr {self.at(table, index, 'i64')}")

    def table(self, values: np.ndarray, index: Any) -> Any:
        if not isinstance(index, Int):
            return int(values[index])
        items = ", ".join(f"i32 {value}" for value in values)
        return self.integer(
            self.module.add(f"NAME = internal constant [{len(values)} x i32] [{items}]"), index, "i32"
        )

    def _label(self, name: str) -> None:
        self.do(f"{name[1:]}:")

    @contextmanager
    def when(self, flag: str) -> Iterator[None]:
        then, after = self._name(), self._name()
        self.do(f"br i1 {flag}, label {then}, label {after}")
        self._label(then)
        self._known.append({})
        yield
        self._known.pop()
        self.do(f"br label {after}")
        self._label(after)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        """Emits a loop over range(start, stop, step), and yields its counter."""
        if not (isinstance(start, Int) or isinstance(stop, Int)) and len(range(start, stop, step)) == 1:
            yield start
            return
        start, stop, test = str(start), str(stop), f"icmp {'slt' if step > 0 else 'sgt'} i64"
        before, body, latch, after, index, following = (self._name() for _ in range(6))
        self.do(f"br label {before}")
        self._label(before)
        self.do(f"br i1 {self.get(f'{test} {start}, {stop}')}, label {body}, label {after}")
        self._label(body)
        self.do(f"{index} = phi i64 [{start}, {before}], [{following}, {latch}]")
        self._known.append({})
        self._exits.append(after)
        yield Int(self, index)
        self._known.pop()
        self._exits.pop()
        self.do(f"br label {latch}")
        self._label(latch)
        self.do(f"{following} = add nsw i64 {index}, {step}")
        self.do(f"br i1 {self.get(f'{test} {following}, {stop}')}, label {body}, label {after}")
        self._label(after)

    def leave_unless(self, flag: str) -> None:
        """Leaves the innermost loop unless the flag is set."""
        self.do(f"br i1 {flag}, label {(rest := self._name())}, label {self._exits[-1]}")
        self._label(rest)

    def tiles(self, count: int, most: int, span: int = 1) -> Iterator[list[tuple[Any, int]]]:
        """Covers range(count) with pieces (first, length <= span), up to `most` at a time."""
        pieces = -(-count // span)
        size = span * -(-pieces // -(-pieces // most))
        whole = count // size * size
        if whole:
            with self.loop(0, whole, size) as first:
                yield [(first + i, span) for i in range(0, size, span)]
        if whole < count:
            yield [(i, min(span, count - i)) for i in range(whole, count, span)]
