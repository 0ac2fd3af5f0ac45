"""Compiles the programs, checks their results, and times the contestants."""

import importlib
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gkrt import Instance, Toolchain
from programs import COPY, PROGRAMS, Array, Inputs, Program

GRAPHS = Path(__file__).resolve().parent / "graphs"
UNROLLED = "recursive_filter"  # is also timed with `for` in place of `repeat`
TURNS, RUNS_IN_A_TURN, SECONDS_FOR_A_TURN, MOST_SECONDS = 5, 20, 0.02, 2
TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "tf32": 1e-2, "i32": 0, "i64": 0}
TYPES = {"f64": np.float64, "f32": np.float32, "i32": np.int32, "i64": np.int64}

Contestants = dict[str, Callable[[], Any]]
Times = dict[str, float]


def find_program(name: str) -> Program:
    return COPY if name == "copy" else PROGRAMS[name]


def list_plans(name: str, folder: Path) -> dict[str, Path]:
    """By contestant."""
    unrolled = {"gkc, unrolled": folder / f"{name}-unrolled.gkp"} if name == UNROLLED else {}
    return {"gkc": folder / f"{name}.gkp", **unrolled}


def race(contestants: Contestants) -> Times:
    """Median seconds. The contestants take turns, each of which starts with a warm-up."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(TURNS):
        for name, run in contestants.items():
            if sum(times[name]) > MOST_SECONDS / 2:
                continue
            run()
            turn: list[float] = []
            while len(turn) < RUNS_IN_A_TURN and sum(turn) < SECONDS_FOR_A_TURN:
                start = time.perf_counter()
                run()
                turn.append(time.perf_counter() - start)
            times[name] += turn
    return {name: statistics.median(own) for name, own in times.items()}


def share_that_differs(got: Array, wanted: Array, tolerance: float) -> float:
    """The tolerance is relative to the greatest element."""
    if got.shape != wanted.shape:
        return 1
    error = got - wanted
    most = tolerance * max(float(wanted.max()), -float(wanted.min()))
    return 1 - int(np.count_nonzero(np.abs(error, out=error) <= most)) / got.size


@dataclass
class Contest:
    toolchain: Toolchain
    preset: str
    folder: Path
    peers: list[str]  # the first gives the reference
    flags: list[str]
    failures: list[str] = field(default_factory=list)

    def fail(self, name: str, reason: object) -> None:
        self.failures.append(name)
        print(f"FAIL: {name}: {reason}", file=sys.stderr, flush=True)

    def compile(self, name: str, plan: Path) -> None:
        graph = GRAPHS / f"{name}.gk"
        if plan.stem != name:
            text = re.sub(r"^repeat ", "for ", graph.read_text(), flags=re.MULTILINE)
            graph = plan.with_suffix(".gk")
            graph.write_text(text)
        plan.unlink(missing_ok=True)
        sizes = find_program(name).sizes(self.preset)
        try:
            self.toolchain.compile(graph, plan, "--quiet", *self.flags, **sizes)
        except SystemExit:
            self.fail(plan.stem, "it does not compile")

    def compile_all(self, names: list[str], pool: ThreadPoolExecutor) -> list[Future[None]]:
        plans = [(name, plan) for name in names for plan in list_plans(name, self.folder).values()]
        return [pool.submit(self.compile, name, plan) for name, plan in plans]

    def prepare_peers(self, name: str) -> tuple[Inputs, Contestants]:
        program = find_program(name)
        inputs, keywords = program.inputs(self.preset), program.keywords(self.preset)
        modules = {peer: importlib.import_module(f"in_{peer.lower()}") for peer in self.peers}
        return inputs, {peer: own.prepare(name, inputs, keywords) for peer, own in modules.items()}

    def check(self, name: str, plans: dict[str, Instance], peers: Contestants) -> None:
        output = next(own for own in plans["gkc"].report["buffers"] if own["name"] == "y")
        results = {who: np.asarray(run()) for who, run in peers.items()}
        for who, plan in plans.items():
            plan.run()
            results[who] = plan.read("y", np.empty(output["shape"], TYPES[output["type"]]))
        is_tf32 = output["type"] == "f32" and "--math=tf32" in self.flags
        tolerance = TOLERANCES["tf32" if is_tf32 else output["type"]]
        wanted = results.pop(reference := next(iter(results)))
        for who, got in results.items():
            share = share_that_differs(got, wanted, tolerance)
            if share > find_program(name).may_differ:
                raise ValueError(
                    f"{who} and {reference} differ in {100 * share:.3g}% of the result"
                )

    def measure(self, name: str, inputs: Inputs, peers: Contestants) -> Times:
        with ExitStack() as stack:
            plans = {}
            for who, path in list_plans(name, self.folder).items():
                plan = Instance(
                    self.toolchain.runtime, path, self.toolchain.report("inspect", path)
                )
                plans[who] = stack.enter_context(closing(plan))
                plan.write(**inputs)
            self.check(name, plans, peers)
            return race({**{who: plan.run for who, plan in plans.items()}, **peers})

    def measure_all(self, names: list[str], has_plans: bool) -> dict[str, Times]:
        """Everything is compiled at once, and nothing is timed until that is over."""
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            compilations = [] if has_plans else self.compile_all(names, pool)
            prepared = {name: pool.submit(self.prepare_peers, name) for name in names}
        for compilation in compilations:
            compilation.result()
        times = {}
        for name in names:
            if name in self.failures:
                continue
            try:
                times[name] = self.measure(name, *prepared.pop(name).result())
            except SystemExit:
                self.fail(name, "its plan cannot be read")
            except Exception as failure:  # each peer has errors of its own
                self.fail(name, failure)
            else:
                each = ", ".join(f"{who} {1e6 * own:,.0f} us" for who, own in times[name].items())
                print(f"{name}: {each}", file=sys.stderr, flush=True)
        return times
