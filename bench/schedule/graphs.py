"""The scheduling benchmark's inputs, as the text of graph files."""

import csv
import random
from collections import defaultdict
from pathlib import Path


def network(path: Path) -> str:
    """Lines are `tensor NAME BYTES KIND` and `op NAME NANOSECONDS WRITES READS`."""
    statements = []
    for line in path.read_text().splitlines():
        keyword, name, number, *rest = line.split()
        if keyword == "tensor":
            kind = "input" if rest[0] == "const" else rest[0]
            statements.append(f"{kind} u8 {name}[{number}];")
            continue
        operands = [
            f"{mode} {tensor}"
            for mode, tensors in zip(("out", "in"), rest, strict=True)
            for tensor in tensors.split(",")
            if tensor != "-"
        ]
        statements.append(f"op {name}({', '.join(operands)}) cost {number}ns;")
    return "\n".join(statements)


def planted(seed: int, streams: int, length: int) -> str:
    """Ops that fill `streams` streams for `length` microseconds exactly, in a shuffled order."""
    rng = random.Random(seed)
    tasks = []
    for _ in range(streams):
        now = 0
        while now < length:
            end = min(length, now + 1 + int(rng.expovariate(1 / 20)))
            tasks.append((now, end))
            now = end
    tasks.sort()
    depth: list[float] = []
    statements = []
    for index, (start, end) in enumerate(tasks):
        earlier = [other for other in range(index) if 0 <= start - tasks[other][1] <= 40]
        needs = rng.sample(earlier, min(len(earlier), 3))
        depth.append(max((depth[other] for other in needs), default=0.0) + rng.uniform(0.1, 1))
        reads = "".join(f", in done[{other}]" for other in needs)
        statements.append(f"op task(out done[{index}]{reads}) cost {end - start}us;")
    shuffled = [statement for _, statement in sorted(zip(depth, statements, strict=True))]
    return "\n".join([f"output u8 done[{len(tasks)}];", *shuffled])


def lifetimes(path: Path) -> str:
    """A chain of ops from a CSV file of buffers, each live from `lower` up to `upper`."""
    statements = ["state u8 clock[];"]
    operands: dict[int, list[str]] = defaultdict(list)
    with path.open(newline="") as file:
        for index, row in enumerate(csv.DictReader(file)):
            first, last = int(row["lower"]), int(row["upper"]) - 1
            statements.append(f"temp u8 buffer{index}[{int(row['size'])}];")
            operands[first].append(f"out buffer{index}")
            if last > first:
                operands[last].append(f"in buffer{index}")
    for _, used in sorted(operands.items()):
        statements.append(f"op tick(inout clock, {', '.join(used)}) cost 1us;")
    return "\n".join(statements)


def cholesky(tiles: int) -> str:
    return f"""
        inout f64 a[{tiles}, {tiles}, 64, 64];
        for k in 0..{tiles} {{
            op factor(inout a[k, k]) cost 30us;
            for i in k + 1..{tiles} {{
                op solve(inout a[i, k], in a[k, k]) cost 12us;
                for j in k + 1..i + 1 {{
                    op update(inout a[i, j], in a[i, k], in a[j, k]) cost 8us;
                }}
            }}
        }}"""


def fan_out(readers: int) -> str:
    return f"""
        temp u8 common[4096];
        output u8 results[{readers}];
        op make(out common) cost 5us;
        for i in 0..{readers} {{
            temp u8 own[1024 + i * 61 % 4096];
            op read(out own, in common) cost 3us;
            op finish(out results[i], in own) cost 2us;
        }}"""
