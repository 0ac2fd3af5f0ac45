#!/usr/bin/env python3
"""Schedule the benchmark graphs, and print how good the results are and how long they took."""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import graphs
from shapes import SHAPES

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
Row = list[str]


@dataclass
class Result:
    output: bytes
    seconds: float
    resident: int

    def figure(self, name: str, bound: str) -> tuple[float, str]:
        """A figure of the report, and how far it is from its bound."""
        report = json.loads(self.output)
        value, least = report[name], report["bounds"][bound]
        return value, "0%" if value <= least else f"{100 * (value / least - 1):.3f}%"

    def time(self) -> tuple[float, str]:
        return self.figure("total_cost", "cost")

    def arena(self) -> tuple[float, str]:
        return self.figure("arena_size", "memory")


def schedule(gkc: Path, source: str, flags: str, is_refused: bool = False) -> Result:
    with tempfile.NamedTemporaryFile("w", suffix=".gk") as graph, tempfile.TemporaryFile() as out:
        graph.write(source)
        graph.flush()
        command = [str(gkc), "schedule", graph.name, *flags.split()]
        child = subprocess.Popen(command, stdout=out, stderr=out if is_refused else None)
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) != is_refused:
            raise SystemExit(f"gkc failed with {flags}")
        out.seek(0)
        return Result(out.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def networks(gkc: Path) -> Iterator[Row]:
    yield ["Network", "Time ÷ list", "Gap", "Arena, MiB", "÷ peers", "Gap", "Balanced", "CPU s"]
    with (HERE / "models/reference.csv").open(newline="") as file:
        for known in csv.DictReader(file):
            source = graphs.network(HERE / f"models/{known['name']}.dag")
            fast = schedule(gkc, source, "--json --streams 2")
            small = schedule(gkc, source, "--json --streams 1 --objective memory")
            both = schedule(gkc, source, "--json --streams 4 --objective balanced")
            peer = min(int(known["inductor_arena"]), int(known["xla_arena"]))
            product = 1000 * both.time()[0] * both.arena()[0]
            yield [
                known["name"],
                f"{1000 * fast.time()[0] / int(known['list_ns']):.4f}",
                fast.time()[1],
                f"{small.arena()[0] / MIB:.2f}",
                f"{small.arena()[0] / peer:.4f}",
                small.arena()[1],
                f"{product / (int(known['window_ns']) * int(known['window_peak'])):.3f}",
                f"{fast.seconds:.2f}, {small.seconds:.2f}, {both.seconds:.2f}",
            ]


def limits(gkc: Path) -> Iterator[Row]:
    yield ["Network", "Share", "Time", "Reference", "CPU s"]
    with (HERE / "models/reference.csv").open(newline="") as file:
        for known in csv.DictReader(file):
            source = graphs.network(HERE / f"models/{known['name']}.dag")
            for column, share in {"evict_half": 2, "evict_third": 3}.items():
                if not known[column]:
                    continue
                limit = int(known["program_peak"]) // share
                plain = schedule(gkc, source, "--json --streams 1")
                run = schedule(gkc, source, f"--json --streams 1 --memory-limit {limit}")
                time = f"{run.time()[0] / plain.time()[0]:.3f}"
                yield [known["name"], f"1/{share}", time, known[column], f"{run.seconds:.1f}"]


def planted(gkc: Path) -> Iterator[Row]:
    yield ["Streams", "Optimum, us", "Reached, of 20", "Worst ÷ optimum", "Most CPU s"]
    for streams, length in ((2, 500), (4, 240), (8, 240), (8, 1200), (16, 600)):
        flags = f"--json --streams {streams}"
        runs = [schedule(gkc, graphs.planted(seed, streams, length), flags) for seed in range(20)]
        times = [run.time()[0] for run in runs]
        slowest = max(run.seconds for run in runs)
        figures = [str(times.count(length)), f"{max(times) / length:.4f}", f"{slowest:.2f}"]
        yield [str(streams), str(length), *figures]


def scale(gkc: Path) -> Iterator[Row]:
    yield ["Graph", "Ops", "CPU s", "Resident MiB"]
    for name, source in (
        ("Tiled Cholesky", graphs.cholesky(84)),
        ("Tiled Cholesky", graphs.cholesky(181)),
        ("One buffer, 50,000 readers", graphs.fan_out(50_000)),
        ("One buffer, 500,000 readers", graphs.fan_out(500_000)),
    ):
        run = schedule(gkc, source, "--streams 8")
        ops = int(run.output.splitlines()[1].split()[0])
        yield [name, f"{ops:,}", f"{run.seconds:.1f}", str(run.resident // MIB)]


def growth(gkc: Path) -> Iterator[Row]:
    yield ["Graph", "CPU s, 10,000 ops", "CPU s, 100,000 ops", "Resident MiB, 100,000 ops"]
    for name, shape in SHAPES.items():
        flags = f"--quiet --effort 0 {shape.flags}"
        sources = (shape.source(ops) for ops in (10_000, 100_000))
        runs = [schedule(gkc, source, flags, "refused" in name) for source in sources]
        seconds = [f"{run.seconds:.2f}" for run in runs]
        yield [name, *seconds, str(runs[1].resident // MIB)]


def packing(gkc: Path, files: list[Path], limit: int | None) -> Iterator[Row]:
    yield ["File", "Arena", "Gap", "CPU s"]
    goal = "--objective memory" if limit is None else f"--memory-limit {limit}"
    for path in files:
        run = schedule(gkc, graphs.lifetimes(path), f"--json --align 1 {goal}")
        yield [path.name, f"{run.arena()[0]:,}", run.arena()[1], f"{run.seconds:.2f}"]


def main() -> None:
    suites = {
        "networks": networks,
        "limits": limits,
        "planted": planted,
        "scale": scale,
        "growth": growth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*suites, "packing"])
    parser.add_argument("files", nargs="*", type=Path, help="for packing: CSV files of lifetimes")
    parser.add_argument("--limit", type=int, help="for packing: fit into this many bytes")
    parser.add_argument("--gkc", type=Path, default=HERE.parents[1] / "build/gkc")
    options = parser.parse_args()
    if options.suite == "packing":
        rows = packing(options.gkc, options.files, options.limit)
    else:
        rows = suites[options.suite](options.gkc)
    for index, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
