"""The programs in plain NumPy, whose results are the reference on the host."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from programs import Array, Inputs, Sizes


def prepare(name: str, inputs: Inputs, keywords: Sizes) -> Callable[[], Any]:
    return partial(globals()[name], **inputs, **keywords)


def smoothing_1d(x: Array, steps: int) -> Any:
    y = x.copy()
    for _ in range(steps):
        y[1:-1] = 0.25 * (y[:-2] + y[2:]) + 0.5 * y[1:-1]
    return y


def heat_2d(x: Array, steps: int) -> Any:
    y = x.copy()
    for _ in range(steps):
        around = y[:-2, 1:-1] + y[2:, 1:-1] + y[1:-1, :-2] + y[1:-1, 2:]
        y[1:-1, 1:-1] += 0.2 * (around - 4 * y[1:-1, 1:-1])
    return y


def wave_3d(x: Array, speed: Array, steps: int) -> Any:
    now, before, i = x.copy(), x.copy(), slice(1, -1)
    for _ in range(steps):
        middle = now[i, i, i]
        around = now[:-2, i, i] + now[2:, i, i] + now[i, :-2, i] + now[i, 2:, i]
        around += now[i, i, :-2] + now[i, i, 2:]
        before[i, i, i] = 2 * middle - before[i, i, i] + speed * speed * (around - 6 * middle)
        now, before = before, now
    return now


def acoustics(x: Array, steps: int) -> Any:
    y, n = x.copy(), len(x)
    down, right = np.zeros((n + 1, n)), np.zeros((n, n + 1))
    for _ in range(steps):
        down[1:-1] -= 0.5 * (y[1:] - y[:-1])
        right[:, 1:-1] -= 0.5 * (y[:, 1:] - y[:, :-1])
        y -= 0.5 * (down[1:] - down[:-1] + right[:, 1:] - right[:, :-1])
    return y


def recursive_filter(x: Array) -> Any:
    t, y = np.empty_like(x), np.empty_like(x)
    t[:, :2] = x[:, :2]
    for j in range(2, len(x)):
        t[:, j] = 0.25 * x[:, j] + t[:, j - 1] - 0.25 * t[:, j - 2]
    y[:2] = t[:2]
    for i in range(2, len(x)):
        y[i] = 0.25 * t[i] + y[i - 1] - 0.25 * y[i - 2]
    return y


def tridiagonal(below: Array, diagonal: Array, above: Array, b: Array) -> Any:
    ratio, y = np.empty_like(b), np.empty_like(b)
    ratio[0], y[0] = above[0] / diagonal[0], b[0] / diagonal[0]
    for i in range(1, len(b)):
        pivot = diagonal[i] - below[i] * ratio[i - 1]
        ratio[i] = above[i] / pivot
        y[i] = (b[i] - below[i] * y[i - 1]) / pivot
    for i in reversed(range(len(b) - 1)):
        y[i] -= ratio[i] * y[i + 1]
    return y


def triangular_solve(a: Array, b: Array) -> Any:
    y = np.zeros_like(b)
    for i in range(len(b)):
        y[i] = (b[i] - a[i, :i] @ y[:i]) / a[i, i]
    return y


def cholesky(a: Array) -> Any:
    y = np.zeros_like(a)
    for j in range(len(a)):
        column = a[j:, j] - y[j:, :j] @ y[j, :j]
        y[j:, j] = column / np.sqrt(column[0])
    return y


def lu(a: Array) -> Any:
    y = a.copy()
    for k in range(len(a) - 1):
        y[k + 1 :, k] /= y[k, k]
        y[k + 1 :, k + 1 :] -= np.outer(y[k + 1 :, k], y[k, k + 1 :])
    return y


def histogram(x: Array) -> Any:
    return np.histogram(x, bins=256, range=(-4, 4))[0]


def radial_average(x: Array, weight: Array) -> Any:
    rings = len(x) // 2
    offset = np.arange(len(x)) - rings
    radius = np.sqrt(offset[:, None] ** 2 + offset**2)
    ring = np.minimum(radius.astype(np.int64), rings - 1).ravel()
    return np.bincount(ring, (weight * x).ravel()) / np.bincount(ring, weight.ravel())


def n_body(x: Array, mass: Array, steps: int) -> Any:
    y, velocity = x.copy(), np.zeros_like(x)
    for _ in range(steps):
        apart = y[None, :, :] - y[:, None, :]
        squared = (apart * apart).sum(axis=2) + 0.01
        pull = mass / (squared * np.sqrt(squared))
        velocity += 0.01 * (apart * pull[:, :, None]).sum(axis=1)
        y += 0.01 * velocity
    return y


def mandelbrot(re: Array, im: Array, steps: int) -> Any:
    z = c = re + 1j * im[:, None]
    y = np.zeros(c.shape, np.int32)
    for _ in range(steps):
        inside = z.real**2 + z.imag**2 <= 4
        y += inside
        z = np.where(inside, z * z + c, z)
    return y


def softmax(x: Array) -> Any:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def layer_norm(x: Array, gain: Array, shift: Array) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain + shift


def rms_norm(x: Array, gain: Array) -> Any:
    return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5) * gain


def transpose(x: Array) -> Any:
    return x.T.copy()


def copy(x: Array) -> Any:
    return x.copy()


def power_iteration(a: Array, x: Array, steps: int) -> Any:
    for _ in range(steps):
        longer = (a @ x) @ a
        x = longer / np.sqrt(longer @ longer)
    return x


def covariance(x: Array) -> Any:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / (len(x) - 1)


def shortest_paths(x: Array) -> Any:
    for k in range(len(x)):
        x = np.minimum(x, x[:, k, None] + x[k])
    return x


def perceptron(x: Array, w: Array, bias: Array, classes: Array) -> Any:
    e = np.exp(np.tanh(np.tanh(x @ w[0] + bias[0]) @ w[1] + bias[1]) @ classes)
    return e / e.sum(axis=1, keepdims=True)


def prefix_sum(x: Array) -> Any:
    return np.cumsum(x)


def conjugate_gradient(b: Array, steps: int) -> Any:
    padded, y, r, rr = np.pad(b, 1), np.zeros_like(b), b.copy(), np.vdot(b, b)
    p = padded[1:-1, 1:-1]
    for _ in range(steps):
        q = 4 * p - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]
        alpha = rr / (p * q).sum()
        y += alpha * p
        r -= alpha * q
        rr, last = np.vdot(r, r), rr
        p[:] = r + rr / last * p
    return y
