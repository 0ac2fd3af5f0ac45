"""The benchmark's launch graphs, and their translation to gkc's language."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "graphs"
INPUT_WORDS = 1 << 20

CHECKSUMS = {
    "chain-small": "0dc8bcd1",
    "chain-large": "cc151d98",
    "branches": "c8b1308a",
    "wavefront": "d56a97d9",
    "irregular": "f0f1a79c",
    "chain-tiny": "8b50c6cb",
    "tiles": "fa615c75",
    "patches": "3d0f6c75",
    "tangle": "0b4cf396",
}
MIXED = "-mixed"
CHECKSUMS |= {name + MIXED: CHECKSUMS[name] for name in ("tiles", "patches", "tangle")}

# The forms of the kernel, with their grids and blocks. A mixed graph takes them in turn.
FORMS = {
    "mix": ("cdiv(n, 256)", "256"),
    "mix_striding": ("cdiv(n, 128)", "64"),
    "mix_shared": ("cdiv(n, 256)", "256"),
    "mix_square": ("2, cdiv(n, 256)", "32, 4"),
}

KERNEL = """\
kernel replay.{0}(out u32 dst[n], in u32 a[a_length], in u32 b[b_length],
        u32 n, u32 a_length, u32 b_length, u32 rounds) {{
    grid {1};
    block {2};
    flops n * (4 * rounds + 8);
    bytes 4 * (n + min(n, a_length) + min(n, b_length));
}}
"""


def graph_file(name: str) -> Path:
    return FOLDER / f"{name.removesuffix(MIXED)}.txt"


def read_launches(name: str) -> list[tuple[int, ...]]:
    """Each launch is its length, its rounds and the two launches that it reads."""
    lines = graph_file(name).read_text().splitlines()
    return [tuple(map(int, line.split())) for line in lines]


def graph_source(name: str, backend: str, library_file: str) -> str:
    """A graph from the input `x` to the output `y`, whose kernel is in `library_file`."""
    launches = read_launches(name)
    forms = list(FORMS) if name.endswith(MIXED) else ["mix"]

    def tensor(launch: int) -> str:
        return "x" if launch < 0 else "y" if launch == len(launches) - 1 else f"t{launch}"

    lines = [
        f'library replay {{ {backend} "{library_file}"; }}',
        *(KERNEL.format(form, *FORMS[form]) for form in forms),
        f"input u32 x[{INPUT_WORDS}];",
        f"output u32 y[{launches[-1][0]}];",
    ]
    for i, (n, rounds, a, b) in enumerate(launches):
        call = f"{forms[i % len(forms)]}({tensor(a)}, {tensor(b)}, n={n}, rounds={rounds})"
        lines.append(f"{tensor(i)} = {call};")
    return "\n".join(lines) + "\n"
