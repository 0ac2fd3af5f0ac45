"""Has gkc's plans and their peers take turns at a graph, and collects the results."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from launch_graphs import CHECKSUMS, MIXED, graph_file
from workshop import CUBIN, RELEASES, STF_OBJECT, CommandError, Workshop, default_plan

HAND_BUILT, UNTUNED, TUNED = "Hand-built graph", "gkc, untuned", "gkc, tuned"
PLAIN_PEERS = {
    "One stream": "stream",
    "That stream, captured": "captured",
    HAND_BUILT: "hand-built",
}
DEPENDENT = "Hand-built, best dependent launch"
DEPENDENT_PEERS = {release: f"released={release}.cubin" for release in RELEASES}
DEPENDENT_PEERS["started"] = "started=exit.cubin"
STF_PEERS = {"CUDASTF": f"stf=./{STF_OBJECT}", "CUDASTF, FIFO pool": f"stf-fifo=./{STF_OBJECT}"}
SETUP_GRAPH = "chain-small"  # 1,000 launches
SETUP_TURNS = 11


@dataclass(frozen=True)
class Result:
    microseconds: float
    bytes: int
    checksum: str
    differing: int = 0  # later outputs that were unlike the first


@dataclass(frozen=True)
class Rules:
    turns: int
    tune: bool
    replays: list[str]
    extra_flags: list[list[str]]


@dataclass
class Contest:
    """One graph's. A contestant that is in `entries` and not in `runs` has failed."""

    shop: Workshop
    graph: str
    entries: dict[str, str] = field(default_factory=dict)  # its word for the timer, or ""
    runs: dict[str, Result] = field(default_factory=dict)
    setups: dict[str, Result] = field(default_factory=dict)
    predicted: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def fail(self, who: str, why: object) -> None:
        self.failures.append(f"FAILED: {self.graph}: {who}: {why}")
        print(self.failures[-1], file=sys.stderr)

    def enter_plan(self, label: str, plan: str, make: Callable[[], None] | None = None) -> None:
        self.entries[label] = ""
        try:
            if make:
                make()
            report = json.loads(self.shop.gkc("inspect", plan, "--json"))
        except CommandError as error:
            self.fail(label, error)
            return
        self.predicted[label] = report["total_cost"]
        self.entries[label] = f"graph={plan}"

    def enter_plans(self, rules: Rules) -> None:
        self.enter_plan(UNTUNED, default_plan(self.graph))
        if self.shop.backend == "cuda":
            if rules.tune:
                plan = f"{self.graph}-tuned.gkp"
                self.enter_plan(TUNED, plan, partial(self.shop.tune, self.graph, plan))
            for replay in rules.replays:
                self.entries[f"{UNTUNED}, as {replay}"] = f"{replay}={default_plan(self.graph)}"
        for i, flags in enumerate(rules.extra_flags):
            plan = f"{self.graph}-{i + 1}.gkp"
            make = partial(self.shop.compile, self.graph, plan, flags)
            self.enter_plan(f"gkc `{shlex.join(flags)}`", plan, make)

    def check(self, results: dict[str, Result]) -> dict[str, Result]:
        """A wrong output has no time."""
        right = {}
        for label, result in results.items():
            if result.checksum != CHECKSUMS[self.graph]:
                self.fail(label, f"WRONG checksum {result.checksum}, not {CHECKSUMS[self.graph]}")
            elif result.differing:
                self.fail(label, f"WRONG checksum in {result.differing} of its later runs")
            else:
                right[label] = result
        return right

    def take_turns(self, what: str, turns: int, labels: list[str]) -> dict[str, Result]:
        labels = [label for label in labels if self.entries.get(label)]
        words = [self.entries[label] for label in labels]
        output = self.shop.timer(
            "time-gpu", what, str(turns), graph_file(self.graph), CUBIN, *words
        )
        results = [Result(**json.loads(line)) for line in output.splitlines()]
        return self.check(dict(zip(labels, results, strict=True)))

    def keep_best_dependent_peer(self) -> None:
        """Plain edges are one of its settings."""
        results = [self.runs.get(label) for label in [HAND_BUILT, *DEPENDENT_PEERS]]
        self.entries = {
            DEPENDENT if label in DEPENDENT_PEERS else label: word
            for label, word in self.entries.items()
        }
        if any(results):
            self.runs[DEPENDENT] = min(filter(None, results), key=lambda r: r.microseconds)

    def hold_on_gpu(self, rules: Rules) -> None:
        what = "mixed" if self.graph.endswith(MIXED) else "run"
        has_stf = (self.shop.folder / STF_OBJECT).exists() and what == "run"
        self.entries |= PLAIN_PEERS | (DEPENDENT_PEERS if self.shop.has_dependent_launch() else {})
        self.entries |= STF_PEERS if has_stf else {}
        self.enter_plans(rules)
        try:
            self.runs = self.take_turns(what, rules.turns, list(self.entries))
        except CommandError as error:
            if not has_stf:
                raise
            # CUDASTF ends the process on any error.
            self.fail("trying again without CUDASTF", error)
            others = [label for label in self.entries if label not in STF_PEERS]
            self.runs = self.take_turns(what, rules.turns, others)
        self.keep_best_dependent_peer()
        if self.graph == SETUP_GRAPH:
            turns = min(rules.turns, SETUP_TURNS)
            self.setups = self.take_turns("setup", turns, [HAND_BUILT, UNTUNED, TUNED])

    def hold_on_host(self, rules: Rules) -> None:
        self.enter_plans(rules)
        for label, word in self.entries.items():
            if word:
                plan = word.removeprefix("graph=")
                output = self.shop.timer("time-plan", plan, "host", "auto", str(rules.turns))
                self.runs |= self.check({label: Result(**json.loads(output))})


def hold_contest(shop: Workshop, graph: str, rules: Rules) -> Contest:
    contest = Contest(shop, graph)
    try:
        (contest.hold_on_gpu if shop.backend == "cuda" else contest.hold_on_host)(rules)
    except CommandError as error:
        contest.fail("timing", error)
    return contest
