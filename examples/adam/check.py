#!/usr/bin/env python3
"""Run three steps of adam.gk on a small model, and compare them with NumPy."""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
from gkrt import Toolchain, add_options

GRAPH = Path(__file__).with_name("adam.gk")
C, VOCABULARY, POSITIONS = 32, 128, 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--layers", type=int, default=83)
    options = parser.parse_args()
    toolchain = Toolchain(options.build, options.backend)
    plan = toolchain.load(
        GRAPH, LAYERS=options.layers, C=C, VOCABULARY=VOCABULARY, POSITIONS=POSITIONS
    )
    size = options.layers * (12 * C * C + 13 * C) + (VOCABULARY + POSITIONS + 2) * C
    p, *gradients = np.random.default_rng(1).standard_normal((4, size), np.float32)
    wanted, m, v = p.astype(float), np.zeros(size), np.zeros(size)
    plan.write(p=p)
    for t, g in enumerate(gradients, 1):
        plan.write(g=g)
        plan.run()
        m += 0.1 * (g - m)
        v += 0.001 * (g * g - v)
        wanted -= 1e-3 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(plan.read("p", p), wanted, rtol=0, atol=2e-6)
    print(f"{12 * options.layers + 4} tensors agree with NumPy")


if __name__ == "__main__":
    main()
