#!/usr/bin/env python3
"""Time one plan for all sizes beside a plan for each size."""

import argparse
import ctypes
import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "examples")]

from gkrt import Instance, Toolchain, add_options  # noqa: E402
from markdown_tables import print_table, verdict  # noqa: E402

Sizes = dict[str, int]
SIZES: dict[str, dict[str, list[Sizes]]] = {
    "stencil": {
        "cuda": [{"n": n} for n in (16, 100, 500, 1500, 4096)],
        "host": [{"n": n} for n in (16, 100, 300, 700, 2048)],
    },
    "encoder": {
        "cuda": [{"b": b, "n": n} for b, n in ((1, 8), (2, 50), (1, 384), (4, 200), (8, 512))],
        "host": [{"b": b, "n": n} for b, n in ((1, 8), (2, 25), (1, 128), (4, 70), (8, 128))],
    },
}
SECONDS, TURNS, RUNS_TO_SETTLE = 0.3, 7, 40


def race(contestants: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Median microseconds. The contestants take turns, each of which starts with a warm-up."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _, (name, run) in itertools.product(range(TURNS), contestants.items()):
        end = time.perf_counter() + SECONDS / TURNS
        for count in itertools.count():
            start = time.perf_counter()
            run()
            if count > 0:
                times[name].append(time.perf_counter() - start)
            if start > end and count > 1:
                break
    return {name: 1e6 * statistics.median(own) for name, own in times.items()}


def set_sizes(instance: Instance, sizes: Sizes) -> None:
    instance.write(**{name: np.array(size, np.int32) for name, size in sizes.items()})


def draw_inputs(fixed: Instance) -> dict[str, Any]:
    numbers = np.random.default_rng(0)
    return {
        tensor["name"]: numbers.standard_normal(tensor["shape"], np.float32) / 16
        for tensor in fixed.report["buffers"]
        if tensor["kind"] == "input"
    }


def count_bytes(toolchain: Toolchain, plan: Path, sizes: Sizes) -> int:
    """Of an instance's arena and tensors, which are the third and fourth words of the answer."""

    class Bound(ctypes.Structure):
        _fields_ = (("name", ctypes.c_char_p), ("most", ctypes.c_int64))

    runtime, handle = toolchain.runtime, ctypes.c_void_p()
    bounds = (Bound * len(sizes))(*(Bound(name.encode(), size) for name, size in sizes.items()))
    info = (ctypes.c_uint64 * 5)(5 * 8)
    runtime.gkrt_plan_open(bytes(plan), ctypes.byref(handle))
    status = runtime.gkrt_plan_measure(
        handle, 0, bounds, ctypes.c_size_t(len(sizes)), ctypes.c_size_t(0), info
    )
    runtime.gkrt_plan_close(handle)
    if status != 0:
        sys.exit(runtime.gkrt_last_error().decode())
    return int(info[2] + info[3])


def load(toolchain: Toolchain, graph: Path, plan: Path, **parameters: int) -> Instance:
    toolchain.compile(graph, plan, **parameters)
    return Instance(toolchain.runtime, plan, toolchain.report("inspect", plan))


def stepping(instance: Instance, sizes: list[Sizes]) -> Callable[[], None]:
    """Each run has the next of the sizes."""
    values: Iterator[list[tuple[bytes, Any]]] = itertools.cycle(
        [[(name.encode(), ctypes.byref(ctypes.c_int32(n))) for name, n in s.items()] for s in sizes]
    )
    write, four = instance.runtime.gkrt_write, ctypes.c_size_t(4)

    def run() -> None:
        for name, value in next(values):
            write(instance.handle, name, value, four)
        instance.run()

    return run


def compare(
    toolchain: Toolchain, graph: Path, folder: Path, both: tuple[Instance, Instance], sizes: Sizes
) -> list[str]:
    one = both[0]
    text = re.sub(
        r"scalar i32 (\w+) in .*;", lambda m: f"param {m[1]} = {sizes[m[1]]};", graph.read_text()
    )
    (folder / "fixed.gk").write_text(text)
    fixed = load(toolchain, folder / "fixed.gk", folder / "fixed.gkp")
    inputs = draw_inputs(fixed)
    for instance in both:
        set_sizes(instance, sizes)
    for instance in (fixed, *both):
        instance.write(**inputs)
        instance.run()
    got, wanted = (each.read("y", np.empty_like(inputs["x"])) for each in (one, fixed))
    if not np.allclose(got, wanted, rtol=1e-3, atol=1e-4):
        sys.exit(f"{graph.name} gives other results at {sizes}")
    repeated = stepping(one, [sizes])
    for _ in range(RUNS_TO_SETTLE * (toolchain.backend == "cuda")):
        repeated()
    times = race({"fixed": fixed.run, "one": one.run})
    fixed.close()
    memory = count_bytes(toolchain, folder / "one.gkp", sizes) / count_bytes(
        toolchain, folder / "fixed.gkp", {}
    )
    is_met = times["one"] <= max(1.15 * times["fixed"], times["fixed"] + 10)
    return [
        ", ".join(f"{name} = {size}" for name, size in sizes.items()),
        f"{times['fixed']:.1f}",
        f"{times['one']:.1f}",
        f"{times['one'] / times['fixed']:.2f}" + verdict("1.15, or 10 us", is_met),
        f"{memory:.2f}" + verdict("1.25", memory <= 1.25),
    ]


def twice(run: Callable[[], None]) -> None:
    run()
    run()


def time_changes(one: Instance, other: Instance, sizes: Sizes, is_least: bool) -> str:
    """Runs that alternate between two sizes, against the mean of runs that repeat each."""
    pair = [sizes, sizes | {"n": sizes["n"] + (2 if is_least else -2)}]
    step, more = stepping(other, pair), []
    for own in pair:
        run = stepping(one, [own])
        for _ in range(RUNS_TO_SETTLE):
            run()
        times = race({"same": partial(twice, run), "new": partial(twice, step)})
        more.append((times["new"] - times["same"]) / 2)
    return f"{statistics.mean(more):+.1f}" + verdict("5", statistics.mean(more) <= 5)


def measure(toolchain: Toolchain, name: str, folder: Path) -> None:
    graph, all_sizes = HERE / f"{name}.gk", SIZES[name][toolchain.backend]
    one, other = (
        load(toolchain, graph, folder / "one.gkp", MOST=all_sizes[-1]["n"]) for _ in range(2)
    )
    rows = [[name, "Its own plan, us", "One plan, us", "Time", "Memory", "A new size, us more"]]
    for sizes in all_sizes:
        rows.append(compare(toolchain, graph, folder, (one, other), sizes))
        is_gpu = toolchain.backend == "cuda"
        rows[-1].append(time_changes(one, other, sizes, sizes == all_sizes[0]) if is_gpu else "")
    one.close()
    other.close()
    print_table(rows)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or its threads compete with gkc's
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_options(parser)
    parser.add_argument("--peers", metavar="DIR", help="unused")
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    toolchain = Toolchain(options.build, options.backend)
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(toolchain, name, Path(folder))


if __name__ == "__main__":
    main()
