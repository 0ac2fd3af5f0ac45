#!/usr/bin/env python3
"""Compare gkc's untuned predictions with measured times, on a GPU."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parent / "replay")]

import launch_graphs  # noqa: E402
from markdown_tables import print_table, verdict  # noqa: E402

CALLS = 24
CHAINS = re.findall(r"^CHAIN\((\w+)", (HERE / "probes.cu").read_text(), re.MULTILINE)
STEPS = {"one_counter": 1, "own_counters": 20, "fence": 20}


def declare(name: str, parameters: str, blocks: int, threads: int = 256) -> str:
    return f"kernel k.{name}({parameters}) {{ grid {blocks}; block {threads}; }}\n"


def probes() -> dict[str, tuple[str, str]]:
    """Each has its declarations, and a call in which `i` counts from 0."""
    made = {}
    for name in [*CHAINS, "tensor_cores", "straight"]:
        for size, blocks, threads in ("thin", 1, 64), ("full", 2048, 256):
            made[f"{name}, {size}"] = (
                declare(name, "inout f32 y[m], i32 n", blocks, threads) + "state f32 y[1 << 19];",
                f"{name}(y, {STEPS.get(name, 300)});",
            )
    for place, step in ("L2", 0), ("memory", 1 << 20):
        made[f"chase, {place}"] = (
            declare("chase", "inout f32 y[m], in i32 x[l], i32 n, i32 first", 1)
            + f"state f32 y[256]; input i32 x[{(1 << 20) + CALLS * step}];",
            f"chase(y, x, {4000 if step else 100}, i * {step});",
        )
    pair = "out f32 y[m], in f32 x[l]"
    for mib in 1, 4, 8, 16, 24, 128:
        words = mib << 18
        tensors = f"state f32 t[2, {words}];"
        for name, each, rest in ("copy", 1, ", 1"), ("copy_vectors", 4, ""):
            made[f"{name}, {mib} MiB"] = (
                declare(name, pair + (rest and ", i32 stride"), words // 256 // each) + tensors,
                f"t[1 - i % 2] = {name}(t[i % 2]{rest});",
            )
    made["copy, strided"] = (
        declare("copy", pair + ", i32 stride", 1024) + "state f32 t[2, 1 << 21];",
        "t[1 - i % 2, :1 << 18] = copy(t[i % 2], 8);",
    )
    for n in 512, 4096:
        made[f"stencil, {n}"] = (
            declare("stencil", "inout f32 y[m], in f32 x[m], i32 n", n * n // 256)
            + f"state f32 t[2, {n * n}];",
            f"stencil(t[1 - i % 2], t[i % 2], {n});",
        )
    for n in 128, 1024:
        made[f"product, {n}"] = (
            declare("product", "out f32 c[m], in f32 a[m], in f32 b[m], i32 n", n * n // 256)
            + f"state f32 t[2, {n * n}];",
            f"t[1 - i % 2] = product(t[i % 2], t[i % 2], {n});",
        )
    return made


def graphs() -> dict[str, str]:
    library = f'library k {{ cuda "{HERE / "probes.cu"}"; }}'
    made = {
        name: f"{library}\n{head}\nfor i in 0..{CALLS} {{ {call} }}\n"
        for name, (head, call) in probes().items()
    }
    for path in sorted(launch_graphs.FOLDER.glob("*.txt")):
        stated = launch_graphs.graph_source(path.stem, "cuda", str(HERE.parent / "replay/mix.cu"))
        lines = stated.splitlines(keepends=True)
        made[f"{path.stem}, stated"] = stated
        made[f"{path.stem}, from code"] = "".join(
            line for line in lines if not line.lstrip().startswith(("flops", "bytes"))
        )
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build", metavar="DIR")
    parser.add_argument("--peers", metavar="DIR", help="unused")
    parser.add_argument("--target", default="cuda", help="a machine's name or file")
    options = parser.parse_args()

    def gkc(*words: object) -> Any:
        command = [str(word) for word in (options.build / "gkc", *words)]
        return json.loads(subprocess.check_output(command) or "null")

    found = gkc("devices", "--json")["gpus"]
    if not found:
        print("SKIP: predicted times: there is no GPU")
        return
    flags = ["--target", options.target, "--arch", found[0]["arch"]]
    rows = [["Graph", "Predicted, us", "Measured, us", "Ratio"]]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:

        def build(number: int, source: str) -> Path:
            graph = Path(folder, f"{number}.gk")
            graph.write_text(source)
            gkc(graph, *flags, "-o", graph.with_suffix(".gkp"))
            return graph.with_suffix(".gkp")

        sources = graphs()
        plans = list(pool.map(build, range(len(sources)), sources.values()))
        timer = options.build / "bench/costs/time-plans"
        times = map(float, subprocess.check_output([timer, *plans]).split())
        for name, plan, measured in zip(sources, plans, times, strict=True):
            predicted = gkc("inspect", plan, "--json")["total_cost"]
            rows.append(
                [name, f"{predicted:.0f}", f"{measured:.0f}", f"{predicted / measured:.2f}"]
            )
    print_table(rows)
    within = sum(0.5 <= float(row[3]) <= 2 for row in rows[1:])
    print(
        f"{within} of {len(rows) - 1} are within a factor of 2"
        + verdict("all", within == len(rows) - 1)
    )


if __name__ == "__main__":
    main()
