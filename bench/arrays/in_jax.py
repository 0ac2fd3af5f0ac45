"""The programs for jax.jit. A slice cannot follow a loop's index there, so triangles are masked."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from programs import Inputs, Sizes

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # gkc needs memory too
jax.config.update("jax_enable_x64", True)

Array = Any
# Unrolling spreads the cost of a pass of XLA's loop, and spares it copies of what the loop carries.
loop = partial(lax.fori_loop, unroll=4)
scan = partial(lax.scan, unroll=8)


def configure(backend: str, allows_tf32: bool) -> None:
    jax.config.update("jax_platforms", "cuda" if backend == "cuda" else "cpu")
    jax.config.update("jax_default_matmul_precision", "default" if allows_tf32 else "highest")


def prepare(name: str, inputs: Inputs, keywords: Sizes) -> Callable[[], Any]:
    arrays = [jax.device_put(array) for array in inputs.values()]
    compiled = jax.jit(partial(globals()[name], **keywords)).lower(*arrays).compile()
    return lambda: compiled(*arrays).block_until_ready()


def smoothing_1d(x: Array, steps: int) -> Array:
    def step(_: Array, y: Array) -> Array:
        return jnp.concatenate([y[:1], 0.25 * (y[:-2] + y[2:]) + 0.5 * y[1:-1], y[-1:]])

    return loop(0, steps, step, x)


def heat_2d(x: Array, steps: int) -> Array:
    def step(_: Array, y: Array) -> Array:
        around = y[:-2, 1:-1] + y[2:, 1:-1] + y[1:-1, :-2] + y[1:-1, 2:]
        return y + jnp.pad(0.2 * (around - 4 * y[1:-1, 1:-1]), 1)

    return loop(0, steps, step, x)


def wave_3d(x: Array, speed: Array, steps: int) -> Array:
    def step(_: Array, both: Array) -> Array:
        (now, before), i = both, slice(1, -1)
        middle = now[i, i, i]
        around = now[:-2, i, i] + now[2:, i, i] + now[i, :-2, i] + now[i, 2:, i]
        around += now[i, i, :-2] + now[i, i, 2:]
        after = 2 * middle - before[i, i, i] + speed * speed * (around - 6 * middle)
        return before.at[i, i, i].set(after), now

    return loop(0, steps, step, (x, x))[0]


def acoustics(x: Array, steps: int) -> Array:
    def step(_: Array, fields: Array) -> Array:
        y, down, right = fields
        down -= jnp.pad(0.5 * (y[1:] - y[:-1]), ((1, 1), (0, 0)))
        right -= jnp.pad(0.5 * (y[:, 1:] - y[:, :-1]), ((0, 0), (1, 1)))
        return y - 0.5 * (down[1:] - down[:-1] + right[:, 1:] - right[:, :-1]), down, right

    n = len(x)
    return loop(0, steps, step, (x, jnp.zeros((n + 1, n)), jnp.zeros((n, n + 1))))[0]


def recursive_filter(x: Array) -> Array:
    def step(last: Array, row: Array) -> Array:
        new = 0.25 * row + last[1] - 0.25 * last[0]
        return (last[1], new), new

    def down_columns(t: Array) -> Array:
        return jnp.concatenate([t[:2], scan(step, (t[0], t[1]), t[2:])[1]])

    return down_columns(down_columns(x.T).T)


def tridiagonal(below: Array, diagonal: Array, above: Array, b: Array) -> Array:
    def eliminate(last: Array, row: Array) -> Array:
        below, diagonal, above, b = row
        pivot = diagonal - below * last[0]
        new = above / pivot, (b - below * last[1]) / pivot
        return new, new

    def substitute(last: Array, row: Array) -> Array:
        new = row[1] - row[0] * last
        return new, new

    zeros = jnp.zeros_like(b[0])
    rows = scan(eliminate, (zeros, zeros), (below, diagonal, above, b))[1]
    return scan(substitute, zeros, rows, reverse=True)[1]


def triangular_solve(a: Array, b: Array) -> Array:
    def step(i: Array, y: Array) -> Array:
        return y.at[i].set((b[i] - a[i] @ y) / a[i, i])  # y[i:] is still zero

    return loop(0, len(b), step, jnp.zeros_like(b))


def cholesky(a: Array) -> Array:
    def step(j: Array, y: Array) -> Array:
        column = a[:, j] - y @ y[j]  # y[:, j:] is still zero
        return y.at[:, j].set(jnp.where(jnp.arange(len(a)) >= j, column / jnp.sqrt(column[j]), 0))

    return loop(0, len(a), step, jnp.zeros_like(a))


def lu(a: Array) -> Array:
    def step(k: Array, y: Array) -> Array:
        is_later = jnp.arange(len(a)) > k
        factors = jnp.where(is_later, y[:, k] / y[k, k], 0)
        column = jnp.where(is_later, factors, y[:, k])
        return (y - jnp.outer(factors, jnp.where(is_later, y[k], 0))).at[:, k].set(column)

    return loop(0, len(a) - 1, step, a)


def histogram(x: Array) -> Array:
    return jnp.histogram(x, bins=256, range=(-4, 4))[0]


def radial_average(x: Array, weight: Array) -> Array:
    rings = len(x) // 2
    offset = jnp.arange(len(x)) - rings
    radius = jnp.sqrt(offset[:, None] ** 2 + offset**2)
    total = partial(jnp.bincount, jnp.minimum(radius.astype(int), rings - 1).ravel(), length=rings)
    return total((weight * x).ravel()) / total(weight.ravel())


def n_body(x: Array, mass: Array, steps: int) -> Array:
    def step(_: Array, both: Array) -> Array:
        y, velocity = both
        apart = y[None, :, :] - y[:, None, :]
        squared = (apart * apart).sum(axis=2) + 0.01
        pull = mass / (squared * jnp.sqrt(squared))
        velocity += 0.01 * (apart * pull[:, :, None]).sum(axis=1)
        return y + 0.01 * velocity, velocity

    return loop(0, steps, step, (x, jnp.zeros_like(x)))[0]


def mandelbrot(re: Array, im: Array, steps: int) -> Array:
    def step(_: Array, both: Array) -> Array:
        y, z = both
        inside = z.real**2 + z.imag**2 <= 4
        return y + inside, jnp.where(inside, z * z + c, z)

    c = re + 1j * im[:, None]
    return loop(0, steps, step, (jnp.zeros(c.shape, jnp.int32), c))[0]


def softmax(x: Array) -> Array:
    return jax.nn.softmax(x, axis=1)


def layer_norm(x: Array, gain: Array, shift: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred * lax.rsqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain + shift


def rms_norm(x: Array, gain: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(axis=1, keepdims=True) + 1e-5) * gain


def transpose(x: Array) -> Array:
    return x.T


def copy(x: Array) -> Array:
    return jnp.copy(x)


def power_iteration(a: Array, x: Array, steps: int) -> Array:
    def step(_: Array, y: Array) -> Array:
        longer = (a @ y) @ a
        return longer / jnp.sqrt(longer @ longer)

    return loop(0, steps, step, x)


def covariance(x: Array) -> Array:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / (len(x) - 1)


def shortest_paths(x: Array) -> Array:
    return loop(0, len(x), lambda k, y: jnp.minimum(y, y[:, k, None] + y[k]), x)


def perceptron(x: Array, w: Array, bias: Array, classes: Array) -> Array:
    e = jnp.exp(jnp.tanh(jnp.tanh(x @ w[0] + bias[0]) @ w[1] + bias[1]) @ classes)
    return e / e.sum(axis=1, keepdims=True)


def prefix_sum(x: Array) -> Array:
    return jnp.cumsum(x)


def conjugate_gradient(b: Array, steps: int) -> Array:
    def step(_: Array, state: Array) -> Array:
        y, r, p, rr = state
        padded = jnp.pad(p, 1)
        q = 4 * p - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]
        alpha = rr / (p * q).sum()
        r -= alpha * q
        new = (r * r).sum()
        return y + alpha * p, r, r + new / rr * p, new

    return loop(0, steps, step, (jnp.zeros_like(b), b, b, (b * b).sum()))[0]
