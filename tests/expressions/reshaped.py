#!/usr/bin/env python3
"""Check that random programs over reshaped and reinterpreted views agree with NumPy.

Each tensor is an array of bytes, and a second array that says which of them have been written. So
NumPy also tells whether gkc must accept a program or refuse it for reading too early."""

import math
import random
import subprocess
from dataclasses import dataclass

import numpy as np
from agree import Disagreement, call, compare_seeds, compile_graph, make_parser, run_plan

TYPES = {"u8": np.uint8, "u16": np.uint16, "u32": np.uint32, "u64": np.uint64}
SCALAR_VALUES = 3
PRELUDE = f"""
library own {{ host "own.c"; cuda "own.cu"; }}
kernel own.mix(inout u32 a[h, w], in u32 b[h, w], i32 h, i32 w,
               i32 a_row = stride(a, 0), i32 b_row = stride(b, 0)) {{ threads h * w; }}
kernel own.flip(out u32 y[like x], in u32 x[...], i32 n = size(x)) {{ threads n; }}
def halves(out u32 y[h, w], in u32 x[h, w]) {{
    view bytes = reinterpret(y, u8);
    bytes[:, :3] = 7;
    bytes[:, 3:] = reinterpret(x, u8)[:, 3:];
}}
scalar i32 s in 0..{SCALAR_VALUES};
"""
SOURCES = {
    "own.c": """
void mix(unsigned *a, const unsigned *b, int h, int w, int a_row, int b_row)
{
    for (int i = 0; i < h * w; i++)
        a[i / w * a_row + i % w] += 3 * b[i / w * b_row + i % w];
}
void flip(unsigned *y, const unsigned *x, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[n - 1 - i] + 1;
}
""",
    "own.cu": """
__global__ void mix(unsigned *a, const unsigned *b, int h, int w, int a_row, int b_row)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < h * w)
        a[i / w * a_row + i % w] += 3 * b[i / w * b_row + i % w];
}
__global__ void flip(unsigned *y, const unsigned *x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[n - 1 - i] + 1;
}
""",
}


def size_of(type):
    return np.dtype(TYPES[type]).itemsize


class Tensor:
    def __init__(self, name, kind, type, shape, numbers):
        self.name, self.kind, self.type, self.shape = name, kind, type, shape
        size = math.prod(shape) * size_of(type)
        self.bytes = numbers.integers(0, 256, size, np.uint8) * (kind != "state")
        self.first = self.bytes.copy()
        self.written = np.full(size, 0 if kind in ("temp", "output") else 255, np.uint8)


@dataclass
class View:
    """`find` takes an array of the tensor's bytes and the value of `s`."""

    tensor: Tensor
    text: str
    find: object
    moves: bool = False

    def then(self, text, step, moves=False):
        def find(data, s):
            result = step(self.find(data, s), s)
            assert np.shares_memory(result, data)
            return result

        return View(self.tensor, text, find, self.moves or moves)

    def reshaped(self, shape):
        return self.then(f"reshape({self.text}, {list(shape)})", lambda a, _: a.reshape(shape))

    def as_type(self, type):
        return self.then(f"reinterpret({self.text}, {type})", lambda a, _: a.view(TYPES[type]))

    def sliced(self, starts, shape, steps=None):
        """An axis with a step moves by that much for each unit of `s`."""
        axes = list(zip(starts, shape, steps or [0] * len(shape), strict=True))
        texts = (f"{a} + {k} * s : {a + n} + {k} * s" if k else f"{a}:{a + n}" for a, n, k in axes)
        return self.then(
            f"{self.text}[{', '.join(texts)}]",
            lambda array, s: array[tuple(slice(a + k * s, a + k * s + n) for a, n, k in axes)],
            any(steps or []),
        )


class Program:
    def __init__(self, seed, statements):
        self.random, numbers = random.Random(seed), np.random.default_rng(seed)
        self.rows = 4200 if seed % 8 == 7 else 6
        self.is_placed, self.may_err = seed % 2 == 1, seed % 4 == 2
        self.s = self.setting = self.random.randrange(SCALAR_VALUES)
        self.lines, self.names, self.is_refused = [], 0, False
        self.tensors = []
        for i, kind in enumerate(["input", "inout", "state", "temp", "temp", "output"]):
            type = self.random.choice(list(TYPES))
            count = self.rows * 384 // size_of(type)
            shape = self.random.choice([(count,), (count,), (count // 12, 12), (2, count // 8, 4)])
            self.tensors.append(Tensor(f"{kind}{i}", kind, type, shape, numbers))
            home = " on host" if self.is_placed and self.chance(0.3) else ""
            self.lines.append(f"{kind} {type} {kind}{i}{list(shape)}{home};")
        # One temporary is used at a time, so that a memory limit can move the other away.
        *given, first, second, output = self.tensors
        self.write_in_tiles(output)
        for turn, temporary in enumerate([first, second, first]):
            self.in_use = [*given, temporary, output]
            if turn < 2:
                self.write_in_tiles(temporary)
            for _ in range(statements // 3):
                self.statement()
            if turn > 0:
                self.emit(self.add(self.whole(output).as_bytes, self.whole(temporary).as_bytes))
        self.text = PRELUDE + "\n".join(self.lines) + "\n"

    def chance(self, share):
        return self.random.random() < share

    def whole(self, tensor):
        view = View(
            tensor, tensor.name, lambda data, _: data.view(TYPES[tensor.type]).reshape(tensor.shape)
        )
        view.flat = view if len(tensor.shape) == 1 else view.reshaped((-1,))
        view.as_bytes = view.flat.as_type("u8")
        return view

    def carve(self, tensor, first, shape, type, step=0):
        """`first` and `step` count elements of that type."""
        flat, count, size = self.whole(tensor).flat, math.prod(shape), size_of(type)
        if self.chance(0.5):
            return flat.as_type(type).sliced([first], [count], [step]).reshaped(shape)
        part = flat.as_type("u8").sliced([first * size], [count * size], [step * size])
        return part.reshaped((*shape[:-1], shape[-1] * size)).as_type(type)

    def named(self, view):
        if self.chance(0.6):
            return view
        self.names += 1
        self.lines.append(f"view v{self.names} = {view.text};")
        return View(view.tensor, f"v{self.names}", view.find, view.moves)

    def draw(self, tensor, shape, type, is_dense=False, may_name=True):
        margins = [self.random.choice([0, 2, 3]) if i == 0 or not is_dense else 0 for i in (0, 1)]
        outer = [n + margin for n, margin in zip(shape, margins, strict=True)]
        step = self.random.choice([0, 0, 0, 0, 1, 2])
        room = tensor.bytes.size // size_of(type) - math.prod(outer) - step * (SCALAR_VALUES - 1)
        first = self.random.randint(0, min(room, 40) if self.chance(0.6) else room)
        view = self.carve(tensor, first, outer, type, step)
        steps = [int(margin > 0 and self.chance(0.15)) for margin in margins]
        starts = [self.random.randint(0, m - 2 * k) for m, k in zip(margins, steps, strict=True)]
        return (self.named(view) if may_name else view).sliced(starts, shape, steps)

    def read(self, view):
        for s in range(SCALAR_VALUES):
            self.is_refused |= bool((~view.find(view.tensor.written, s)).any())
        return view.find(view.tensor.bytes, self.s).copy()

    def write(self, view, value):
        view.find(view.tensor.bytes, self.s)[...] = value
        if not view.moves:
            mask = view.find(view.tensor.written, 0)
            mask[...] = np.iinfo(mask.dtype).max

    def emit(self, statement):
        text, action = statement
        self.lines.append(f"on host {{ {text} }}" if self.is_placed and self.chance(0.3) else text)
        action()

    def add(self, to, source):
        def action():
            self.write(to, self.read(to) + self.read(source) * 5)

        return f"{to.text} += {source.text} * 5;", action

    def copy(self, to, source):
        return f"{to.text} = {source.text};", lambda: self.write(to, self.read(source))

    def fill(self, to):
        value = self.random.randrange(256)
        return f"{to.text} = {value};", lambda: self.write(to, value)

    def mix(self, to, source):
        def action():
            self.write(to, self.read(to) + 3 * self.read(source))

        return f"mix({to.text}, {source.text});", action

    def flip(self, to, source):
        def action():
            self.write(to, self.read(source)[::-1, ::-1] + 1)

        return f"{to.text} = flip({source.text});", action

    def halves(self, to, source):
        def action():
            value = self.read(source)
            value.view(np.uint8)[:, :3] = 7
            self.write(to, value)

        return f"{to.text} = halves({source.text});", action

    def write_in_tiles(self, tensor):
        """Carves it into matrices, and writes each in two columns. One may be left out."""
        writes, first, size = [], 0, tensor.bytes.size
        if tensor.kind == "temp" and self.chance(0.3):
            self.emit(self.copy(self.whole(tensor).as_bytes, self.whole(self.tensors[0]).as_bytes))
            return
        while first < size:
            type, width = self.random.choice(list(TYPES)), self.random.choice([8, 24])
            most = (size - first) // (width * size_of(type))
            rows = min(self.random.randint(1, 24) if self.rows < 100 else 4096, most)
            if rows == 0:
                writes.append(
                    self.fill(self.whole(tensor).as_bytes.sliced([first], [size - first]))
                )
                break
            matrix = self.named(self.carve(tensor, first // size_of(type), (rows, width), type))
            cut = self.random.randrange(1, width)
            for start, length in ((0, cut), (cut, width - cut)):
                tile = matrix.sliced([0, start], [rows, length])
                source = self.carve(self.tensors[0], 0, (rows, length), type)
                writes.append(self.copy(tile, source) if self.chance(0.5) else self.fill(tile))
            first += rows * width * size_of(type)
            if self.rows > 100 and first < size:
                writes.append(
                    self.fill(self.whole(tensor).as_bytes.sliced([first], [size - first]))
                )
                break
        self.random.shuffle(writes)
        for write in writes[self.may_err and self.chance(0.2) :]:
            self.emit(write)

    def operation(self, may_name):
        kind = self.random.choice([self.add, self.add, self.copy, self.mix, self.flip, self.halves])
        type = self.random.choice(list(TYPES)) if kind in (self.add, self.copy) else "u32"
        shape = (self.random.randint(max(self.rows - 5, 1), self.rows), self.random.randint(1, 16))
        target, source = self.random.choice(self.in_use[1:]), self.random.choice(self.in_use)
        if kind == self.mix and target is source:
            matrix = self.named(self.carve(target, 5, (shape[0], 2 * shape[1] + 1), type))
            return kind(matrix.sliced([0, 0], shape), matrix.sliced([0, shape[1]], shape))
        dense = kind == self.flip
        return kind(*(self.draw(t, shape, type, dense, may_name) for t in (target, source)))

    def statement(self):
        if self.chance(0.8):
            self.emit(self.operation(True))
            return
        # The loop's index hides the scalar, so the same views move with it.
        body = [self.operation(False) for _ in range(2)]
        text = " ".join(text for text, _ in body).replace("* s", "* i")
        self.lines.append(f"repeat i in 0..{SCALAR_VALUES} {{ {text} }}")
        for self.s in range(SCALAR_VALUES):
            for _, action in body:
                action()
        self.s = self.setting


def gkc(options, folder, *arguments):
    return subprocess.run(
        [options.gkc, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )


def run(options, folder, program, flags, check=False):
    compile_graph(options, folder, flags)
    results = [t for t in program.tensors if t.kind in ("inout", "state", "output")]
    files = [f"--in={t.name}={t.name}.bin" for t in program.tensors[:2]]
    files += [f"--out={t.name}={t.name}.out" for t in results]
    files += [f"--set=s={program.s}", *["--check"] * check]
    run_plan(options, folder, files)
    for tensor in results:
        got = np.fromfile(folder / f"{tensor.name}.out", np.uint8)
        if not np.array_equal(got, tensor.bytes):
            at = np.flatnonzero(got != tensor.bytes)[0]
            raise Disagreement(f"byte {at} of {tensor.name} differs from NumPy's, with {flags}")


def find_limits(options, folder, program, target):
    """Limits under what the plan would take, which gkc says that it can meet."""
    schedule = ["schedule", "g.gk", f"--target={target}", f"--arch={options.arch}", "--effort=0"]
    size = program.tensors[0].bytes.size
    limits = [f"--memory-limit={size * 7 // 4}", f"--device-memory={size * 5}"]
    for limit in limits[: 1 + (target == "cuda")]:
        done = gkc(options, folder, *schedule, "--no-fuse", limit)
        if done.returncode == 0:
            yield [limit, "--effort=0"]
        elif "does not fit" not in done.stderr:
            raise Disagreement(f"{limit}: {done.stderr[-1500:]}")


def compare(options, folder, seed):
    program = Program(seed, options.statements)
    for name, text in {"g.gk": program.text, **SOURCES}.items():
        (folder / name).write_text(text)
    for tensor in program.tensors[:2]:
        tensor.first.tofile(folder / f"{tensor.name}.bin")
    report = gkc(options, folder, "schedule", "g.gk", "--target=abstract")
    if program.is_refused:
        if "written" not in report.stderr and "writes only" not in report.stderr:
            raise Disagreement(f"it reads what nothing wrote, but gkc says: {report.stderr[:500]}")
        return
    if report.returncode != 0:
        raise Disagreement(report.stderr[-1500:])
    if options.compile_only:
        call(folder, options.gkc, "schedule", "g.gk", "--target=cuda", f"--arch={options.arch}")
        list(find_limits(options, folder, program, "cuda"))
        return
    run(options, folder, program, ["--streams=4"])
    limits = list(find_limits(options, folder, program, options.backend))
    for flags in limits or [["--objective=memory"]]:
        run(options, folder, program, ["--no-fuse", *flags], check=not program.is_placed)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--statements", type=int, default=12)
    compare_seeds(parser, compare)
