"""Prints the contests' results as Markdown tables, with each bar beside its figure."""

import sys
from collections.abc import Callable
from pathlib import Path

from contest import DEPENDENT, HAND_BUILT, TUNED, UNTUNED, Contest, Result

sys.path.append(str(Path(__file__).resolve().parents[1]))
from markdown_tables import print_table

MIB = 2**20
MERGED_BARS = {"tiles": 0.33, "patches": 0.15, "tangle": 0.48}
MERGED_BARS |= {"tiles-mixed": 0.45, "patches-mixed": 0.25, "tangle-mixed": 0.6}
LONG_GRAPHS = ["chain-small", "chain-large", "branches", "wavefront", "irregular"]
TIME_BARS = {
    UNTUNED: MERGED_BARS,
    TUNED: dict(zip(LONG_GRAPHS, [0.78, 0.96, 0.96, 1.00, 1.02], strict=True)),
}
DEPENDENT_BAR = 1.02  # for the untuned plans of the other graphs
ARENA_BARS = {TUNED: dict(zip(LONG_GRAPHS, [0.25, 12.0, 1.0, 2.0, 48.0], strict=True))}
MERGED_ARENA_BAR = 1 / 3
PREDICTION_BAR = 0.15
SETUP_BAR = 1.5
FAILED = "FAILED"

Cell = Callable[[Contest, str, Result], str]


def verdict(figure: float, bar: float | None, style: str = "g") -> str:
    if bar is None:
        return ""
    return f" (bar {bar:{style}}: {'met' if figure <= bar else 'MISSED'})"


def time(_contest: Contest, _label: str, result: Result) -> str:
    return f"{result.microseconds:,.{1 if result.microseconds < 1000 else 0}f}"


def time_ratio(contest: Contest, label: str, result: Result) -> str:
    if HAND_BUILT not in contest.runs:
        return FAILED
    ratio = result.microseconds / contest.runs[HAND_BUILT].microseconds
    return f"{ratio:.3f}" + verdict(ratio, TIME_BARS.get(label, {}).get(contest.graph), ".2f")


def dependent_ratio(contest: Contest, label: str, result: Result) -> str:
    if DEPENDENT not in contest.runs:
        return FAILED
    ratio = result.microseconds / contest.runs[DEPENDENT].microseconds
    has_bar = label == UNTUNED and contest.graph not in MERGED_BARS
    return f"{ratio:.3f}" + verdict(ratio, DEPENDENT_BAR if has_bar else None)


def memory(contest: Contest, label: str, result: Result) -> str:
    size = result.bytes / MIB
    return f"{size:,.2f}" + verdict(size, ARENA_BARS.get(label, {}).get(contest.graph))


def memory_ratio(contest: Contest, label: str, result: Result) -> str:
    if HAND_BUILT not in contest.runs:
        return FAILED
    ratio = result.bytes / contest.runs[HAND_BUILT].bytes
    has_bar = label == UNTUNED and contest.graph in MERGED_BARS
    return f"{ratio:.3f}" + verdict(ratio, MERGED_ARENA_BAR if has_bar else None, ".2f")


def prediction(contest: Contest, label: str, result: Result) -> str:
    error = contest.predicted[label] / result.microseconds - 1
    bar = PREDICTION_BAR if label == TUNED else None
    return f"{contest.predicted[label]:,.0f}, {error:+.1%}" + verdict(abs(error), bar, ".0%")


def print_figures(title: str, contests: list[Contest], labels: list[str], cell: Cell) -> None:
    def figure(contest: Contest, label: str) -> str:
        if label in contest.runs:
            return cell(contest, label, contest.runs[label])
        return FAILED if label in contest.entries else ""

    rows = [[label, *(figure(contest, label) for contest in contests)] for label in labels]
    print_table([[title, *(contest.graph for contest in contests)], *rows])


def print_setups(contest: Contest) -> None:
    rows = [[f"Setting up {contest.graph}", "Microseconds", "÷ hand-built"]]
    for label, result in contest.setups.items():
        ratio = result.microseconds / contest.setups[HAND_BUILT].microseconds
        bar = None if label == HAND_BUILT else SETUP_BAR
        rows.append([label, time(contest, label, result), f"{ratio:.2f}" + verdict(ratio, bar)])
    print_table(rows)


def print_results(contests: list[Contest]) -> None:
    labels = list(contests[0].entries)
    print_figures("Time, microseconds", contests, labels, time)
    if HAND_BUILT in labels:
        print_figures("Time ÷ hand-built", contests, labels, time_ratio)
    if DEPENDENT in labels:
        plans = [label for label in labels if label.startswith("gkc")]
        print_figures("Time ÷ its best dependent launch", contests, plans, dependent_ratio)
    print_figures("Temporaries, MiB", contests, labels, memory)
    if HAND_BUILT in labels:
        print_figures("Temporaries ÷ hand-built", contests, labels, memory_ratio)
        plans = [x for x in labels if x == TUNED or any(x in c.predicted for c in contests)]
        print_figures("`total_cost`, and its error", contests, plans, prediction)
    for contest in contests:
        if HAND_BUILT in contest.setups:
            print_setups(contest)
    failures = [failure for contest in contests for failure in contest.failures]
    print("", *(failures or ["Every checksum is right."]), "", sep="\n", flush=True)
