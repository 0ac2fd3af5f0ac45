"""Writes first inputs for the fuzzers into the current folder, from the project's own files."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[2]


def graphs():
    for path in ROOT.glob("tests/compiler/cases/*.cases"):
        for case in re.split(r"^== .*\n", path.read_text(errors="replace"), flags=re.M)[1:]:
            start = "" if "-- bare" in case else 'import "kernels.gk";\n'
            yield start + re.sub(r"@(?! )", "", re.split(r"^-- ", case, flags=re.M)[0])
    for path in ROOT.glob("docs/**/*.md"):
        yield from re.findall(r"```gk\n(.*?)```", path.read_text(), flags=re.S)
    for folder in ("examples", "stdlib", "bench"):
        yield from (path.read_text() for path in (ROOT / folder).rglob("*.gk"))


for name in ("graph", "plan", "tensors", "yaml"):
    Path(name).mkdir(exist_ok=True)

# A graph's length chooses its options.
for number, graph in enumerate(graphs()):
    for padding in range(3):
        Path(f"graph/{number}-{padding}").write_text(graph + " " * padding)
words = set(
    re.findall(r'"(\w{2,})"', "".join(p.read_text() for p in ROOT.glob("compiler/front/*.c")))
)
Path("graph.words").write_text("".join(f'"{word}"\n' for word in sorted(words)))

for path in [*ROOT.glob("machines/*.yaml"), *ROOT.glob("tests/compiler/profiles/*.yaml")]:
    shutil.copy(path, "yaml")

for number, kind in enumerate(["<f4", ">f8", "<f2", ">c8", "|u1", ">i2", "|b1", "<i8"]):
    array = np.arange(24).reshape([(24,), (4, 6), (2, 3, 4)][number % 3]).astype(kind)
    with Path(f"tensors/{number}.npy").open("wb") as file:
        np.lib.format.write_array(file, array.T if number % 2 else array, (1 + number % 3, 0))
    if kind[0] != ">":
        save_file({"w": array, "v": array[:1]}, f"tensors/{number}.safetensors", {"k": "v"})
    (np.savez_compressed if number % 2 else np.savez)(f"tensors/{number}.npz", w=array, v=array.T)

for number, shard in enumerate(["t.safetensors", "./t.npz", "../t.safetensors"]):
    index = {"metadata": {"total_size": 96}, "weight_map": {"v": "t.safetensors", "w": shard}}
    Path(f"tensors/{number}.json").write_text(json.dumps(index))
