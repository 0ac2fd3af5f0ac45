#!/usr/bin/env python3
"""Time gkc's plans for the launch graphs beside their peers, and check every checksum."""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

from contest import Rules, hold_contest
from launch_graphs import CHECKSUMS, MIXED
from tables import print_results, verdict
from workshop import HERE, STF_OBJECT, CommandError, UnavailableError, Workshop, default_plan

sys.path.append(str(HERE.parent))
from markdown_tables import print_table

DEFAULT_REPETITIONS = {"cuda": 51, "host": 3}
CALLS_GRAPH = "chain-small"  # 1,000 launches, of which two read the input
CALLS_REPETITIONS = {"cuda": 501, "host": 31}
REBINDING_BAR = 1.05


def find_device(backend: str, options: argparse.Namespace) -> tuple[str, str]:
    """Its description and its architecture."""
    devices = json.loads(Workshop(backend, options.build, Path()).gkc("devices", "--json"))
    if backend == "host":
        return devices["host"]["name"], ""
    if not devices["gpus"]:
        raise UnavailableError(devices["why_no_gpu"])
    gpu = devices["gpus"][0]
    return f"{gpu['name']}, CUDA {devices['versions']['driver']}", options.arch or gpu["arch"]


def graphs_for(shop: Workshop, options: argparse.Namespace) -> list[str]:
    """The host has only one form of the kernel."""
    names = [name for name in options.graphs if shop.backend == "cuda" or MIXED not in name]
    if not names:
        raise UnavailableError("the mixed graphs are only for a GPU")
    return names


def prepare(shop: Workshop, options: argparse.Namespace) -> None:
    """Build all that needs no GPU."""
    shop.folder.mkdir(parents=True, exist_ok=True)
    shop.build_kernel()
    for name in graphs_for(shop, options):
        shop.write_graph(name)
        shop.compile(name, default_plan(name), [])
    if shop.backend == "cuda" and not options.calls:
        try:
            shop.build_stf(options.peers)
        except UnavailableError as error:
            print(f"SKIP: CUDASTF: {error}")


def take_prepared(shop: Workshop, options: argparse.Namespace) -> None:
    """The prepared folder may be read-only, so the work is done on a copy."""
    shop.folder.mkdir(parents=True, exist_ok=True)
    (shop.folder / STF_OBJECT).unlink(missing_ok=True)
    for file in filter(Path.is_file, options.prepared.iterdir()):
        shutil.copyfile(file, shop.folder / file.name)
    if not (shop.folder / STF_OBJECT).exists() and not options.calls:
        print(f"SKIP: CUDASTF: {options.prepared} was prepared without it")


def time_calls(shop: Workshop, runs: int) -> bool:
    """Print what rebinding and enqueuing cost, and return whether the checksum is right."""
    plan = default_plan(CALLS_GRAPH)
    found = json.loads(shop.timer("time-calls", plan, shop.backend, "auto", str(runs)))
    rows = [[CALLS_GRAPH, "Microseconds", "÷ run"]]
    for label, key in {"run": "plain", "bind, run": "rebound", "enqueue, wait": "enqueued"}.items():
        ratio, bar = found[key] / found["plain"], REBINDING_BAR if key == "rebound" else None
        rows.append([label, f"{found[key]:,.1f}", f"{ratio:.3f}" + verdict(ratio, bar)])
    print_table(rows)
    right: bool = found["checksum"] == CHECKSUMS[CALLS_GRAPH]
    print(f"\n{found['patched_ops']:g} ops patched for each binding")
    print(f"checksum {found['checksum']} {'ok' if right else 'WRONG'}\n")
    return right


def time_graphs(shop: Workshop, options: argparse.Namespace) -> bool:
    turns = options.repetitions or DEFAULT_REPETITIONS[shop.backend]
    rules = Rules(turns, not options.no_tune, options.replay, options.gkc_flags)
    contests = []
    for name in graphs_for(shop, options):
        start = time.monotonic()
        contests.append(hold_contest(shop, name, rules))
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    print_results(contests)
    return not any(contest.failures for contest in contests)


def run_backend(backend: str, folder: Path, options: argparse.Namespace) -> bool:
    try:
        device, arch = find_device(backend, options)
        print(f"The launch graphs on the {backend} back end: {device}", flush=True)
        shop = Workshop(backend, options.build, folder, arch)
        (take_prepared if options.prepared else prepare)(shop, options)
        if options.calls:
            return time_calls(shop, options.repetitions or CALLS_REPETITIONS[backend])
        return time_graphs(shop, options)
    except UnavailableError as error:
        print(f"SKIP: {backend}: {error}", flush=True)
        return True


def full_path(text: str) -> Path:
    return Path(text).resolve()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument

    def add_folder(name: str, meaning: str) -> None:
        add(name, type=full_path, metavar="DIR", help=meaning)

    add("graphs", nargs="*", metavar="GRAPH", help=f"{', '.join(CHECKSUMS)}; by default, all")
    add("--calls", action="store_true", help=f"time rebinding and enqueuing, on {CALLS_GRAPH}")
    add("--backend", choices=list(DEFAULT_REPETITIONS), help="by default, each that is available")
    add("--repetitions", type=int, metavar="N", help="timed runs (51 on CUDA, 3 on the host)")
    add("--arch", help="the GPU to build for, such as sm_90; by default, the one at hand")
    add("--no-tune", action="store_true", help="leave out the tuned plan")
    add(
        "--gkc-flags",
        type=shlex.split,
        action="append",
        default=[],
        metavar="FLAGS",
        help="add a plan, as in --gkc-flags='--streams 4'; repeatable",
    )
    add(
        "--replay",
        choices=["streams", "stages"],
        action="append",
        default=[],
        help="add the untuned plan in this CUDA replay mode; repeatable",
    )
    add_folder("--build", "the folder with gkc and bench/replay/time-*; by default, build")
    add_folder("--peers", "where bench/get-peers put them; by default, peers in that folder")
    add_folder("--prepare", "only build, into DIR, all that needs no GPU")
    add_folder("--prepared", "run on the GPU from what --prepare built")
    add_folder("--keep", "leave the graphs, profiles and plans in DIR")
    parser.set_defaults(build=HERE.parents[1] / "build")
    return parser


def parse_options() -> argparse.Namespace:
    parser = make_parser()
    options = parser.parse_args()
    options.peers = options.peers or options.build / "peers"
    for name in options.graphs:
        if name not in CHECKSUMS:
            parser.error(f"there is no graph named {name}")
    if options.calls and (options.graphs or options.gkc_flags or options.replay):
        parser.error(f"--calls runs the default plan of {CALLS_GRAPH}, and no other")
    options.graphs = [CALLS_GRAPH] if options.calls else options.graphs or list(CHECKSUMS)
    if options.repetitions is not None and options.repetitions < 1:
        parser.error("--repetitions is at least 1")
    if options.prepare and (options.prepared or not options.arch):
        parser.error("--prepare needs --arch, and does not go with --prepared")
    if options.prepare or options.prepared:
        if options.backend == "host":
            parser.error("--prepare and --prepared are for the cuda back end")
        options.backend = "cuda"
    for name in options.graphs if options.prepared else []:
        if not (options.prepared / default_plan(name)).is_file():
            parser.error(f"{options.prepared} has no plan for {name}; --prepare builds it")
    return options


def main() -> int:
    options = parse_options()
    if options.prepare:
        prepare(Workshop("cuda", options.build, options.prepare, options.arch), options)
        return 0
    backends = [options.backend] if options.backend else list(DEFAULT_REPETITIONS)
    with tempfile.TemporaryDirectory() as scratch:
        top = options.keep or Path(scratch)
        verdicts = [run_backend(backend, top / backend, options) for backend in backends]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CommandError, UnavailableError, OSError) as error:
        sys.exit(str(error))
