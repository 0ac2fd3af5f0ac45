#!/usr/bin/env python3
"""Check that random calls of NumPy's routines agree with NumPy, for fixed and varying shapes.

Each program has every form once, in text that gkc and Python both understand. Operands are often
forms themselves. The values are small multiples of a quarter, so most results are exact."""

import random
import re

import numpy as np
from agree import Disagreement, compare_seeds, compile_graph, make_parser, run_plan
from values import NAMES, TYPES

# The lengths `m` and `n` of each run. If there are several runs, the lengths are scalars.
RUNS = [
    [(3, 7)],
    [(2, 3), (5, 40), (4, 9)],
    [(5, 4500)],
    [(0, 0), (3, 0), (1, 1), (0, 5), (4, 2500)],
    [(70, 300)],
    [(1, 1)],
    [(2, 40000), (3, 33)],
    [(0, 4)],
]
SHAPES = {1: ["n"], 2: ["m, n", "n, m", "n, 4"], 3: ["m, n, 2", "3, m, n"]}
INTEGERS = ["i8", "u8", "i16", "i32", "i32", "u32", "i64", "u64"]
FLOATS = ["f32", "f64"]
REALS = [*INTEGERS, *FLOATS * 4, "bool", "f16"]
NUMBERS = [*INTEGERS, *FLOATS * 4, "c64", "c128"]
MOST_ELEMENTS = 1500000


def top_k(x, k, axis=-1, largest=True):
    if k > x.shape[axis]:
        raise ValueError
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, stable=True).take(range(k), axis)
    return np.take_along_axis(x, order, axis), order


def generator(seed, stream):
    return np.random.Generator(np.random.Philox(key=seed, counter=[0, stream, 0, 0]))


def random_normal(seed, size, stream=0, dtype=np.float64):
    count = int(np.prod(size))
    u = generator(seed, stream).random((count // 2 + 1, 2), dtype)
    z = np.sqrt(-2 * np.log(1 - u[:, :1])) * np.exp(2j * np.pi * u[:, 1:].astype(float))
    return z.view(float).ravel()[:count].reshape(size).astype(dtype)


def bincount(x, weights=None, *, minlength):
    """NumPy forgets the weights' type if there are none."""
    return np.bincount(x, weights, minlength).astype(int if weights is None else float)


FUNCTIONS = {
    **{name: getattr(np, name) for name in dir(np) if name[0] != "_"},
    **TYPES,
    "add_at": np.add.at,
    "argsort": lambda x, axis=-1: np.argsort(x, axis, stable=True),
    "bincount": bincount,
    "random_bits": lambda seed, size: generator(seed, 0).bit_generator.random_raw(size),
    "random_normal": random_normal,
    "random_uniform": lambda seed, size, stream, dtype: generator(seed, stream).random(size, dtype),
    "sliding_window_view": np.lib.stride_tricks.sliding_window_view,
    "top_k": top_k,
}

# In braces, x is a tensor of the form's shape and type, v a vector of length n, and a an axis. An
# upper-case X may be a further form, and has only the rank of x. s has NaNs and infinities.
REARRANGEMENTS = [
    "{X}.T",
    "roll({X}, {i}, axis={a})",
    "roll({X}, {i} * m)",
    "roll({X}, ({i}, {i}), ({a}, {a}))",
    "flip({X})",
    "flip({X}, {a})",
    "tile({X}, {k})",
    "repeat({X}, {k}, {a})",
    "triu({X}, {i})",
    "tril({X}, k={i})",
    "swapaxes({X}, {a}, {a})",
    "moveaxis({X}, {a}, {a})",
    "pad({X}, {k})",
    "pad({X}, ({k}, m), constant_values=(1, 0))",
    'pad({X}, ({k}, 9), mode="{mode}")',
    "concatenate([{x}, {x}], axis={a})",
    "concatenate(({x}, {other}, {x}, {x}, {x}), {a})",
]
FORMS = [
    *[(form, REALS) for form in REARRANGEMENTS],
    ("concatenate([{X}, {v}], axis=None)", NUMBERS),
    ("concatenate([{v}[:m], {v}[m:]]) + hstack([{v}[1:], 7])", FLOATS),
    ("vstack([{v}, {v}])", REALS),
    ("stack([{x}, {other}, {x}], axis={a})", REALS),
    ("stack([{x}, {x}, {x}, {x}, {x}], -1)", NUMBERS),
    ("pad({x}.reshape(-1, 1), ((1, 2), (0, {k})), constant_values=((1, 2), (3, 4)))", NUMBERS),
    ("tile({X}, (2, 1, {k}))", REALS),
    ("{X}.repeat({k})", NUMBERS),
    ("diag({v}[:m], {i})", NUMBERS),
    ("diag({X}, {i})", REALS),
    ("{X}.diagonal({i}, {a}, {a})", REALS),
    ("trace({X}, {i})", NUMBERS),
    ("eye(m, n, {i}) + tri(m, n, {i}, dtype={T})", FLOATS),
    ("identity(m, {T})", NUMBERS),
    ("outer({X}, [1, 2.5])", NUMBERS),
    ("linspace({i}, 0.7, n) + linspace(0, m, n, endpoint=False)", FLOATS),
    ("linspace(-3, 10, n, dtype=i32)", FLOATS),
    ("zeros({x}.shape, {x}.dtype) + ones_like({x}) + full(({x}.shape[-1],), 3, {T})", NUMBERS),
    ("full_like({x}, 2.5) + zeros_like({x})", REALS),
    ("zeros((m, len({v}), {x}.ndim))", FLOATS),
    ("array([[1, {i}], [m, {x}.size]])", FLOATS),
    ("squeeze(expand_dims({X}, (0, -1)), 0).ravel()", REALS),
    ("sliding_window_view({X}, 2, axis={a})", NUMBERS),
    ("sliding_window_view({x}.reshape(1, -1), (1, m + 1)).sum(axis=(2, 3))", FLOATS),
    ("diff({X}, {k}, {a})", [*NUMBERS, "bool"]),
    ("take({X}, {at} % 2 - 1, axis={a})", REALS),
    ("take_along_axis({x}, argsort({s}, {a0}), {a0})", REALS),
    ("{X}.var({a}, ddof=1, keepdims=True)", NUMBERS),
    ("std({X})", NUMBERS),
    ("{x}.max(axis={a0}) - min({x}, axis={a0}) + {x}.astype(f64).mean({a0})", FLOATS),
    ("{v}.dot({v}) + ({x} * 2).sum() // 3", FLOATS),
    ("{x} // ({i} * 2 + 1)", ["i32", "i64", *FLOATS]),
    ("{x}[{mask}].sum() + mean({x}[{mask}])", NUMBERS),
    ("cumsum({X}, {a})", NUMBERS),
    ("{X}.cumsum()", [*NUMBERS, "bool"]),
    ("cumsum({x}, axis={a}, dtype={T})", INTEGERS),
    ("cumprod({x} | 1, {a})", INTEGERS),
    ("cumprod(1 + {x} / 4096, axis={a})", [*FLOATS, "c128"]),
    ("sort({s}, {a})", REALS),
    ("sort({X}, axis=None)", REALS),
    ("argsort({s}, axis={a})", REALS),
    ("argsort({X})", REALS),
    ("top_k({s}, minimum(minimum(n, m), 2), {a})[0]", REALS),
    ("top_k({s}, minimum(minimum(n, m), 2), largest={flag})[1]", REALS),
    ('searchsorted(sort({s}, None), {s}, side="{side}")', REALS),
    ("searchsorted([-1, 0.5, 2], {X})", REALS),
    ("bincount({at} % 5, minlength=6)", FLOATS),
    ("bincount({at} + n, {v}, minlength=2 * n)", REALS),
    ("histogram({X}, {k} + 1)[0]", [*FLOATS, "i32"]),
    ("histogram({x} / 3, bins=37)[1]", FLOATS),
    ("histogram({s} / 3, 3 * n + 1, (-1, 1))[0]", FLOATS),
    ("histogram({s}, [-3, -1, -1, 0.25, 5], weights={x})[0]", FLOATS),
    ("histogram({x}, 5, range=(2, 2), density=True)[0]", [*FLOATS, "u8"]),
    ("random_bits(m, (m, n))", FLOATS),
    ("random_uniform(12345678901234, n, {k}, {T})", FLOATS),
    ("random_normal({k}, (n, m), stream=m, dtype={T})", FLOATS),
]
# These change t, which begins as a copy of x. The first axis of x has length n.
UPDATES = [
    ("t[{mask}] = 1", REALS),
    ("t[t > 1] += 2 * {x}[t > 1]", FLOATS),
    ("t[{v} > 0] = t[0] + t[{v} > 0]", INTEGERS),
    ("t[1:, t[0] > 0] = 0", REALS),
    ("t //= 2", INTEGERS),
    ("t[{at}] = {x}", [*REALS, "c128"]),
    ("t[{at}] = t[0]", NUMBERS),
    ("t[{at}, ..., -1] = 1", REALS),
    ("t[::-1, {at}[:m] % 2] = t[:, :1]", NUMBERS),
    ("t[1:][{at}[:m] // 2, :] = t[:m]", NUMBERS),
    ("t[argmax({v})] += 1", INTEGERS),
    ("add_at(t, {at}, {x})", NUMBERS),
    ("add_at(t, {at} % 2, {x})", [*FLOATS, "c64"]),
    ("add_at(t[:3], {at} % 3, {x})", FLOATS),
    ("add_at(t, ({at}, {at} % 2), 1)", [*NUMBERS, "f16"]),
]


class Operands(dict):
    """Fills in the braces of one form. A name keeps its meaning, except for the numbers."""

    def __init__(self, program, types, shape):
        self.program, self.type, self.shape = program, program.random.choice(types), shape

    def __missing__(self, key):
        program, draw, rank = self.program, self.program.random, self.shape.count(",") + 1
        numbers = {"i": (-4, 5), "k": (0, 4), "a": (-rank, rank)}
        if key in numbers:
            return draw.randrange(*numbers[key])
        if key == "X" and draw.random() < 0.5:
            inner = Operands(program, [self.type], self.shape)
            return draw.choice(REARRANGEMENTS).format_map(inner)
        if key in "xX":
            return program.input("x", self.type, self.shape)
        self[key] = {
            "s": lambda: program.input("s", self.type, self.shape),
            "v": lambda: program.input("x", self.type, "n"),
            "other": lambda: program.input("x", draw.choice(["i16", "f32"]), self.shape),
            "mask": lambda: program.input("x", "bool", self.shape),
            "at": lambda: program.input("at", draw.choice(["i32", "i64"]), "n"),
            "T": lambda: self.type,
            "a0": lambda: self["a"],
            "flag": lambda: draw.choice(["True", "False"]),
            "side": lambda: draw.choice(["left", "right"]),
            "mode": lambda: draw.choice(["edge", "wrap", "reflect", "symmetric"]),
        }[key]()
        return self[key]


def draw_values(numbers, kind, type, shape):
    if kind == "at":
        return numbers.integers(-shape[0], max(shape[0], 1), shape).astype(TYPES[type])
    array = numbers.integers(-20, 21, shape)
    if type == "bool":
        return array > 0
    if type[0] in "iu":
        array = numbers.integers(-(2**63), 2**63 - 1, shape) if kind == "s" else array
        return (abs(array) if kind == "x" and type[0] == "u" else array).astype(TYPES[type])
    array = array / 4 + (1j * numbers.integers(-9, 9, shape) if type[0] == "c" else 0)
    if kind == "s":
        special = numbers.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-3, 4e3], shape)
        array = np.where(numbers.random(shape) < 0.5, special * numbers.random(shape), array)
    return array.astype(TYPES[type])


class Program:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.runs = [dict(zip("mn", run, strict=True)) for run in RUNS[seed % len(RUNS)]]
        self.inputs, self.declarations, self.results, self.lines = {}, {}, {}, []
        shapes = [shape for listed in SHAPES.values() for shape in listed]
        for form, types in FORMS:
            self.add(
                f"t = ({form}).copy()" if self.random.random() < 0.1 else f"t = {form}",
                types,
                shapes,
            )
        for form, types in UPDATES:
            self.add("t = copy({x})\n" + form, types, ["n", "n, m", "n, 4"])
        body = "\n".join(self.lines)
        self.inputs = {
            name: x for name, x in self.inputs.items() if re.search(rf"\b{name}\b", body)
        }
        heading = [self.declare_length(name) for name in "mn"]
        self.text = "\n".join([*heading, *map(self.declarations.get, self.inputs), body, ""])

    def declare_length(self, name):
        lengths = [run[name] for run in self.runs]
        if len(lengths) == 1:
            return f"param {name} = {lengths[0]};"
        return f"scalar i32 {name} in {min(lengths)}..{max(lengths) + 1};"

    def input(self, kind, type, shape):
        name = f"{kind}_{type}_{shape.replace(', ', '')}_{self.random.randrange(2)}"
        if name not in self.inputs:
            self.declarations[name] = f"input {type} {name}[{shape}];"
            self.inputs[name] = [
                draw_values(self.numbers, kind, type, eval(f"[{shape}]", dict(run)))
                for run in self.runs
            ]
        return name

    def evaluate(self, text, turn):
        names = {**FUNCTIONS, **self.runs[turn]}
        names |= {name: arrays[turn] for name, arrays in self.inputs.items()}
        exec(text, names)
        return np.asarray(names["t"])

    def is_refused(self, text):
        """Unlike NumPy, gkc wants a slice within its axis, and a range to find in every run."""
        m, n = (min(run[name] for run in self.runs) for name in "mn")
        if re.search(r"histogram.*(\+ 1|bins=37)\)", text):
            return len(self.runs) > 1 and m * n == 0
        return bool(re.search(r"\[:[m3]\]|\[1:", text)) and (n < 3 or m == 0)

    def add(self, form, types, shapes):
        """It is left out if NumPy refuses it at some of the lengths."""
        for _ in range(12):
            text = form.format_map(Operands(self, types, self.random.choice(shapes)))
            is_square = (
                re.search(r"tri[ul]\(\w+_n_\d", text)
                and self.runs[-1]["n"] + self.runs[0]["n"] > 700
            )
            try:
                results = (
                    [] if is_square else [self.evaluate(text, i) for i in range(len(self.runs))]
                )
            except (ValueError, IndexError, TypeError):
                continue
            if (
                results
                and not self.is_refused(text)
                and max(x.size for x in results) < MOST_ELEMENTS
            ):
                number, type = len(self.lines), NAMES[results[0].dtype]
                self.results[f"y{number}"] = text, results
                text = re.sub(r"\bt\b", f"t{number}", text.replace("\n", "; "))
                self.lines.append(
                    f"{text}; output {type} y{number}[like t{number}]; y{number} = t{number};"
                )
                return


def agrees(text, got, wanted):
    if got.shape != wanted.shape:
        return got.size == wanted.size == 0
    if wanted.dtype.kind not in "fc" or not re.search("var|std|mean|cumprod|normal|density", text):
        return np.array_equal(got, wanted, equal_nan=wanted.dtype.kind == "f")
    tolerance = 2e-4 if wanted.real.itemsize < 8 or re.search("f32|c64", text) else 1e-11
    return np.allclose(got, wanted, tolerance, tolerance, equal_nan=True)


def compare(options, folder, seed):
    program = Program(seed)
    (folder / "g.gk").write_text(program.text)
    compile_graph(options, folder, ["--no-fuse"] * (seed % 3 == 2))
    for turn, run in enumerate([] if options.compile_only else program.runs):
        for name, arrays in program.inputs.items():
            np.save(folder / f"{name}.npy", arrays[turn])
        files = [f"--in={name}={name}.npy" for name in program.inputs]
        run_plan(options, folder, files + [f"--out={name}={name}.npy" for name in program.results])
        wrong = [
            f"{name} ({text})"
            for name, (text, results) in program.results.items()
            if not agrees(text, np.load(folder / f"{name}.npy"), results[turn])
        ]
        if wrong:
            raise Disagreement(f"with {run}, these differ from NumPy's: " + "\n".join(wrong))


if __name__ == "__main__":
    compare_seeds(make_parser(__doc__), compare)
