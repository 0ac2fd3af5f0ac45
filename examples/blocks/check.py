#!/usr/bin/env python3
"""Run plate.gk, and compare it with the same steps in NumPy on a plate that is not cut up."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
from gkrt import Toolchain, add_options

GRAPH = Path(__file__).with_name("plate.gk")
LEAST, GROWTH, RATE = 24, 2, 0.2


def edges(blocks: int) -> Any:
    """Where each block begins, and where the last ends."""
    k = np.arange(blocks + 1)
    return k * (LEAST + GROWTH * k)


def without_halos(plate: Any, rows: int, columns: int) -> Any:
    for axis, blocks in enumerate((rows, columns)):
        inner = edges(blocks)[1:-1]
        plate = np.delete(plate, np.concatenate([inner - 1, inner]), axis)
    return plate


def random_plate(rows: int, columns: int) -> Any:
    return np.random.default_rng(1).random((edges(rows)[-1], edges(columns)[-1]), np.float32)


def spread_in_numpy(u: Any, steps: int) -> Any:
    u = u.astype(float)
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] += RATE * (around - 4 * u[1:-1, 1:-1])
    return u[1:-1, 1:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--rows", type=int, default=14)
    parser.add_argument("--columns", type=int, default=16)
    parser.add_argument("--steps", type=int, default=21)
    options = parser.parse_args()
    blocks = options.rows, options.columns
    plan = Toolchain(options.build, options.backend).load(GRAPH, ROWS=blocks[0], COLUMNS=blocks[1])
    plate = random_plate(*blocks)
    wanted = spread_in_numpy(without_halos(plate, *blocks), options.steps)
    plan.write(plate=plate, steps=np.array(options.steps, np.int32))
    plan.run()
    got = without_halos(plan.read("plate", plate), *blocks)[1:-1, 1:-1]
    np.testing.assert_allclose(got, wanted, rtol=1e-5)
    print(f"{options.rows * options.columns} blocks agree with NumPy")


if __name__ == "__main__":
    main()
