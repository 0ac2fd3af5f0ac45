"""The programs' sizes and inputs. Each has a graph, and a function in each peer, of its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Array]
Sizes = dict[str, int]
PRESETS = ("tiny", "host", "cuda")
F32 = np.float32


@dataclass(frozen=True)
class Program:
    parameters: str
    values: tuple[tuple[int, ...], ...]  # of the parameters, for each preset
    draw: Callable[..., Inputs]  # takes the parameters, except STEPS
    may_differ: float = 0  # the share of the results that rounding can change altogether

    def sizes(self, preset: str) -> Sizes:
        return dict(zip(self.parameters.split(), self.values[PRESETS.index(preset)], strict=True))

    def inputs(self, preset: str) -> Inputs:
        extents = [size for name, size in self.sizes(preset).items() if name != "STEPS"]
        return self.draw(np.random.default_rng(0), *extents)

    def keywords(self, preset: str) -> Sizes:
        """What a peer's function takes after the inputs."""
        return {name.lower(): n for name, n in self.sizes(preset).items() if name == "STEPS"}


def uniform(*names: str, rank: int = 0, dtype: type = np.float64) -> Callable[..., Inputs]:
    """Inputs of one shape, which is the parameters, or else the only one on `rank` axes."""
    return lambda r, *shape: {name: r.random(shape * (rank or 1), dtype) for name in names}


def rows_and(*vectors: str) -> Callable[..., Inputs]:
    return lambda r, rows, n: {
        "x": r.random((rows, n), F32),
        **{name: r.random(n, F32) for name in vectors},
    }


def dominant(r: np.random.Generator, n: int) -> Array:
    """Symmetric and positive definite, and safe to factorise without pivoting."""
    a = r.random((n, n)) - 0.5
    return np.asarray(a + a.T + 2 * n**0.5 * np.eye(n))


def draw_wave(r: np.random.Generator, n: int) -> Inputs:
    return {"x": r.random((n, n, n), F32), "speed": r.random((n - 2,) * 3, F32) / 2}


def draw_tridiagonal(r: np.random.Generator, *shape: int) -> Inputs:
    below, diagonal, above, b = r.random((4, *shape))
    return {"below": below, "diagonal": diagonal + 2, "above": above, "b": b}


def draw_plane(_: np.random.Generator, n: int) -> Inputs:
    return {"re": np.linspace(-2, 0.6, n), "im": np.linspace(-1.2, 1.2, n)}


def draw_perceptron(r: np.random.Generator, rows: int, n: int) -> Inputs:
    shapes = {"w": (2, n, n), "bias": (2, n), "classes": (n, 16)}
    weights = {name: r.standard_normal(shape, F32) / n**0.5 for name, shape in shapes.items()}
    return {"x": r.standard_normal((rows, n), F32), **weights}


# Larger than the caches, so that these programs can be compared with a copy.
LARGE = ((37, 53), (4096, 4096), (16384, 4096))
COPY = Program("ROWS N", LARGE, rows_and())
STREAMING = ("softmax", "layer_norm", "rms_norm", "transpose")

PROGRAMS = {
    "smoothing_1d": Program("N STEPS", ((53, 5), (100_000, 200), (1_000_000, 500)), uniform("x")),
    "heat_2d": Program("N STEPS", ((23, 5), (500, 150), (1024, 200)), uniform("x", rank=2)),
    "wave_3d": Program("N STEPS", ((11, 5), (100, 30), (192, 50)), draw_wave),
    "acoustics": Program("N STEPS", ((23, 5), (400, 120), (1024, 100)), uniform("x", rank=2)),
    "recursive_filter": Program("N", ((23,), (2000,), (2000,)), uniform("x", rank=2, dtype=F32)),
    "tridiagonal": Program("N SYSTEMS", ((23, 9), (500, 4000), (512, 8192)), draw_tridiagonal),
    "triangular_solve": Program(
        "N", ((23,), (4000,), (2000,)), lambda r, n: {"a": dominant(r, n), "b": r.random(n)}
    ),
    "cholesky": Program("N", ((23,), (700,), (1000,)), lambda r, n: {"a": dominant(r, n)}),
    "lu": Program("N", ((23,), (500,), (1000,)), lambda r, n: {"a": dominant(r, n)}),
    "histogram": Program(
        "N", ((999,), (5_000_000,), (10_000_000,)), lambda r, n: {"x": r.standard_normal(n)}
    ),
    "radial_average": Program("N", ((23,), (2000,), (2048,)), uniform("x", "weight", rank=2)),
    "n_body": Program(
        "N STEPS",
        ((23, 5), (500, 10), (2048, 20)),
        lambda r, n: {"x": r.standard_normal((n, 3)), "mass": r.random(n) / n},
    ),
    "mandelbrot": Program("N STEPS", ((23, 20), (400, 100), (1024, 200)), draw_plane, 1e-3),
    "softmax": Program("ROWS N", LARGE, rows_and()),
    "layer_norm": Program("ROWS N", LARGE, rows_and("gain", "shift")),
    "rms_norm": Program("ROWS N", LARGE, rows_and("gain")),
    "transpose": Program("ROWS N", LARGE, rows_and()),
    "power_iteration": Program(
        "N STEPS",
        ((23, 5), (2000, 10), (4096, 20)),
        lambda r, n: {"a": r.random((n, n)) - 0.5, "x": r.random(n)},
    ),
    "covariance": Program("ROWS N", ((37, 23), (4000, 500), (8192, 1024)), uniform("x")),
    "shortest_paths": Program(
        "N", ((23,), (400,), (1024,)), lambda r, n: {"x": r.integers(1, 1000, (n, n), np.int32)}
    ),
    "perceptron": Program("ROWS N", ((37, 23), (2048, 512), (4096, 1024)), draw_perceptron),
    "prefix_sum": Program("N", ((999,), (8_000_000,), (16_000_000,)), uniform("x")),
    "conjugate_gradient": Program(
        "N STEPS", ((23, 5), (500, 30), (1024, 100)), uniform("b", rank=2)
    ),
}
