"""The products that every linear layer is made of, in tiles that fit the processor's registers.

A matrix here is (pointer, floats between rows, floats between columns).
"""

from typing import Any

from gil_lightning.engines.fused.simd import (
    AVX512,
    LANES,
    Pointer,
    at,
    fma,
    get,
    inline,
    load,
    put,
    registers,
    rolled,
    splat,
    store,
    sum_each,
)

Matrix = Any
ZERO, BIAS, VECTORS = range(3)  # what a product is added to: nothing, a scalar a row, or a matrix of vectors

THIN = LANES // 4  # so few columns are cheaper as dot products than as a vector
OUTER_ROWS, OUTER_COLUMNS = (4, 5) if AVX512 else (2, 5)


@inline
def _tile(
    c: Matrix,
    start: Matrix,
    mode: int,
    a: Matrix,
    b: Matrix,
    depth: int,
    r0: int,
    v0: int,
    rows: int,
    vs: int,
) -> None:
    total, operand = registers(), registers()
    a0, b0 = at(a[0], r0 * a[1]), at(b[0], v0 * b[2])
    s0, c0 = at(start[0], r0 * start[1] + v0 * start[2]), at(c[0], r0 * c[1] + v0 * c[2])
    for r in range(rows):
        for v in range(vs):
            if mode == VECTORS:
                put(total, r * vs + v, load(s0, r * start[1] + v * start[2]))
            else:
                put(total, r * vs + v, splat(s0[r]) if mode == BIAS else splat(0.0))
    for k in range(rolled(depth)):
        for v in range(vs):
            put(operand, v, load(b0, k * b[1] + v * b[2]))
        for r in range(rows):
            scalar = splat(a0[r * a[1] + k * a[2]])
            for v in range(vs):
                put(total, r * vs + v, fma(scalar, get(operand, v), get(total, r * vs + v)))
    for r in range(rows):
        for v in range(vs):
            store(c0, r * c[1] + v * c[2], get(total, r * vs + v))


@inline
def _strip(
    c: Matrix,
    start: Matrix,
    mode: int,
    a: Matrix,
    b: Matrix,
    depth: int,
    rows: int,
    v0: int,
    tall: int,
    vs: int,
) -> None:
    tiles, pairs = rows // tall, rows % tall // 2
    for i in range(rolled(tiles)):
        _tile(c, start, mode, a, b, depth, i * tall, v0, tall, vs)
    for i in range(pairs):
        _tile(c, start, mode, a, b, depth, tiles * tall + 2 * i, v0, 2, vs)
    if rows % tall % 2:
        _tile(c, start, mode, a, b, depth, rows - 1, v0, 1, vs)


@inline
def matmul(c: Matrix, start: Matrix, mode: int, a: Matrix, b: Matrix, shape: Any, tile: Any) -> None:
    """c = start + a @ b, where `a` holds scalars and the others hold vectors.

    `shape` is (rows, depth, vectors) and `tile` is a constant (rows, vectors).
    """
    (rows, depth, vectors), (tall, wide) = shape, tile
    for i in range(rolled(vectors // wide)):
        _strip(c, start, mode, a, b, depth, rows, i * wide, tall, wide)
    for i in range(vectors % wide):
        _strip(c, start, mode, a, b, depth, rows, vectors - 1 - i, tall, 1)


@inline
def _dots_tile(c: Pointer, pitch: int, a: Pointer, b: Pointer, vectors: int, rows: int) -> None:
    total, sums = registers(), registers()
    for i in range(LANES):
        put(total, i, 0.0)
    for v in range(vectors):
        for r in range(rows):
            for j in range(THIN):
                i = r * THIN + j
                put(total, i, fma(get(a, r * vectors + v), get(b, j * vectors + v), get(total, i)))
    put(sums, 0, sum_each(total))
    put(sums, 1, 0.0)
    for r in range(rows):
        store(c, r * pitch, load(c, r * pitch) + load(sums, r * THIN))


@inline
def add_dots(c: Pointer, pitch: int, a: Pointer, b: Pointer, vectors: int, rows: int) -> None:
    """c[r][j] += the dot product of a[r] and b[j], for j < THIN. It spoils the rest of c[r]'s vector."""
    tall = LANES // THIN
    rest = rows % tall
    for r in range(0, rows - rest, tall):
        _dots_tile(at(c, r * pitch), pitch, at(a, r * vectors * LANES), b, vectors, tall)
    if rest:
        _dots_tile(
            at(c, (rows - rest) * pitch), pitch, at(a, (rows - rest) * vectors * LANES), b, vectors, rest
        )


@inline
def _outer_tile(
    g: Pointer, a: Pointer, b: Pointer, widths: Any, blocks: int, rows: int, columns: int
) -> None:
    total, operand = registers(), registers()
    for r in range(rows):
        for c in range(columns):
            put(total, r * columns + c, get(g, r * widths[1] + c))
    for block in range(blocks):
        for r in range(rows):
            put(operand, r, get(a, block * widths[0] + r))
        for c in range(columns):
            x = get(b, block * widths[1] + c)
            for r in range(rows):
                put(total, r * columns + c, fma(x, get(operand, r), get(total, r * columns + c)))
    for r in range(rows):
        for c in range(columns):
            put(g, r * widths[1] + c, get(total, r * columns + c))


@inline
def _outer_strip(
    g: Pointer, a: Pointer, b: Pointer, widths: Any, blocks: int, row: int, rows: int, wide: int
) -> None:
    g, a, rest = at(g, row * widths[1] * LANES), at(a, row * LANES), widths[1] % wide
    for i in range(rolled(widths[1] // wide)):
        offset = i * wide * LANES
        _outer_tile(at(g, offset), a, at(b, offset), widths, blocks, rows, wide)
    if rest:
        offset = (widths[1] - rest) * LANES
        _outer_tile(at(g, offset), a, at(b, offset), widths, blocks, rows, rest)


def outer_tile(rows: int, columns: int) -> tuple[int, int]:
    """A thin matrix gets a long tile, so that as many sums are in flight."""
    total = OUTER_ROWS * OUTER_COLUMNS
    if rows < OUTER_ROWS:
        return rows, total // rows
    return (total // max(2, columns), columns) if columns <= 2 else (OUTER_ROWS, OUTER_COLUMNS)


@inline
def add_outer(g: Pointer, a: Pointer, b: Pointer, widths: Any, blocks: int, tile: Any) -> None:
    """g[i][j] += the sum over blocks of a[block][i] * b[block][j], lane by lane."""
    (tall, wide), rest = tile, widths[0] % tile[0]
    for i in range(rolled(widths[0] // tall)):
        _outer_strip(g, a, b, widths, blocks, i * tall, tall, wide)
    if rest:
        _outer_strip(g, a, b, widths, blocks, widths[0] - rest, rest, wide)


@inline
def _sums_tile(g: Pointer, x: Pointer, vectors: int, rows: int, first: int, count: int) -> None:
    total = registers()
    for v in range(count):
        put(total, v, get(g, first + v))
    for row in range(rows):
        for v in range(count):
            put(total, v, get(total, v) + get(x, row * vectors + first + v))
    for v in range(count):
        put(g, first + v, get(total, v))


@inline
def add_sums(g: Pointer, x: Pointer, vectors: int, rows: int) -> None:
    """g[v] += the sum over rows of x[row][v]: a bias's gradient."""
    for i in range(rolled(vectors // 10)):
        _sums_tile(g, x, vectors, rows, 10 * i, 10)
    _sums_tile(g, x, vectors, rows, vectors - vectors % 10, vectors % 10)
