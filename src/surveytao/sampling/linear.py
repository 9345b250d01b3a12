"""A linear map made of small dense parts, for batches of points and inside compiled code."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from surveytao.arrays import Floats, Ints

# Reading the matrices is the cost, so they are stored in 16 bits. The stored values define the map
# and all arithmetic is in double precision, so the posterior is not approximated.
type Shorts = NDArray[np.int16]

_compiled = numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")


def quantise(matrix: Floats) -> tuple[Floats, Shorts]:
    """A unit for each row, and the row in whole numbers of it."""
    unit = _largest(matrix, 1) / np.iinfo(np.int16).max
    return unit, np.rint(matrix / unit[:, None]).astype(np.int16)


def _largest(matrix: Floats, axis: int) -> Floats:
    return np.abs(matrix).max(axis=axis, initial=1e-100)


class LinearMap(NamedTuple):
    """Starting from x = z, each part in turn sets `x[rows] = matrix @ x[rows + links]`.

    `mean` is added at the end. Coordinates that are in no part pass through.
    """

    mean: Floats
    columns: Ints  # each part's rows, then its links
    shapes: Ints  # each part's matrix shape
    values: Shorts  # the matrices, row by row
    units: Floats  # for each of `columns`: that of the column, and that of the row if it is one

    @classmethod
    def pack(cls, mean: Floats, parts: list[tuple[Ints, Floats]]) -> "LinearMap":
        """Build from (rows followed by links, matrix) pairs."""
        values, units = [np.empty(0, np.int16)], [np.empty((0, 2))]
        for _, matrix in parts:
            across = _largest(matrix, 0)
            down, whole = quantise(matrix / across)
            values.append(whole.ravel())
            units.append(np.c_[across, np.resize(down, len(across))])
        return cls(
            mean,
            np.concatenate([np.empty(0, np.int64), *(columns for columns, _ in parts)]),
            np.array([matrix.shape for _, matrix in parts], np.int64).reshape(-1, 2),
            np.concatenate(values),
            np.concatenate(units),
        )

    @classmethod
    def identity(cls, size: int) -> "LinearMap":
        return cls.pack(np.zeros(size), [])

    def parts(self) -> list[tuple[Ints, Floats]]:
        """Invert `pack`."""
        parts, at, start = [], 0, 0
        for rows, columns in self.shapes:
            whole = self.values[start : start + rows * columns].reshape(rows, columns)
            across, down = self.units[at : at + columns].T
            parts.append((self.columns[at : at + columns], down[:rows, None] * whole * across))
            at, start = at + columns, start + rows * columns
        return parts

    def apply(self, z: Floats) -> Floats:
        """Map points, one per row."""
        x = z.T.copy()
        for columns, matrix in self.parts():
            x[columns[: len(matrix)]] = matrix @ x[columns]
        return np.add(x.T, self.mean, order="C")

    def invert(self, x: Floats) -> Floats:
        z = (x - self.mean).T.copy()
        for columns, matrix in reversed(self.parts()):
            rows, links = np.split(columns, [len(matrix)])
            own = z[rows] - matrix[:, len(rows) :] @ z[links]
            z[rows] = np.linalg.solve(matrix[:, : len(rows)], own)
        return z.T.copy()


@_compiled
def dot_rows(
    values: Any, start: int, rows: int, columns: int, x: Floats, at: int, out: Floats, to: int
) -> None:
    """`out[to:] = matrix @ x[at:]`, for the matrix that begins at `values[start]`."""
    # Four rows at a time share their loads; at the end the last row is repeated.
    for i in range(0, rows, 4):
        i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        r0, r1, r2, r3 = _starts(start, columns, i, i1, i2, i3)
        a = b = c = d = 0.0
        for j in range(np.uint64(columns)):
            given = x[np.uint64(at) + j]
            a += values[r0 + j] * given
            b += values[r1 + j] * given
            c += values[r2 + j] * given
            d += values[r3 + j] * given
        out[to + i], out[to + i1], out[to + i2], out[to + i3] = a, b, c, d


@_compiled
def add_rows(
    values: Any, start: int, rows: int, columns: int, x: Floats, at: int, out: Floats, to: int
) -> None:
    """`out[to:] += x[at:] @ matrix`."""
    for i in range(0, rows, 4):
        i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        r0, r1, r2, r3 = _starts(start, columns, i, i1, i2, i3)
        a, b = x[at + i], x[at + i1] * (i1 > i)
        c, d = x[at + i2] * (i2 > i1), x[at + i3] * (i3 > i2)
        for j in range(np.uint64(columns)):
            out[np.uint64(to) + j] += (
                a * values[r0 + j] + b * values[r1 + j] + c * values[r2 + j] + d * values[r3 + j]
            )


@_compiled
def _starts(start: int, columns: int, i: int, j: int, k: int, m: int) -> tuple[Any, ...]:
    """Unsigned, which spares numba's test for negative indices and lets the loops vectorise."""
    return (
        np.uint64(start + i * columns),
        np.uint64(start + j * columns),
        np.uint64(start + k * columns),
        np.uint64(start + m * columns),
    )


@_compiled
def forward(
    z: Floats, mean: Floats, index: Ints, shapes: Ints, values: Shorts, units: Floats
) -> Floats:
    """`LinearMap.apply` for one point."""
    x, given, result = z.copy(), np.empty(len(z)), np.empty(len(z))
    at = start = 0
    for k in range(len(shapes)):
        rows, columns = shapes[k, 0], shapes[k, 1]
        for j in range(columns):
            c = np.uint64(at + j)
            given[j] = x[np.uint64(index[c])] * units[c, 0]
        dot_rows(values, start, rows, columns, given, 0, result, 0)
        for i in range(rows):
            c = np.uint64(at + i)
            x[np.uint64(index[c])] = result[i] * units[c, 1]
        at, start = at + columns, start + rows * columns
    for j in range(len(x)):
        x[j] += mean[j]
    return x


@_compiled
def backward(
    gradient: Floats, mean: Floats, index: Ints, shapes: Ints, values: Shorts, units: Floats
) -> None:
    """Turn a gradient in x into the gradient in z, in place."""
    given, total = np.empty(len(mean)), np.zeros(len(mean))
    at, start = len(index), len(values)
    for k in range(len(shapes) - 1, -1, -1):
        rows, columns = shapes[k, 0], shapes[k, 1]
        at, start = at - columns, start - rows * columns
        for i in range(rows):
            c = np.uint64(at + i)
            given[i] = gradient[np.uint64(index[c])] * units[c, 1]
            gradient[np.uint64(index[c])] = 0.0
        add_rows(values, start, rows, columns, given, 0, total, 0)
        for j in range(columns):
            c = np.uint64(at + j)
            gradient[np.uint64(index[c])] += total[j] * units[c, 0]
            total[j] = 0.0
