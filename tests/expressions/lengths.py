#!/usr/bin/env python3
"""Check that random programs over slices whose length varies agree with NumPy, at several sizes.

Each statement is text that gkc and Python both understand. All values are integers that wrap."""

import random

import numpy as np
from agree import Disagreement, compare_seeds, compile_graph, make_parser, run_plan

PRELUDE = """
library own { host "own.c"; cuda "own.cu"; }
kernel own.flip(out i64 y[k], in i64 x[k], i32 k) { threads k; repack; }
kernel own.mix(inout i64 a[h, w], in i64 x[w], i32 h, i32 w, i32 row = stride(a, 0)) {
    threads h * w;
    repack;
}
def centred(out i64 y[k], in i64 x[k]) { y = x * k - sum(x); }
"""
SOURCES = {
    "own.c": """
#include <stdint.h>
void flip(int64_t *y, const int64_t *x, int k)
{
    for (int i = 0; i < k; i++)
        y[i] = x[k - 1 - i] ^ 5;
}
void mix(int64_t *a, const int64_t *x, int h, int w, int row)
{
    for (int i = 0; i < h * w; i++)
        a[i / w * row + i % w] ^= x[i % w];
}
""",
    "own.cu": """
#include <stdint.h>
__global__ void flip(int64_t *y, const int64_t *x, int k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < k)
        y[i] = x[k - 1 - i] ^ 5;
}
__global__ void mix(int64_t *a, const int64_t *x, int h, int w, int row)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < h * w)
        a[i / w * row + i % w] ^= x[i % w];
}
""",
}
FUNCTIONS = {
    **vars(np),
    "flip": lambda x: x[::-1] ^ 5,
    "centred": lambda x: x * len(x) - x.sum(),
    "mix": lambda a, x: np.bitwise_xor(a, x, out=a),
}
# The bounds of `n` and `m`, some of which are large enough for threads and for split reductions.
BOUNDS = [(5, 3), (9, 7), (1, 2), (70, 33), (40000, 3), (1, 1), (1500, 300), (4, 5000)]


class Writer:
    """Writes each statement for gkc and for Python."""

    def chance(self, share):
        return self.random.random() < share

    def add(self, line, may_move=True):
        is_on_host = may_move and self.is_placed and self.chance(0.3)
        self.lines.append(f"on host {{ {line}; }}" if is_on_host else f"{line};")
        self.python.append(self.indent + line)


class Program(Writer):
    """A shape has a length, as text, and a side for each axis. `m` is rows, `n` columns."""

    def __init__(self, seed):
        self.random, self.is_placed = random.Random(seed), seed % 3 == 2
        self.most = dict(zip("nm", BOUNDS[seed % len(BOUNDS)], strict=True))
        rows, columns = self.most["m"] + 2, self.most["n"] + 2
        self.shapes = {"A": (rows, columns), "B": (rows, columns), "x": (columns,)}
        self.shapes |= {"y": (columns,), "u": (rows,), "v": (rows,), "s": (4,)}
        self.lines, self.python, self.named, self.index, self.names = [], [], [], None, 0
        for _ in range(6):
            self.loop() if self.most["n"] < 100 and self.chance(0.25) else self.statement()
        scalars = [f"scalar i32 {name} in 0..{most + 1};" for name, most in self.most.items()]
        tensors = [f"inout i64 {name}{list(shape)};" for name, shape in self.shapes.items()]
        self.text = PRELUDE + "\n".join(scalars + tensors + self.lines) + "\n"

    @property
    def indent(self):
        return "    " * bool(self.index)

    def length(self, side):
        if side == "n" and self.index:
            return self.random.choice(["i", "i + 1", "n - i", "n"])
        return self.random.choice([side, side, f"{side} + 1", str(self.most[side])])

    def part(self, length, side):
        """A slice of that length, of an axis that is 2 longer than the scalar's bound."""
        extent = self.most[side] + 2
        choices = [f":{length}", f"1:{length} + 1", f"{extent} - ({length}):"]
        return self.random.choice(choices + ["i:n", "i + 1:n + 1"] * (length == "n - i"))

    def view(self, shape):
        index = ", ".join(self.part(*axis) for axis in shape)
        if len(shape) == 2:
            return f"{self.random.choice('AB')}[{index}]"
        length, side = shape[0]
        if self.chance(0.3):
            at = self.random.choice(["0", "m" if side == "n" else self.index or "n"])
            both = f"{at}, {index}" if side == "n" else f"{index}, {at}"
            return f"{self.random.choice('AB')}[{both}]"
        name = self.random.choice("xy" if side == "n" else "uv")
        if self.chance(0.2) and length in "nm":
            return f"{name}[:{length} + 2][1:-1]"
        return f"{name}[{index}]"

    def other(self, shape):
        side = "m" if shape[0][1] == "n" else "n"
        return self.length(side), side

    def vector(self, shape, depth):
        length, side = shape[0]
        other = self.other(shape)
        matrix = (other, shape[0]) if side == "n" else (shape[0], other)
        return self.random.choice(
            [
                lambda: f"arange({length})",
                lambda: f"arange({length}, 0, -1)",
                lambda: f"({self.value(shape, depth)})[::-1]",
                lambda: f"flip({self.value(shape, depth)})",
                lambda: f"centred({self.value(shape, depth)})",
                lambda: f"sum({self.value(matrix, depth)}, axis={int(side == 'm')})",
                lambda: (
                    f"({self.value(matrix, depth)} @ {self.value((other,), depth)})"
                    if side == "m"
                    else f"({self.value((other,), depth)} @ {self.value(matrix, depth)})"
                ),
                lambda: f"s[{self.value(shape, depth)} & 3]",
                lambda: self.shortened(length, side) if length in "nmi" else self.view(shape),
            ]
        )()

    def shortened(self, length, side):
        longer = self.value(((f"{length} + 1", side),), 0)
        return f"({longer})[{self.random.choice(['1:', ':-1'])}]"

    def number(self, depth):
        side = self.random.choice("nm")
        vector, filled = ((self.length(side), side),), ((f"{side} + 1", side),)
        matrix = ((self.length("m"), "m"), (self.length("n"), "n"))
        return self.random.choice(
            [
                lambda: f"sum({self.value(vector, depth)})",
                lambda: f"sum({self.value(matrix, depth)})",
                lambda: f"sum({self.view(matrix)}[::2, ::-3])",
                lambda: f"amax({self.value(filled, depth)})",
                lambda: f"argmin({self.value(filled, depth)})",
                lambda: f"({self.value(filled, depth)})[{self.random.choice(['0', '-1', side])}]",
                lambda: f"size({self.view(matrix)})",
            ]
        )()

    def value(self, shape, depth):
        kind = self.random.random() if depth else 1
        if kind < 0.3:
            left, right = (self.value(shape, depth - 1) for _ in range(2))
            return f"({left} {self.random.choice('+-*^')} {right})"
        if kind < 0.4:
            return f"({self.value(shape, depth - 1)} + {self.number(depth - 1)})"
        if kind < 0.75 and len(shape) == 1:
            return self.vector(shape, depth - 1)
        if kind < 0.6:
            column, row = (self.value((axis,), depth - 1) for axis in shape)
            return f"(({column})[:, None] * {row})"
        if kind < 0.7:
            return f"transpose(transpose({self.value(shape, depth - 1)}) * 3)"
        names = [name for name, own in self.named if own == shape]
        return self.random.choice(names) if names and self.chance(0.7) else self.view(shape)

    def statement(self):
        sides = self.random.choice(["n", "n", "m", "mn"])
        shape = tuple((self.length(side), side) for side in sides)
        if self.named and self.chance(0.5):
            shape = self.random.choice(self.named)[1]
        kind, value = self.random.randrange(9), self.value(shape, 2)
        if kind < 2:
            self.names += 1
            self.add(f"t{self.names} = copy({value})", False)
            self.named.append((f"t{self.names}", shape))
        elif kind == 2:
            self.add(f"s[{self.random.randrange(4)}] += {self.number(2)}")
        elif kind == 3 and len(shape) == 2:
            self.add(f"mix({self.view(shape)}, {self.value(shape[1:], 1)} + 1)")
        elif kind == 4:
            names = [name for name, own in self.named if own == shape]
            part = self.random.choice(["::2", "1:", ":-1"]) if names else "::2"
            self.add(f"{(names or [self.view(shape)])[0]}[{part}] = {self.random.randrange(9)}")
        else:
            self.add(f"{self.view(shape)} {self.random.choice(['=', '=', '+='])} {value}")

    def loop(self):
        is_backwards, named = self.chance(0.3), list(self.named)
        self.lines.append(f"repeat i in 0..n {'backwards ' * is_backwards}{{")
        self.python.append(f"for i in range(n){'[::-1]' * is_backwards}:")
        self.index = "i"
        for _ in range(2):
            self.statement()
        self.index, self.named = None, named
        self.lines.append("}")

    def results(self, tensors, sizes):
        names = {**FUNCTIONS, **sizes, **{name: array.copy() for name, array in tensors.items()}}
        with np.errstate(over="ignore"):
            exec("\n".join(self.python), names)
        return {name: names[name] for name in tensors}


def compare(options, folder, seed):
    program, numbers = Program(seed), np.random.default_rng(seed)
    for name, text in {"g.gk": program.text, **SOURCES}.items():
        (folder / name).write_text(text)
    tensors = {name: numbers.integers(-99, 99, shape) for name, shape in program.shapes.items()}
    flags = [["--streams=4"], ["--no-fuse", "--objective=memory"]][seed // len(BOUNDS) % 2]
    compile_graph(options, folder, flags)
    for name, array in tensors.items():
        array.tofile(folder / f"{name}.bin")
    files = [
        f"--{way}={name}={name}.{end}"
        for name in tensors
        for way, end in (("in", "bin"), ("out", "out"))
    ]
    for turn in range(0 if options.compile_only else 4):
        sizes = {
            name: [0, most][turn] if turn < 2 else int(numbers.integers(most + 1))
            for name, most in program.most.items()
        }
        settings = [f"--set={name}={size}" for name, size in sizes.items()]
        check = ["--check"] * (turn == 3 and not program.is_placed and tensors["A"].size < 10000)
        run_plan(options, folder, [*settings, *files, *check])
        for name, wanted in program.results(tensors, sizes).items():
            got = np.fromfile(folder / f"{name}.out", np.int64).reshape(wanted.shape)
            if not np.array_equal(got, wanted):
                at = np.argwhere(got != wanted)[0]
                raise Disagreement(f"{name}{at} differs from NumPy's, with {sizes} and {flags}")


if __name__ == "__main__":
    compare_seeds(make_parser(__doc__), compare)
