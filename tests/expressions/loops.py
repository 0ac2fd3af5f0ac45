#!/usr/bin/env python3
"""Check that random nests of loops do what Python's loops do.

Each statement is written twice, in a graph file and in Python. Odd seeds make loops that write an
output piece by piece, which gkc must accept if and only if no piece is missing."""

import random
import subprocess
import textwrap

import numpy as np
from agree import Disagreement, call, compare_seeds, compile_graph, make_parser, run_plan

SCALAR_VALUES, ROWS, DEEPEST = 4, 12, 3
NAMES = ["a", "b", "c"]
PRELUDE = f"""
scalar i32 s in 0..{SCALAR_VALUES};
output u32 y[3, 4];  output u32 rows[{ROWS}];
temp u32 a[4];  temp u32 b[4];  temp u32 c[4];  temp bool go[];
a = u32(arange(4));  b = a * 7;  c = a + 9;  rows = 0;  go = true;
"""
PYTHON_PRELUDE = f"""
a = np.arange(4, dtype=np.uint32); b = a * 7; c = a + 9
rows = np.zeros({ROWS}, np.uint32); go = True
"""


def block(head, python_head, body):
    text, python = body
    return f"{head} {{\n{textwrap.indent(text, '    ')}\n}}", (
        f"{python_head}:\n{textwrap.indent(python, '    ')}"
    )


def join(statements):
    return tuple("\n".join(texts) for texts in zip(*statements, strict=True))


def counted(word, index, first, end, step, is_backwards):
    head = f"{word} {index} in {first}..{end}" + f" by {step}" * (step > 1)
    return head + " backwards" * is_backwards, (
        f"for {index} in range({first}, {end}, {step})" + "[::-1]" * is_backwards
    )


class Nest:
    """Every index is at least 0 and less than ROWS."""

    def __init__(self, seed):
        self.random, self.is_placed, self.indices = random.Random(seed), seed % 4 == 2, 0
        text, self.python = join(self.loop([], 0) for _ in range(3))
        self.text = f"{PRELUDE}{text}\ny[0] = a;  y[1] = b;  y[2] = c;\n"
        self.is_refused = False

    def results(self, s):
        names = {"np": np, "s": s}
        with np.errstate(over="ignore"):
            exec(PYTHON_PRELUDE + self.python, names)
        return {"y": np.stack([names[name] for name in NAMES]), "rows": names["rows"]}

    def test_of_data(self):
        test = f"{self.random.choice(NAMES)}[{self.random.randrange(4)}] % 7"
        return f"{test} < {self.random.randint(1, 6)}"

    def condition(self, indices):
        number = self.random.choice(["s", *indices])
        known = f"{number} % 3 == {self.random.randrange(3)}"
        return self.random.choice([known, self.test_of_data()])

    def simple(self, indices):
        x, y = self.random.sample(NAMES, 2)
        index, kind = self.random.choice(["s", *indices, *indices]), self.random.randrange(6)
        if kind < 2:
            return f"swap {x}, {y};", f"{x}, {y} = {y}, {x}"
        line = [
            f"{x} = {x} * 3 + {y} + {self.random.randrange(99)}",
            f"{x} = {x} * 5 + {index}",
            f"rows[{index}] = rows[{index}] * 3 + {x}[1]",
            f"go = {self.test_of_data()}",
        ][kind - 2]
        is_on_host = self.is_placed and self.random.random() < 0.3
        return f"on host {{ {line}; }}" if is_on_host else f"{line};", line

    def branch(self, indices, depth, may_break):
        condition = self.condition(indices)
        sides = [block(f"if {condition}", f"if {condition}", self.body(indices, depth, may_break))]
        if self.random.random() < 0.4:
            sides.append(block("else", "else", self.body(indices, depth, may_break)))
        return join(sides)

    def body(self, indices, depth, may_break, is_loop=False):
        statements = []
        for _ in range(self.random.randint(1, 4 if is_loop else 2)):
            kind = self.random.random() if depth < DEEPEST else 1
            if kind < 0.15:
                statements.append(self.loop(indices, depth + 1))
            elif kind < 0.45:
                statements.append(self.branch(indices, depth + 1, may_break))
            else:
                statements.append(self.simple(indices))
        if may_break and self.random.random() < (0.05 if is_loop else 0.45):
            statements.insert(self.random.randint(0, len(statements)), ("break;", "break"))
        return join(statements)

    def loop(self, indices, depth):
        kind = self.random.choice(["repeat", "repeat", "repeat", "count", "while", "for"])
        self.indices += 1
        index = f"i{self.indices}"
        if kind == "count":
            count = self.random.choice(["s", "s + 2", "5", "0"])
            heads = f"repeat {count}", f"for _ in range({count})"
            return block(*heads, self.body(indices, depth, True, True))
        if kind == "while":
            test = self.random.choice(["go", self.test_of_data()])
            negation, most = self.random.random() < 0.3, self.random.randint(1, 7)
            text, python = self.body(indices, depth, True, True)
            return block(
                f"while {'!' * negation}({test}) max {most}",
                f"for _ in range({most})",
                (text, f"if {'not ' * (not negation)}({test}): break\n{python}"),
            )
        first, end = self.random.randrange(4), self.random.randint(2, 6 if kind == "for" else ROWS)
        if kind == "repeat":
            first = self.random.choice([first, first, "s", *indices])
            end = self.random.choice([end, end, "s + 5", *indices])
        step, is_backwards = self.random.choice([1, 1, 2, 3]), self.random.random() < 0.4
        body = self.body([*indices, index], depth, kind == "repeat", True)
        if kind == "for":
            last = f"if {index} == {self.random.randrange(8)}"
            body = join([body, block(last, last, ("break;", "break")), self.simple([index])])
        return block(*counted(kind, index, first, end, step, is_backwards), body)


class Sweep:
    """Tiles a matrix, with a loop over its rows and one over its columns. Tiles may leave gaps."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        margins = [self.random.choice([0, 0, 1, 3]) for _ in "ij"]
        axes = [self.axis(index, margin) for index, margin in zip("ij", margins, strict=True)]
        shape = [extent for extent, _, _ in axes]
        line = f"y[{', '.join(text for _, _, text in axes)}] = 100 * i + j + 1 + s"
        statement = f"{line};", line
        heads = [heads for _, heads, _ in axes]
        self.random.shuffle(heads)
        is_cut_short = self.random.random() < 0.15
        if is_cut_short:
            statement = join([statement, block("if s > 2", "if s > 2", ("break;", "break"))])
        for head in heads:
            statement = block(*head, statement)
        borders = [f"y[:{margins[0]}] = 7"] * (margins[0] > 0)
        borders += [f"y[:, :{margins[1]}] = 7"] * (margins[1] > 0)
        text, self.python = join([statement, *((f"{line};", line) for line in borders)])
        self.shape, self.is_placed = shape, False
        self.text = f"scalar i32 s in 0..{SCALAR_VALUES};\noutput u32 y{shape};\n{text}\n"
        self.is_refused = not all(self.results(s)["y"].all() for s in range(SCALAR_VALUES))

    def axis(self, index, margin):
        passes, width = self.random.randint(2, 5), self.random.randint(1, 3)
        pitch = width + self.random.choice([0] * 8 + [1, -1] if width > 1 else [0] * 8 + [1])
        first, step = self.random.randrange(3), self.random.choice([1, pitch])
        heads = counted(
            "repeat", index, first, first + passes * step, step, self.random.random() < 0.4
        )
        start = f"({index} - {first}) * {pitch // step}"
        if self.random.random() < 0.3:
            start = f"{(passes - 1) * pitch} - {start}"
        start = f"{margin} + {start}"
        extent = margin + (passes - 1) * pitch + width + (self.random.random() < 0.1)
        return extent, heads, f"{start} : {start} + {width}"

    def results(self, s):
        y = np.zeros(self.shape, np.uint32)
        exec(self.python, {"y": y, "s": s})
        return {"y": y}


def run(options, folder, program, flags):
    compile_graph(options, folder, flags)
    for s in range(SCALAR_VALUES):
        wanted = program.results(s)
        files = [f"--out={name}={name}.out" for name in wanted]
        check = ["--check"] * (s == 1 and not program.is_placed)
        run_plan(options, folder, [f"--set=s={s}", *files, *check])
        for name, array in wanted.items():
            got = np.fromfile(folder / f"{name}.out", np.uint32)
            if not np.array_equal(got, array.ravel()):
                raise Disagreement(f"{name} is {got}, not {array.ravel()}, with s={s} and {flags}")


def compare(options, folder, seed):
    program = Sweep(seed) if seed % 2 else Nest(seed)
    (folder / "g.gk").write_text(program.text)
    schedule = [options.gkc, "schedule", "g.gk", f"--arch={options.arch}"]
    if program.is_refused:
        done = subprocess.run(
            [*schedule, "--target=abstract"],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode == 0 or "writes only" not in done.stderr:
            raise Disagreement(f"it leaves a gap, but gkc says: {done.stderr[:500]}")
    elif options.compile_only:
        call(folder, *schedule, "--target=cuda")
    else:
        ways = [["--streams=4"], ["--objective=memory", "--no-fuse"]]
        run(options, folder, program, ways[seed // 4 % 2])


if __name__ == "__main__":
    compare_seeds(make_parser(__doc__), compare)
