"""Families of graphs that tempt a compiler into quadratic work. Each makes about `n` ops.

`shapes.py N` writes each as the file NAME.gk, whose first line is a comment with its options.
A family whose name says "refused" is an error, which must be as quick to find.
"""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Shape:
    source: Callable[[int], str]
    flags: str = ""


def sized(parts: int, text: str, root: int = 1) -> Callable[[int], str]:
    """A graph that makes `parts` * N ** `root` ops."""
    return lambda n: f"param N = {round((n / parts) ** (1 / root))};\n{text}"


def listed(parts: int, each: str, before: str = "", after: str = "") -> Callable[[int], str]:
    """`each` makes `parts` ops, and is written out with its number for @ and the next for $."""

    def source(n: int) -> str:
        count = n // parts
        copies = (each.replace("@", str(i)).replace("$", str(i + 1)) for i in range(count))
        return "\n".join([f"param N = {count};", before, *copies, after.replace("@", str(count))])

    return source


def random_box(draw: random.Random, side: int, rank: int) -> str:
    return ", ".join("{}:{}".format(*sorted(draw.sample(range(side + 1), 2))) for _ in range(rank))


def random_boxes(n: int) -> str:
    draw = random.Random(1)
    modes = draw.choices(["in", "out", "inout"], k=n)
    ops = (
        f"op use({mode} t[{random_box(draw, 4096, 2)}], out y[{i}]);\n"
        for i, mode in enumerate(modes)
    )
    return f"state f32 t[4096, 4096]; output f32 y[{n}];\n" + "".join(ops)


def random_writes(n: int) -> str:
    """Nothing but later boxes tells which of these are dead."""
    draw = random.Random(1)
    modes = draw.choices(["out", "inout"], k=n)
    ops = (f"op use({mode} t[{random_box(draw, 512, 3)}]);\n" for mode in modes)
    return "state f32 t[512, 512, 512];\n" + "".join(ops)


SQUARE = "temp f32 t[N, N]; output f32 y[N];\n"
STATE = "state f32 t[N, N];\n"
ROWS = "for i in 0..N { op row(out t[i]); }\n"
COLUMNS = "for i in 0..N { op column(in t[:, i], out y[i]); }\n"
SWEEPS = "for i in 0..N { op row(inout t[i]); } for i in 0..N { op column(inout t[:, i]); }\n"
TILES = "for i in 0..N { for j in 0..N { op tile(inout t[i, j]); } }\n"
FLAG = "state bool go[]; state f32 x[4]; scalar i32 count = 2;\n"
LINE = "temp f32 t[N]; output f32 y[N]; for i in 0..N { op make(out t[i]); }\n"
TRIANGLE = "for i in 0..N { op row(out t[i, :i + 1]); }\n"
TRIANGLE_COLUMNS = "for i in 0..N { op column(in t[i:, i], out y[i]); }\n"
# Each even row lacks one element, in an odd column of its own.
ROWS_WITH_GAPS = """for i in 0..N {
    op left(out t[2 * i, :i * i * 7919 % N * 2 + 1]) effect;
    op right(out t[2 * i, i * i * 7919 % N * 2 + 2:]) effect;
}"""
ODD_ROWS = "for i in 0..N { op row(out t[2 * i + 1]) effect; }\n"
EVEN_COLUMNS = "for i in 0..N { op column(in t[:, i * 7919 % N * 2], out y[i]); }\n"
WIDE = "temp f32 t[2 * N, 2 * N + 1]; state f32 y[N];\n"
CUDA = "--target cuda"
# It fits the limit only if `make` runs again.
TOO_LARGE = """temp u8 a[4096]; temp u8 b[4096]; temp u8 c[256];
    op make(out a, in x) cost 3us; op use(out c, in a) cost 2us;
    op widen(out b, in c) cost 5us; op narrow(inout c, in b) cost 1us;
    op finish(inout x, in c, in a);"""
LIMIT = "--memory-limit 5000"

REGIONS = {
    "rows, then columns": Shape(sized(2, SQUARE + ROWS + COLUMNS)),
    "columns, then rows": Shape(
        sized(
            2,
            SQUARE
            + """for i in 0..N { op column(out t[:, i]); }
                 for i in 0..N { op row(in t[i], out y[i]); }""",
        )
    ),
    "scattered rows, then columns": Shape(
        sized(
            2,
            SQUARE
            + """for i in 0..N { op row(out t[i * 7919 % N]); }
                 for i in 0..N { op column(in t[:, i * 104729 % N], out y[i]); }""",
        )
    ),
    "ragged rows, then columns": Shape(
        sized(
            2,
            """temp f32 t[N, 2 * N]; output f32 y[N];
               for i in 0..N { op row(out t[i, :N + i * i * 7919 % N]); }"""
            + COLUMNS,
        )
    ),
    "rows, overwritten by columns": Shape(
        sized(2, STATE + ROWS + "for i in 0..N { op column(out t[:, i]); }")
    ),
    "sweeps in place": Shape(sized(8, STATE + "for k in 0..4 {" + SWEEPS + "}")),
    "sweeps in a loop": Shape(sized(2, STATE + "repeat 3 {" + SWEEPS + "}")),
    "odd rows, then columns, in a loop": Shape(
        sized(
            3,
            """temp f32 t[2 * N, N]; state f32 y[N];
               for i in 0..N { op row(out t[2 * i]); }
               repeat 3 { for i in 0..N { op row(out t[2 * i + 1]); }"""
            + COLUMNS
            + "}",
        )
    ),
    "odd rows, then scattered columns, in a loop": Shape(
        sized(
            3,
            """temp f32 t[2 * N, 2 * N]; state f32 y[N];
               for i in 0..N { op row(out t[2 * i]); }
               repeat 3 {
                   for i in 0..N { op row(out t[2 * i + 1]); }
                   for i in 0..N { op column(in t[:, i * 7919 % N * 2], out y[i]); }
               }""",
        )
    ),
    "odd rows, then columns, in a def": Shape(
        sized(
            2,
            FLAG
            + """def fill(out f32 t[2 * N, N]) {
                   for i in 0..N { op row(out t[2 * i + 1]) effect; }
                   if go { for i in 0..N { op column(out t[:, i * 7919 % N]); } } else { t = 0; }
               }
               output f32 y[2 * N, N]; y = fill();""",
        )
    ),
    "rows with gaps, then columns": Shape(
        sized(4, WIDE + ROWS_WITH_GAPS + ODD_ROWS + EVEN_COLUMNS)
    ),
    "rows with gaps, then odd rows and columns in a loop": Shape(
        sized(4, WIDE + ROWS_WITH_GAPS + "repeat 3 {" + ODD_ROWS + EVEN_COLUMNS + "}")
    ),
    "rows with gaps, then columns in branches": Shape(
        sized(
            6,
            WIDE
            + FLAG
            + ROWS_WITH_GAPS
            + ODD_ROWS
            + """for i in 0..N { if go {
                     op mend(out t[:N, 2 * i + 1]) effect;
                     op column(in t[:, i * 7919 % N * 2], out y[i]);
                 } }""",
        )
    ),
    "rows with gaps or columns, by a branch": Shape(
        sized(
            6,
            FLAG
            + "output f32 t[2 * N, 2 * N + 1]; if go {"
            + ROWS_WITH_GAPS
            + ODD_ROWS
            + """for i in 0..N { op mend(out t[:, 2 * i + 1]); }
                 } else { for i in 0..2 * N + 1 { op column(out t[:, i]); } }""",
        )
    ),
    "a def that both sides of a branch complete": Shape(
        sized(
            3,
            FLAG
            + """def fill(out f32 t[2 * N, 2 * N]) {
                     if go {
                         for i in 0..N / 2 { op band(out t[4 * i : 4 * i + 3]); }
                         op last(out t[-2]);
                     } else {
                         for i in 0..N / 2 { op strip(out t[:, 4 * i + 1 : 4 * i + 4]); }
                         op last(out t[:, -1]);
                     }"""
            + ODD_ROWS
            + """for i in 0..N { op column(out t[:, i * 7919 % N * 2]) effect; } }
               state f32 y[2 * N, 2 * N]; y = fill();""",
        )
    ),
    "a def with gaps, refused": Shape(
        sized(
            2,
            "def fill(out f32 t[2 * N, 2 * N]) {"
            + ODD_ROWS
            + """for i in 0..N { op column(out t[:, i * 7919 % N * 2]); } }
               output f32 y[2 * N, 2 * N]; y = fill();""",
        )
    ),
    "odd rows, then odd columns, in a loop": Shape(
        sized(
            2,
            """temp f32 t[2 * N, 2 * N]; state f32 y[N]; t = 0;
               repeat 3 {
                   for i in 0..N { op row(out t[2 * i + 1]); }
                   for i in 0..N { op column(in t[:, 2 * i + 1], out y[i]); }
               }""",
        )
    ),
    "red and black sweeps in a loop": Shape(
        sized(
            4,
            """state f32 t[2 * N, 2 * N];
               repeat 3 { for colour in 0..2 {
                   for i in 0..N { op row(inout t[2 * i + colour]); }
                   for i in 0..N { op column(inout t[:, 2 * i + colour]); }
               } }""",
        )
    ),
    "rows or columns, by a branch": Shape(
        sized(
            3,
            SQUARE
            + FLAG
            + ("if go {" + ROWS + "} else { for i in 0..N { op column(out t[:, i]); } }")
            + COLUMNS,
        )
    ),
    "a row and a column in turn": Shape(
        sized(2, STATE + "for i in 0..N { op row(inout t[i]); op column(inout t[:, i]); }")
    ),
    "planes on three axes": Shape(
        sized(
            3,
            """temp f32 t[N, N, N]; output f32 y[N];
               for i in 0..N { op first(out t[i]); }
               for i in 0..N { op second(inout t[:, i]); }
               for i in 0..N { op third(in t[:, :, i], out y[i]); }""",
        )
    ),
    "lines on three axes": Shape(
        sized(
            3,
            """output f32 t[N, N, N];
               for i in 0..N { for j in 0..N { op first(out t[i, j]); } }
               for i in 0..N { for j in 0..N { op second(inout t[i, :, j]); } }
               for i in 0..N { for j in 0..N { op third(inout t[:, i, j]); } }""",
            root=2,
        )
    ),
    "strips and tiles": Shape(sized(2, STATE + TILES + SWEEPS + TILES, root=2)),
    "triangle": Shape(sized(2, SQUARE + TRIANGLE + TRIANGLE_COLUMNS)),
    "elimination": Shape(
        sized(
            3,
            STATE
            + """for k in 0..N - 1 {
                     op row(inout t[k, k:]);
                     op column(inout t[k + 1:, k], in t[k, k]);
                     op rest(inout t[k + 1:, k + 1:], in t[k, k + 1:], in t[k + 1:, k]);
                 }""",
        )
    ),
    "a square that grows by its border": Shape(
        sized(
            3,
            SQUARE
            + """for i in 0..N {
                     op row(out t[i, :i + 1]);
                     op column(out t[:i, i]);
                     op use(in t[:i + 1, :i + 1], out y[i]);
                 }""",
        )
    ),
    "growing windows": Shape(
        sized(
            2,
            """temp f32 t[N]; output f32 y[N];
               for i in 0..N { op append(out t[i]); op attend(in t[:i + 1], out y[i]); }""",
        )
    ),
    "sliding windows": Shape(
        sized(
            3,
            LINE
            + """for i in 0..N { op window(in t[i / 2 : i / 2 + N / 2], out y[i]); }
                 for i in 0..N { op update(inout t[i], inout y[i]); }""",
        )
    ),
    "growing rectangles": Shape(
        sized(
            2,
            STATE
            + TILES
            + """output f32 y[N, N];
                 for i in 0..N { for j in 0..N { op sum(in t[:i + 1, :j + 1], out y[i, j]); } }""",
            root=2,
        )
    ),
    "random boxes": Shape(random_boxes),
    "random writes on three axes": Shape(random_writes),
    "views that move": Shape(
        sized(
            2,
            STATE
            + """scalar i32 p in 0..N / 2; output f32 y[N];
                 for i in 0..N { op row(out t[p + i / 2]); }
                 for i in 0..N { op column(in t[:, p + i / 2], out y[i]); }""",
        )
    ),
}

CONTROL = {
    "entries": Shape(
        listed(
            2,
            "state f32 s@[4]; entry e@ { temp f32 t[4]; t = s@; s@[1:] = t[:3]; }",
        )
    ),
    "loops": Shape(
        sized(3, FLAG + "for i in 0..N { repeat count { temp f32 t[4]; t = x; x[1:] = t[:3]; } }")
    ),
    "loops with an index": Shape(
        sized(2, FLAG + "for i in 0..N { repeat k in 0..3 { x[k] = x[3]; } }")
    ),
    "branches": Shape(sized(3, FLAG + "for i in 0..N { if go { x[0] = 1; } else { x[1] = 2; } }")),
    "nested loops and branches": Shape(
        sized(
            17,
            FLAG + "for i in 0..N {" + "repeat count { if go {" * 8 + "x[0] = 1;" + "}" * 17,
        )
    ),
    "checks": Shape(sized(2, FLAG + "output f32 y[N]; for i in 0..N { check !go; y[i] = 1; }")),
    "swaps in loops": Shape(
        sized(
            5,
            FLAG + "state f32 z[4]; for i in 0..N { repeat count { z = x; swap x, z; } }",
        )
    ),
    "many swaps in one loop": Shape(
        lambda n: (
            listed(1, "state f32 a@[4];", FLAG)(n // 2)
            + "repeat count {\n"
            + "".join(f"b{i} = x; swap a{i}, b{i};\n" for i in range(n // 2))
            + "}"
        )
    ),
    "two large loops": Shape(
        sized(
            2,
            """state f32 t[2 * N];
               for half in 0..2 {
                   repeat 3 { for i in 0..N { op step(inout t[2 * i + half]); } }
               }""",
        ),
        "--streams 1 --dot",
    ),
    "a dead chain through loops": Shape(
        listed(
            4,
            "temp f32 t$[4]; t$ = t@; repeat count { op idle(inout x); op dead(out t$, in t@); }",
            FLAG + "temp f32 t0[4]; t0 = 0;",
        )
    ),
    "a dead chain around a loop": Shape(
        lambda n: (
            listed(2, "temp f32 t@[4]; t@ = 0;", FLAG)(n)
            + "repeat count { op idle(inout x);\n"
            + "".join(f"op dead(out t{i}, in t{i + 1});\n" for i in range(n // 2 - 1))
            + "}"
        )
    ),
}

GATHER = FLAG + "input f32 v[64]; input i32 at[N, 4]; output f32 y[N, 4];\n"
# Only its last element is out of range, so the range of all of it proves nothing.
TABLE = """const i32 table[4 * N + 1] = [@]; input f32 v[64];\n"""


def with_table(text: str) -> Callable[[int], str]:
    return lambda n: sized(3, TABLE.replace("@", "1, " * (4 * round(n / 3)) + "64") + text)(n)


GATHERS = {
    "gathers": Shape(sized(3, GATHER + "for i in 0..N { y[i] = v[at[i]]; }")),
    "gathers on a GPU": Shape(sized(3, GATHER + "for i in 0..N { y[i] = v[at[i]]; }"), CUDA),
    "gathers by one index": Shape(sized(3, GATHER + "for i in 0..N { y[i] = v[at[0]]; }")),
    "gathers into state": Shape(sized(3, GATHER + "y = 0; for i in 0..N { x = x + v[at[i]]; }")),
    "a chain of gathers": Shape(
        sized(3, "input i32 next[64]; state i32 p[4]; for i in 0..N { p = next[p]; }")
    ),
    "gathers in loops": Shape(
        sized(5, GATHER + "y = 0; for i in 0..N { repeat count { y[i] += v[at[i]]; } }")
    ),
    "gathers in nested loops": Shape(
        sized(
            3,
            GATHER
            + "y = 0;"
            + "repeat count {" * 6
            + "for i in 0..N { y[i] += v[at[i]]; }"
            + "}" * 6,
        )
    ),
    "gathers by slices of a table": Shape(
        with_table("output f32 y[N, 4]; for i in 0..N { y[i] = v[table[4 * i : 4 * i + 4]]; }")
    ),
    "gathers by windows of a table": Shape(
        with_table("output f32 y[N, 3 * N]; for i in 0..N { y[i] = v[table[i : i + 3 * N]]; }")
    ),
    "requirements of one table": Shape(
        with_table(
            """kernel k(out f32 y[], in i32 t[n], i32 most) {
                   requires all(t[:-1] <= t[1:] + most), "it falls too fast";
               }
               output f32 y[N];
               for i in 0..N { y[i] = k(table, i % 62); y[i] += k(table * 2, i); }"""
        )
    ),
}

NAMES = {
    "tensors": Shape(listed(1, "state f32 x@[4]; output f32 y@[4]; y@ = x@;")),
    "constants": Shape(listed(1, "const f32 c@[2] = [@, 1]; y[@] = c@;", "output f32 y[N, 2];")),
    "scalars": Shape(listed(1, "scalar i32 s@ in 0..9; y[@] = s@ + 1;", "output i32 y[N];")),
    "kernels": Shape(
        listed(1, "kernel k@(out f32 y[n], i32 n); y[@] = k@();", "output f32 y[N, 2];")
    ),
    "defs": Shape(listed(1, "def d@(out f32 y[2]) { y = @; } y[@] = d@();", "output f32 y[N, 2];")),
    "tokens": Shape(
        listed(1, "token k$; op step(out k$, in k@) effect;", "token k0; op first(out k0);")
    ),
    "expressions": Shape(sized(1, "state f32 x[64]; for i in 0..N { x = x * 0.5 + 1; }")),
}

FANS = {
    "fan in": Shape(
        lambda n: (
            listed(1, "temp f32 t@[64]; op make(out t@);", "output f32 y[];")(n)
            + f"op sum(out y, {', '.join(f'in t{i}' for i in range(n))});"
        )
    ),
    "fan out": Shape(
        lambda n: (
            listed(1, "temp f32 t@[64];", "output f32 y[N];")(n)
            + f"op split({', '.join(f'out t{i}' for i in range(n))});\n"
            + "".join(f"op use(in t{i}, out y[{i}]);\n" for i in range(n))
        )
    ),
    "forward and backward": Shape(
        lambda n: (
            listed(
                2,
                "temp u8 a$[256 + @ * 7919 % 4096]; op forward(out a$, in a@) cost 2us;",
                "input u8 a0[256]; state u8 g[256];",
            )(n)
            + "".join(f"op backward(inout g, in a{i}) cost 3us;\n" for i in range(n // 2, 0, -1))
        )
    ),
}

PLACES = {
    "rows on a GPU, columns on the host": Shape(
        sized(2, SQUARE + ROWS + "on host {" + COLUMNS + "}"), CUDA
    ),
    "a triangle on a GPU, columns on the host": Shape(
        sized(3, SQUARE + TRIANGLE + "on host {" + TRIANGLE_COLUMNS + "}"), CUDA
    ),
    "a triangle updated in two places": Shape(
        sized(4, STATE + TRIANGLE + "on host { for i in 0..N { op column(inout t[i:, i]); } }"),
        CUDA,
    ),
    "ragged rows on a GPU, columns on the host": Shape(
        sized(
            3,
            """temp f32 t[N, 2 * N]; output f32 y[N];
               for i in 0..N { op row(out t[i, :N + i * i * 7919 % N]); }"""
            + ("on host {" + COLUMNS + "}"),
        ),
        CUDA,
    ),
    "tiles from the host": Shape(
        sized(
            3,
            """input f32 x[N, 64] on host; output f32 y[N, 64] on host;
               for i in 0..N { op work(in x[i], out y[i]); }""",
        ),
        CUDA,
    ),
    "entries in two places": Shape(
        listed(
            3,
            """state f32 s@[4]; const f32 c@[4] = 1;
               entry e@ { op a(inout s@, in c@); on host { op b(inout s@, in c@); } }""",
        ),
        CUDA,
    ),
    "loops in two places": Shape(
        sized(
            5,
            FLAG
            + """state f32 s[N, 4];
                 for i in 0..N {
                     repeat count { op a(inout s[i]); on host { op b(inout s[i]); } }
                 }""",
        ),
        CUDA,
    ),
}

LIMITS = {
    "entries under a limit": Shape(listed(6, "entry e@ {" + TOO_LARGE + "}", FLAG), LIMIT),
    "loops under a limit": Shape(
        sized(7, FLAG + "for i in 0..N { repeat count {" + TOO_LARGE + "} }"), LIMIT
    ),
    "streamed rows": Shape(
        sized(
            3,
            FLAG + "state u8 w[N, 4096]; for i in 0..N { op layer(inout x, inout w[i]); }",
        ),
        CUDA + " --device-memory 100000",
    ),
}

SHAPES = REGIONS | CONTROL | GATHERS | NAMES | FANS | PLACES | LIMITS

if __name__ == "__main__":
    for name, shape in SHAPES.items():
        Path(f"{name}.gk").write_text(f"# {shape.flags}\n{shape.source(int(sys.argv[1]))}\n")
