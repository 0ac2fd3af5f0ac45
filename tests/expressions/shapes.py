#!/usr/bin/env python3
"""Check that random programs over tensors whose shapes vary agree with NumPy, at several sizes.

The sizes come from the input files. `k` is a scalar of its own that every run makes equal to `n`.
Each statement is text that gkc and Python both understand. All values are integers that wrap."""

import random

import numpy as np
from agree import Disagreement, compare_seeds, compile_graph, make_parser, run_plan
from lengths import FUNCTIONS, PRELUDE, SOURCES, Writer

# The least and the greatest `b`, `m` and `n`. Some are large enough for threads.
RANGES = [
    ((1, 3), (1, 4), (2, 6)),
    ((1, 2), (1, 2), (2, 3)),
    ((1, 4), (1, 9), (2, 70)),
    ((1, 2), (1, 3), (2, 30000)),
    ((1, 5), (1, 200), (2, 150)),
]
AXES = ["b", "m", "n", "n", "4", "6"]


class Program(Writer):
    def __init__(self, seed):
        self.random, self.is_placed = random.Random(seed), seed % 3 == 2
        self.ranges = dict(zip("bmn", RANGES[seed % len(RANGES)], strict=True))
        self.ranges["k"] = (1, self.ranges["n"][1] + 3)
        self.tensors = {"first": ("input", ("b", "m", "n")), "second": ("input", ("k",))}
        self.lines, self.python, self.named, self.indent = [], [], [], ""
        for _ in range(5):
            self.statement()
        scalars = [f"scalar i32 {s} in {lo}..{hi + 1};" for s, (lo, hi) in self.ranges.items()]
        tensors = [f"{k} i64 {name}[{', '.join(s)}];" for name, (k, s) in self.tensors.items()]
        self.text = PRELUDE + "\n".join(scalars + tensors + self.lines) + "\n"

    def is_small(self, shape):
        most = {name: hi for name, (_, hi) in self.ranges.items()}
        return len(shape) < 5 and np.prod([eval(axis, most) for axis in shape]) < 1e6

    def shape(self):
        shape = tuple(self.random.choices(AXES, k=self.random.randint(1, 3)))
        return shape if self.is_small(shape) else self.shape()

    def declare(self, kind, shape):
        name = f"{kind[:2]}{len(self.tensors)}"
        self.tensors[name] = kind, shape
        return name

    def leaf(self, shape):
        names = [name for name, own in self.named if own == shape]
        if names and self.chance(0.7):
            return self.random.choice(names)
        shape = tuple("k" if axis == "n" and self.chance(0.1) else axis for axis in shape)
        return self.declare("input", shape)

    def sliced(self, shape, depth):
        at = self.random.randrange(len(shape))
        own = shape[at]
        whole, part = self.random.choice(
            [
                (f"{own} + 1", "1:"),
                (f"{own} + 2", "1:-1"),
                (f"{own} + 3", f":{own}"),
                (f"2 * ({own})", "::2"),
                (f"{own} + b", "b:"),
                (own, "::-1"),
            ]
        )
        larger = (*shape[:at], whole, *shape[at + 1 :])
        return f"({self.value(larger, depth)})[{':, ' * at}{part}]"

    def reshaped(self, shape, depth):
        at = self.random.randrange(len(shape))
        before, pair, after = shape[:at], shape[at : at + 2], shape[at + 2 :]
        factors = [f for axis in shape for f in {"4": "22", "6": "32"}.get(axis, [axis])]
        source = self.random.choice(
            [
                (*before, " * ".join(f"({axis})" for axis in pair), *after),
                (*before, *pair[::-1], *after),
                (" * ".join(f"({axis})" for axis in shape),),
                tuple(factors) if len(factors) < 5 else shape,
            ]
        )
        wanted = [*before, "-1", *shape[at + 1 :]] if self.chance(0.3) else shape
        return f"reshape({self.value(source, depth)}, [{', '.join(wanted)}])"

    def flattened(self, shape, depth):
        """It goes through a shape with more axes, and a part of that."""
        wide = (*shape[:-1], "2", shape[-1])
        return f"{self.reshaped(wide, depth)}[..., {self.random.choice(['0', '1', 'b % 2'])}, :]"

    def removed(self, shape, depth):
        at, own = self.random.randint(0, len(shape)), self.random.choice(AXES)
        larger = (*shape[:at], own, *shape[at:])
        if not self.is_small(larger):
            return self.leaf(shape)
        value = self.value(larger, depth)
        function = self.random.choice(["sum", "amax", "argmax", None, None])
        index = self.random.choice(["0", "-1", f"({own}) / 2"])
        return f"{function}({value}, axis={at})" if function else f"({value})[{':, ' * at}{index}]"

    def transposed(self, shape, depth):
        order = self.random.sample(range(len(shape)), len(shape))
        source = tuple(shape[order.index(axis)] for axis in range(len(shape)))
        return f"transpose({self.value(source, depth)}, {order})"

    def gathered(self, shape, depth):
        at, own = self.random.randrange(len(shape)), self.random.choice("bm4")
        index = f"({self.value(shape[at : at + 1], depth)} & 255) % {own} - 1"
        source = (*shape[:at], own, *shape[at + 1 :])
        return f"({self.value(source, depth)})[{':, ' * at}{index}]"

    def multiplied(self, shape, depth):
        if len(shape) == 1:
            return f"{self.random.choice(['flip', 'centred'])}({self.value(shape, depth)})"
        own = self.random.choice("b4")
        left, right = (*shape[:-1], own), (own, shape[-1])
        return f"({self.value(left, depth)} @ {self.value(right, depth)})"

    def combined(self, shape, depth):
        other = shape[self.random.randrange(len(shape)) :]
        right = self.value(other, depth)
        if self.chance(0.2):
            right = f"{self.random.choice(['sum', 'argmin'])}({self.value(self.shape(), depth)})"
        elif self.chance(0.1):
            right = f"reinterpret(reinterpret({right}, u64) >> 60, i64)"
        return f"({self.value(shape, depth)} {self.random.choice('+-*^')} {right})"

    def value(self, shape, depth):
        if depth == 0 or not self.is_small(shape):
            return self.leaf(shape)
        forms = [self.sliced, self.reshaped, self.reshaped, self.flattened, self.removed]
        forms += [self.transposed, self.gathered, self.multiplied, self.combined, self.combined]
        return self.random.choice(forms)(shape, depth - 1)

    def in_pieces(self, name, shape):
        at = shape.index("n")
        inner, edge = (*shape[:at], "n - 2", *shape[at + 1 :]), shape[:at] + shape[at + 1 :]
        pieces = [("0", edge), ("-1", edge), ("1:-1", inner)]
        for index, own in self.random.sample(pieces, 3):
            value = "7" if not own else self.leaf(own) + " * 3"
            self.add(f"{name}[{':, ' * at}{index}] = {value}")

    def loop(self, header, python, lines):
        self.lines.append(f"repeat {header} {{")
        self.python.append(f"for i in {python}:")
        self.indent = "    "
        for line in lines:
            self.add(line)
        self.indent = ""
        self.lines.append("}")

    def by_rows(self, name, shape):
        at, is_backwards = self.random.randrange(len(shape)), self.chance(0.3)
        index = f"[{':, ' * at}i]"
        self.loop(
            f"i in 0..{shape[at]}{' backwards' * is_backwards}",
            f"range({shape[at]}){'[::-1]' * is_backwards}",
            [f"{name}{index} = {self.leaf(shape)}{index} * 5 + i"],
        )

    def iterate(self, name, shape):
        a, b = f"p{len(self.lines)}", f"q{len(self.lines)}"
        self.add(f"{a} = copy({self.value(shape, 1)})", False)
        self.add(f"{b} = {a} + 1", False)
        self.loop("b", "range(b)", [f"{b} = {a}[::-1] * 3 + {b}"])
        self.lines.insert(-1, f"swap {a}, {b};")
        self.python.append(f"    {a}, {b} = {b}, {a}")
        self.add(f"{name}[:] = {a} - {b}")

    def statement(self):
        shape = self.random.choice(self.named)[1] if self.named and self.chance(0.4) else None
        shape, kind = shape or self.shape(), self.random.randrange(9)
        if kind < 2:
            name = f"t{len(self.lines)}"
            self.add(f"{name} = copy({self.value(shape, 3)})", False)
        elif kind == 2:
            name = self.declare("inout", shape)
            part = self.random.choice(["::2", "1:", ":-1", "-1"])
            self.add(f"{name}[{part}] += sum({self.value(shape, 1)})")
            if len(shape) == 2:
                self.add(f"mix({name}[:, 1:], {self.value(shape[1:], 1)}[1:] + 1)")
        else:
            name = self.declare("output", shape)
            if kind == 3 and "n" in shape:
                self.in_pieces(name, shape)
            elif kind == 4 and self.ranges["n"][1] < 100:
                self.by_rows(name, shape)
            elif kind == 5:
                self.iterate(name, shape)
            else:
                self.add(f"{name}[:] = {self.value(shape, 3)}")
        self.named.append((name, shape))

    def results(self, tensors, sizes):
        names = {**FUNCTIONS, **sizes, **{name: array.copy() for name, array in tensors.items()}}
        names |= {"reinterpret": lambda x, kind: x.view(kind), "u64": np.uint64, "i64": np.int64}
        with np.errstate(over="ignore"):
            exec("\n".join(self.python).replace(") / 2", ") // 2"), names)
        return names


def run_at(options, folder, program, sizes, flags):
    numbers, files = np.random.default_rng(list(sizes.values())), []
    tensors = {
        name: numbers.integers(-99, 99, [eval(axis, dict(sizes)) for axis in shape])
        for name, (_, shape) in program.tensors.items()
    }
    for name, (kind, _) in program.tensors.items():
        if kind != "output":
            np.save(folder / f"{name}.npy", tensors[name])
            files.append(f"--in={name}={name}.npy")
        if kind != "input":
            files.append(f"--out={name}={name}.out.npy")
    run_plan(options, folder, files + flags)
    wanted = program.results(tensors, sizes)
    for name, (kind, _) in program.tensors.items():
        if kind != "input" and not np.array_equal(
            np.load(folder / f"{name}.out.npy"), wanted[name]
        ):
            raise Disagreement(f"{name} differs from NumPy's, with {sizes} and {flags}")


def compare(options, folder, seed):
    program, numbers = Program(seed), random.Random(seed)
    for name, text in {"g.gk": program.text, **SOURCES}.items():
        (folder / name).write_text(text)
    flags = [["--streams=4"], ["--no-fuse", "--objective=memory"]][seed // len(RANGES) % 4 == 3]
    compile_graph(options, folder, flags)
    for turn in range(0 if options.compile_only else 4):
        sizes = {
            name: ends[turn] if turn < 2 else numbers.randint(*ends)
            for name, ends in program.ranges.items()
        }
        is_checked = turn == 3 and not program.is_placed and program.ranges["n"][1] < 100
        run_at(options, folder, program, sizes | {"k": sizes["n"]}, ["--check"] * is_checked)


if __name__ == "__main__":
    compare_seeds(make_parser(__doc__), compare)
