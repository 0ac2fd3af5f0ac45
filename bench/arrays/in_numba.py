"""The programs for Numba, as loops. Those whose passes are independent and long use prange."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange
from programs import F32, Array, Inputs, Sizes

# NumPy's rule for division by zero needs no test, and so lets loops be vectorised.
compiled = njit(parallel=True, cache=True, error_model="numpy")
COLUMNS = 256  # that one thread takes at a time, in a recurrence down the columns
TILE = 32
PARTS = get_num_threads()  # of an array whose results are combined afterwards


def prepare(name: str, inputs: Inputs, keywords: Sizes) -> Callable[[], Any]:
    return partial(compiled(globals()[name]), *inputs.values(), *keywords.values())


def smoothing_1d(x: Array, steps: int) -> Any:
    y, new = x.copy(), x.copy()
    for _ in range(steps):
        for i in prange(len(x) - 2):
            new[i + 1] = 0.25 * (y[i] + y[i + 2]) + 0.5 * y[i + 1]
        y, new = new, y
    return y


def heat_2d(x: Array, steps: int) -> Any:
    y, new, n = x.copy(), x.copy(), len(x)
    for _ in range(steps):
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                around = y[i - 1, j] + y[i + 1, j] + y[i, j - 1] + y[i, j + 1]
                new[i, j] = y[i, j] + 0.2 * (around - 4 * y[i, j])
        y, new = new, y
    return y


def wave_3d(x: Array, speed: Array, steps: int) -> Any:
    now, before, n = x.copy(), x.copy(), len(x)
    for _ in range(steps):
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                for k in range(1, n - 1):
                    middle, c = now[i, j, k], speed[i - 1, j - 1, k - 1]
                    around = now[i - 1, j, k] + now[i + 1, j, k] + now[i, j - 1, k]
                    around += now[i, j + 1, k] + now[i, j, k - 1] + now[i, j, k + 1]
                    change = c * c * (around - F32(6) * middle)
                    before[i, j, k] = F32(2) * middle - before[i, j, k] + change
        now, before = before, now
    return now


def acoustics(x: Array, steps: int) -> Any:
    y, n = x.copy(), len(x)
    down, right = np.zeros((n + 1, n)), np.zeros((n, n + 1))
    for _ in range(steps):
        for i in prange(n):
            if i > 0:
                for j in range(n):
                    down[i, j] -= 0.5 * (y[i, j] - y[i - 1, j])
            for j in range(1, n):
                right[i, j] -= 0.5 * (y[i, j] - y[i, j - 1])
        for i in prange(n):
            for j in range(n):
                y[i, j] -= 0.5 * (down[i + 1, j] - down[i, j] + right[i, j + 1] - right[i, j])
    return y


def recursive_filter(x: Array) -> Any:
    y, n, quarter = np.empty_like(x), len(x), F32(0.25)
    for i in prange(n):
        y[i, 0], y[i, 1] = x[i, 0], x[i, 1]
        for j in range(2, n):
            y[i, j] = quarter * x[i, j] + y[i, j - 1] - quarter * y[i, j - 2]
    for strip in prange(-(-n // COLUMNS)):
        t = y[:, strip * COLUMNS : (strip + 1) * COLUMNS]
        for i in range(2, n):
            for j in range(t.shape[1]):
                t[i, j] = quarter * t[i, j] + t[i - 1, j] - quarter * t[i - 2, j]
    return y


def tridiagonal(below: Array, diagonal: Array, above: Array, b: Array) -> Any:
    ratio, y, (n, systems) = np.empty_like(b), np.empty_like(b), b.shape
    for strip in prange(-(-systems // COLUMNS)):
        first, end = strip * COLUMNS, min((strip + 1) * COLUMNS, systems)
        for j in range(first, end):
            ratio[0, j], y[0, j] = above[0, j] / diagonal[0, j], b[0, j] / diagonal[0, j]
        for i in range(1, n):
            for j in range(first, end):
                pivot = diagonal[i, j] - below[i, j] * ratio[i - 1, j]
                ratio[i, j] = above[i, j] / pivot
                y[i, j] = (b[i, j] - below[i, j] * y[i - 1, j]) / pivot
        for i in range(n - 2, -1, -1):
            for j in range(first, end):
                y[i, j] -= ratio[i, j] * y[i + 1, j]
    return y


def triangular_solve(a: Array, b: Array) -> Any:
    y = np.zeros(len(b))
    for i in range(len(b)):
        y[i] = (b[i] - np.vdot(a[i, :i], y[:i])) / a[i, i]  # too short to share among threads
    return y


def cholesky(a: Array) -> Any:
    y, n = np.zeros_like(a), len(a)
    for j in range(n):
        y[j, j] = np.sqrt(a[j, j] - np.vdot(y[j, :j], y[j, :j]))
        for i in prange(j + 1, n):
            y[i, j] = (a[i, j] - np.vdot(y[i, :j], y[j, :j])) / y[j, j]
    return y


def lu(a: Array) -> Any:
    y, n = a.copy(), len(a)
    for k in range(n - 1):
        for i in prange(k + 1, n):
            factor = y[i, k] / y[k, k]
            y[i, k] = factor
            row, pivots = y[i, k + 1 :], y[k, k + 1 :]
            for j in range(len(row)):
                row[j] -= factor * pivots[j]
    return y


def histogram(x: Array) -> Any:
    counts = np.zeros((PARTS, 256), np.int64)
    for part in prange(PARTS):
        for value in x[len(x) * part // PARTS : len(x) * (part + 1) // PARTS]:
            if -4 <= value <= 4:
                counts[part, min(int((value + 4) * 32), 255)] += 1
    return counts.sum(axis=0)


def radial_average(x: Array, weight: Array) -> Any:
    n, rings = len(x), len(x) // 2
    totals, weights = np.zeros((PARTS, rings)), np.zeros((PARTS, rings))
    for part in prange(PARTS):
        for i in range(n * part // PARTS, n * (part + 1) // PARTS):
            for j in range(n):
                ring = min(int(np.sqrt((i - rings) ** 2 + (j - rings) ** 2)), rings - 1)
                totals[part, ring] += weight[i, j] * x[i, j]
                weights[part, ring] += weight[i, j]
    return totals.sum(axis=0) / weights.sum(axis=0)


def n_body(x: Array, mass: Array, steps: int) -> Any:
    y, velocity = x.copy(), np.zeros_like(x)
    for _ in range(steps):
        for i in prange(len(x)):
            ax = ay = az = 0.0
            for j in range(len(x)):
                dx, dy, dz = y[j, 0] - y[i, 0], y[j, 1] - y[i, 1], y[j, 2] - y[i, 2]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * np.sqrt(squared))
                ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
            velocity[i, 0] += 0.01 * ax
            velocity[i, 1] += 0.01 * ay
            velocity[i, 2] += 0.01 * az
        y += 0.01 * velocity
    return y


def mandelbrot(re: Array, im: Array, steps: int) -> Any:
    y = np.empty((len(im), len(re)), np.int32)
    for i in prange(len(im)):
        for j in range(len(re)):
            z = c = complex(re[j], im[i])
            count = 0
            while count < steps and z.real**2 + z.imag**2 <= 4:
                z = z * z + c
                count += 1
            y[i, j] = count
    return y


def softmax(x: Array) -> Any:
    y = np.empty_like(x)
    for i in prange(len(x)):
        greatest, total = x[i].max(), F32(0)
        for j in range(x.shape[1]):
            y[i, j] = np.exp(x[i, j] - greatest)
            total += y[i, j]
        for j in range(x.shape[1]):
            y[i, j] /= total
    return y


def layer_norm(x: Array, gain: Array, shift: Array) -> Any:
    y, n = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        mean = F32(x[i].sum() / n)
        for j in range(n):
            y[i, j] = x[i, j] - mean
        scale = F32(1 / np.sqrt(np.vdot(y[i], y[i]) / n + 1e-5))
        for j in range(n):
            y[i, j] = y[i, j] * scale * gain[j] + shift[j]
    return y


def rms_norm(x: Array, gain: Array) -> Any:
    y, n = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        scale = F32(1 / np.sqrt(np.vdot(x[i], x[i]) / n + 1e-5))
        for j in range(n):
            y[i, j] = x[i, j] * scale * gain[j]
    return y


def transpose(x: Array) -> Any:
    rows, n = x.shape
    y = np.empty((n, rows), x.dtype)
    for strip in prange(-(-n // TILE)):
        for first in range(0, rows, TILE):
            for j in range(strip * TILE, min((strip + 1) * TILE, n)):
                for i in range(first, min(first + TILE, rows)):
                    y[j, i] = x[i, j]
    return y


def copy(x: Array) -> Any:
    y = np.empty_like(x)
    for i in prange(len(x)):
        for j in range(x.shape[1]):
            y[i, j] = x[i, j]
    return y


def power_iteration(a: Array, x: Array, steps: int) -> Any:
    y = x.copy()
    for _ in range(steps):
        longer = (a @ y) @ a
        y = longer / np.sqrt(longer @ longer)
    return y


def covariance(x: Array) -> Any:
    mean, centred = x.sum(axis=0) / len(x), np.empty_like(x)
    for i in prange(len(x)):
        for j in range(len(mean)):
            centred[i, j] = x[i, j] - mean[j]
    return centred.T @ centred / (len(x) - 1)


def shortest_paths(x: Array) -> Any:
    y, n = x.copy(), len(x)
    for k in range(n):
        onward = y[k].copy()
        for i in prange(n):
            there = y[i, k]
            for j in range(n):
                y[i, j] = min(y[i, j], np.int32(there + onward[j]))
    return y


def perceptron(x: Array, w: Array, bias: Array, classes: Array) -> Any:
    for layer in range(2):
        x = x @ w[layer]
        for i in prange(len(x)):
            for j in range(x.shape[1]):
                x[i, j] = np.tanh(x[i, j] + bias[layer, j])
    y = np.exp(x @ classes)
    for i in prange(len(y)):
        y[i] /= y[i].sum()
    return y


def prefix_sum(x: Array) -> Any:
    y = np.empty_like(x)
    bounds, totals = np.arange(PARTS + 1) * len(x) // PARTS, np.zeros(PARTS + 1)
    for part in prange(PARTS):
        totals[part + 1] = x[bounds[part] : bounds[part + 1]].sum()
    starts = np.cumsum(totals)
    for part in prange(PARTS):
        total = starts[part]
        for i in range(bounds[part], bounds[part + 1]):
            total += x[i]
            y[i] = total
    return y


def conjugate_gradient(b: Array, steps: int) -> Any:
    n, y, r, q, rr = len(b), np.zeros_like(b), b.copy(), np.empty_like(b), (b * b).sum()
    p = np.zeros((n + 2, n + 2))
    p[1:-1, 1:-1] = b
    for _ in range(steps):
        pq = new = 0.0
        for i in prange(n):
            for j in range(n):
                around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
                q[i, j] = 4 * p[i + 1, j + 1] - around
                pq += p[i + 1, j + 1] * q[i, j]
        alpha = rr / pq
        for i in prange(n):
            for j in range(n):
                y[i, j] += alpha * p[i + 1, j + 1]
                r[i, j] -= alpha * q[i, j]
                new += r[i, j] * r[i, j]
        beta, rr = new / rr, new
        for i in prange(n):
            for j in range(n):
                p[i + 1, j + 1] = r[i, j] + beta * p[i + 1, j + 1]
    return y
