"""A linear map made of small dense parts, for batches of points and inside compiled code."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from surveytao.arrays import Floats, Ints

# Reading the matrices is the cost, so they are stored in single precision. The stored values
# define the map and all arithmetic is in double precision, so nothing is approximated.
type Singles = NDArray[np.float32]

_compiled = numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")


class LinearMap(NamedTuple):
    """Starting from x = z, each part in turn sets `x[rows] = matrix @ x[rows + links]`.

    `mean` is added at the end. Coordinates that are in no part pass through.
    """

    mean: Floats
    columns: Ints  # each part's rows, then its links
    shapes: Ints  # each part's matrix shape
    values: Singles  # the matrices, row by row

    @classmethod
    def pack(cls, mean: Floats, parts: list[tuple[Ints, Floats]]) -> "LinearMap":
        """Build from (rows followed by links, matrix) pairs."""
        return cls(
            mean,
            np.concatenate([np.empty(0, np.int64), *(columns for columns, _ in parts)]),
            np.array([matrix.shape for _, matrix in parts], np.int64).reshape(-1, 2),
            np.concatenate([[], *(matrix.ravel() for _, matrix in parts)], dtype=np.float32),
        )

    @classmethod
    def identity(cls, size: int) -> "LinearMap":
        return cls.pack(np.zeros(size), [])

    def parts(self) -> list[tuple[Ints, Floats]]:
        """Invert `pack`."""
        columns = np.split(self.columns, np.cumsum(self.shapes[:, 1]))
        values = np.split(self.values.astype(float), np.cumsum(self.shapes.prod(axis=1)))
        return [(columns[k], values[k].reshape(shape)) for k, shape in enumerate(self.shapes)]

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
def forward(z: Floats, mean: Floats, index: Ints, shapes: Ints, values: Singles) -> Floats:
    """`LinearMap.apply` for one point."""
    x, given = z.copy(), np.empty(len(z))
    at = start = 0
    for k in range(len(shapes)):
        rows, columns = shapes[k, 0], shapes[k, 1]
        own, matrix = index[at:], values[start : start + rows * columns].reshape(rows, columns)
        for j in range(columns):
            given[j] = x[np.uint64(own[j])]
        # Four rows at a time share their loads; at the end the last row is repeated.
        for i in range(0, rows, 4):
            i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            a = b = c = d = 0.0
            for j in range(columns):
                a += matrix[i, j] * given[j]
                b += matrix[i1, j] * given[j]
                c += matrix[i2, j] * given[j]
                d += matrix[i3, j] * given[j]
            x[own[i]], x[own[i1]], x[own[i2]], x[own[i3]] = a, b, c, d
        at, start = at + columns, start + rows * columns
    for j in range(len(x)):
        x[j] += mean[j]
    return x


@_compiled
def backward(gradient: Floats, mean: Floats, index: Ints, shapes: Ints, values: Singles) -> Floats:
    """Turn a gradient in x into the gradient in z."""
    out, given, total = gradient.copy(), np.empty(len(mean) + 3), np.zeros(len(mean))
    at, start = len(index), len(values)
    for k in range(len(shapes) - 1, -1, -1):
        rows, columns = shapes[k, 0], shapes[k, 1]
        at, start = at - columns, start - rows * columns
        own, matrix = index[at:], values[start : start + rows * columns].reshape(rows, columns)
        for i in range(rows):
            given[i], out[np.uint64(own[i])] = out[np.uint64(own[i])], 0.0
        given[rows] = given[rows + 1] = given[rows + 2] = 0.0
        for i in range(0, rows, 4):
            i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            a, b, c, d = given[i], given[i + 1], given[i + 2], given[i + 3]
            for j in range(columns):
                total[j] += (
                    a * matrix[i, j] + b * matrix[i1, j] + c * matrix[i2, j] + d * matrix[i3, j]
                )
        for j in range(columns):
            out[np.uint64(own[j])] += total[j]
            total[j] = 0.0
    return out
