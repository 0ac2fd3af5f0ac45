#!/usr/bin/env python3
"""Check random stencils, recurrences and normalisations, which gkc may join into one kernel.

Integers must equal NumPy's. Floats must be close to them, and have the same bits with --no-fuse.
In odd seeds the sizes are chosen at run time, and one plan runs at several."""

import random
import re

import numpy as np
from agree import are_identical, compare_seeds, compile_graph, insist, make_parser, run_plan

SIZES = [(3, 3), (4, 37), (19, 3), (33, 64), (70, 130), (300, 5), (5, 2100), (260, 257), (1100, 40)]
# P and Q are two of the integer matrices, F and G the float ones, and # is a small number.
ANYWHERE = [
    "P[1:-1] = P[:-2] * # + P[2:] + Q[1:-1]",
    "P[:, 1:] = P[:, :-1] * # + P[:, 1:]",
    "P[1:-1, 1:-1] += P[:-2, 1:-1] + P[2:, 1:-1] + P[1:-1, :-2] * # + Q[1:-1, 2:]",
    "P[:] = P[::-1] * # + Q",
    "P[:] = P * # + Q + u32(INDEX)",
    "P[:] = P + u32(sum(Q, axis=1, keepdims=true)) * #",
    "P[:] = P * # - amax(P, axis=0)",
    "P[:] = P ^ u32(sum(Q[:3]))",
    "P[0] = Q[-1] + #",
    "P[:, -1] = P[:, 0] * #",
    "P[:] = P * # + u32(sum(Q[:, :3], axis=1, keepdims=true))",
    "P[0, :3] += u32(sum(Q[:, :3] * P[:, 1, None], axis=0))",
    "P[:, :3] += u32(sum(Q[None, :, :3] ^ Q[:, None, :3], axis=1))",
    "v[:] = v * # + u32(sum(P, axis=1))",
    "P[:] = P + v[:, None]",
    "v[1:] = v[:-1] * # + P[1:, 0]",
    "F[:] = exp(F - amax(F, axis=1, keepdims=true));"
    " F[:] = F / sum(F, axis=1, keepdims=true) + G / 4",
    "F[:] = (G - mean(G, axis=1, keepdims=true)) / sqrt(mean(G * G, axis=1, keepdims=true) + 1)",
    "F[:] = F / (1 + mean(abs(F), axis=0))",
    "F[1:-1] = 0.25 * (F[:-2] + F[2:]) + G[1:-1] / 4",
]
# With the range of their index.
SWEEPS = {
    "1..r": [
        "P[i] = P[i - 1] * # + Q[i]",
        "v[i] = v[i - 1] * # + u32(sum(P[i]))",
        "v[i] += u32(sum(v[:i] * P[:i, 0]))",
        "P[i:] += Q[i - 1]",
        "P[:] = P * # + P[i]",
        "F[i] = F[i - 1] / 2 + G[i] / 4",
    ],
    "2..c": [
        "P[:, i] = P[:, i - 1] * # + P[:, i - 2] + Q[:, i]",
        "v[:] = v * # + P[:, i]",
        "P[:, i] += v",
        "P[:, i] = u32(sum(P[:, :i], axis=1))",
        "F[:, i] = F[:, i - 1] / 2 - G[:, i - 2] / 4",
    ],
}
PLAIN = ["P[:] = Q * #", "F[:] = G * 0.5"]


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.bounds = self.random.choice(SIZES)
        self.varies = seed % 2
        self.graph, self.python = [], []
        for _ in range(4):
            self.random.choice([self.add_plain, self.add_loop, self.add_loop, self.add_sweep])()
        r, c = self.bounds
        sizes = f"param r = {r}; param c = {c};"
        if self.varies:
            sizes = f"scalar i32 r in 3..{r + 1}; scalar i32 c in 3..{c + 1};"
        self.text = "\n".join([
            f"{sizes} scalar i32 steps in 0..9;",
            "inout u32 a[r, c]; inout u32 b[r, c]; inout u32 v[r];",
            "inout f32 f[r, c]; inout f32 g[r, c];",
            *self.graph,
        ])  # fmt: skip

    def add(self, choices, index="0", indent=""):
        text = self.random.choice(choices)
        names = dict(
            zip("PQFG", self.random.sample("ab", 2) + self.random.sample("fg", 2), strict=True)
        )
        names |= {"INDEX": index, "#": str(self.random.randrange(3, 99, 2))}
        text = re.sub(r"\b[PQFG]\b|INDEX|#", lambda match: names[match[0]], text)
        self.graph.append(f"{indent}{text};")
        self.python.append(indent + text)

    def add_plain(self):
        for _ in range(self.random.randint(1, 3)):
            self.add(ANYWHERE + PLAIN)

    def add_body(self, ends, choices):
        is_backwards = self.random.random() < 0.25
        self.graph.append(f"repeat i in {ends}{' backwards' * is_backwards} {{")
        self.python.append(f"for i in range({ends.replace('..', ', ')}){'[::-1]' * is_backwards}:")
        for _ in range(self.random.randint(1, 3)):
            self.add(choices, "i", "    ")
        self.graph.append("}")

    def add_loop(self):
        self.add_body(self.random.choice(["0..6", "0..5", "0..steps"]), ANYWHERE)

    def add_sweep(self):
        ends = self.random.choice(list(SWEEPS))
        self.add_body(ends, SWEEPS[ends])

    def evaluate(self, tensors, **sizes):
        own = {name: array.copy() for name, array in tensors.items()}
        names = {"u32": lambda x: np.asarray(x).astype(np.uint32), "true": True, **sizes}
        exec("\n".join(self.python), {**vars(np), "range": range, **names, **own})
        return own


def run(options, folder, tensors, steps):
    files = [f"--{way}={name}={name}.{way}.npy" for name in tensors for way in ("in", "out")]
    for name, array in tensors.items():
        np.save(folder / f"{name}.in.npy", array)
    run_plan(options, folder, [*files, f"--set=steps={steps}"])
    return {name: np.load(folder / f"{name}.out.npy") for name in tensors}


def compare(options, folder, seed):
    program, numbers = Program(seed), np.random.default_rng(seed)
    (folder / "g.gk").write_text(program.text)
    shapes = [program.bounds]
    if program.varies:
        shapes += [tuple(int(numbers.integers(3, min(n, most) + 1)) for n in program.bounds)
                   for most in (20, 9999)]  # fmt: skip
    cases = []
    for r, c in shapes:
        tensors = {name: numbers.integers(1 << 32, size=(r, c), dtype=np.uint32) for name in "ab"}
        tensors |= {name: numbers.random((r, c), np.float32) for name in "fg"}
        cases.append((tensors | {"v": tensors["a"][:, 0] + 1}, int(numbers.integers(9))))
    compile_graph(options, folder, ["--verify-each", "--streams=3"])
    if options.compile_only:
        return
    results = [run(options, folder, *case) for case in cases]
    for (tensors, steps), got in zip(cases, results, strict=True):
        r, c = tensors["a"].shape
        for name, wanted in program.evaluate(tensors, r=r, c=c, steps=steps).items():
            is_right = np.abs(got[name] - wanted) < 1e-4 if name in "fg" else got[name] == wanted
            insist(is_right, f"at {r} x {c}, {name}", got[name], wanted, "NumPy")
    compile_graph(options, folder, ["--no-fuse"])
    for name, apart in run(options, folder, *cases[0]).items():
        insist(are_identical(results[0][name], apart), name, results[0][name], apart, "--no-fuse")


if __name__ == "__main__":
    compare_seeds(make_parser(__doc__), compare)
