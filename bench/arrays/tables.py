"""The tables of times, ratios and bars."""

from statistics import geometric_mean

from contest import UNROLLED, Times
from markdown_tables import print_table, verdict
from programs import PROGRAMS, STREAMING

# By back end and peer: the most that gkc's time may be, as a multiple of the peer's.
MEAN_BARS = {("cuda", "JAX"): 0.33, ("host", "Numba"): 0.7}
WORST_BARS = {("cuda", "JAX"): 1.1, ("host", "NumPy"): 1.0}
COPY_BAR = 0.85


def show_ratio(ratio: float, bar: float | None) -> str:
    return f"{ratio:.2f}" + (verdict(str(bar), ratio <= bar) if bar else "")


def show_time(seconds: float) -> str:
    return f"{1e6 * seconds:,.0f}"


def print_programs(times: dict[str, Times], peers: list[str], backend: str) -> None:
    names = [name for name in PROGRAMS if name in times]
    if not names:
        return
    columns = [["Program", *names, f"Geometric mean, {len(names)} of {len(PROGRAMS)}", "Worst"]]
    for who in ["gkc", *peers]:
        columns.append([f"{who}, us", *(show_time(times[name][who]) for name in names), "", ""])
    for peer in peers:
        ratios = [times[name]["gkc"] / times[name][peer] for name in names]
        mean = show_ratio(geometric_mean(ratios), MEAN_BARS.get((backend, peer)))
        worst = show_ratio(max(ratios), WORST_BARS.get((backend, peer)))
        columns.append([f"gkc ÷ {peer}", *(f"{ratio:.2f}" for ratio in ratios), mean, worst])
    print_table([list(row) for row in zip(*columns, strict=True)])


def print_rates(times: dict[str, Times], moved_bytes: int) -> None:
    """These programs move as many bytes as the copy, whose time is that of its fastest form."""
    if "copy" not in times:
        return
    who, copy = min(times["copy"].items(), key=lambda item: item[1])
    rows = [
        ["Program", "GB/s", "÷ the copy"],
        [f"copy, {who}", f"{moved_bytes / copy / 1e9:,.1f}", ""],
    ]
    for name in filter(times.__contains__, STREAMING):
        rate, share = moved_bytes / times[name]["gkc"], copy / times[name]["gkc"]
        bar = verdict(str(COPY_BAR), share >= COPY_BAR)
        rows.append([name, f"{rate / 1e9:,.1f}", f"{share:.2f}{bar}"])
    print_table(rows)


def print_unrolled(times: dict[str, Times]) -> None:
    if UNROLLED not in times:
        return
    rolled, unrolled = times[UNROLLED]["gkc"], times[UNROLLED]["gkc, unrolled"]
    row = [UNROLLED, show_time(rolled), show_time(unrolled), show_ratio(rolled / unrolled, 1)]
    print_table([["Program", "repeat, us", "for, us", "repeat ÷ for"], row])
