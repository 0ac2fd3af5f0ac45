#!/usr/bin/env python3
"""Time classic array programs beside JAX on a GPU, or beside NumPy and Numba on the host."""

import argparse
import ctypes
import importlib
import importlib.util
import math
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "examples")]

from contest import Contest  # noqa: E402
from gkrt import Toolchain, add_options  # noqa: E402
from programs import COPY, PRESETS, PROGRAMS, STREAMING  # noqa: E402
from tables import print_programs, print_rates, print_unrolled  # noqa: E402

PEERS = {"cuda": ["JAX"], "host": ["NumPy", "Numba"]}
MODULES = {"NumPy": ["numpy"], "Numba": ["numba", "scipy"], "JAX": ["jax"]}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_options(parser)
    add = parser.add_argument
    add("--peers", metavar="DIR", help="unused: this Python must have the peers")
    add("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS), metavar="PROGRAM")
    add("--against", nargs="+", choices=MODULES, help="these peers; the first is the reference")
    add("--no-peers", dest="against", action="store_const", const=[], help="and so check nothing")
    add("--sizes", choices=PRESETS, help="by default, the back end's")
    add("--math", help="passed to gkc; with tf32, JAX may use that too")
    add("--arch", help="passed to gkc, for --prepare")
    folders = parser.add_mutually_exclusive_group()
    folders.add_argument("--prepare", type=Path, metavar="DIR", help="only compile, into DIR")
    folders.add_argument("--prepared", type=Path, metavar="DIR", help="take the plans from DIR")
    return parser.parse_args()


def find_peers(options: argparse.Namespace, backend: str) -> list[str]:
    peers = []
    for peer in PEERS[backend] if options.against is None else options.against:
        if all(map(importlib.util.find_spec, MODULES[peer])):
            peers.append(peer)
        else:
            print(f"SKIP: {peer}: this Python lacks {' or '.join(MODULES[peer])}")
    if "JAX" in peers:
        importlib.import_module("in_jax").configure(backend, options.math == "tf32")
    return peers


def keep_freed_memory() -> None:
    """Otherwise glibc unmaps the peers' arrays, and page faults take much of their time."""
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def main() -> None:
    options = parse_options()
    toolchain = Toolchain(options.build, options.backend or ("cuda" if options.arch else None))
    preset = options.sizes or toolchain.backend
    names = options.only + ["copy"] * any(name in STREAMING for name in options.only)
    flags = [f"--{name}={value}" for name in ("math", "arch") if (value := vars(options)[name])]
    if options.prepare:
        options.prepare.mkdir(parents=True, exist_ok=True)
        contest = Contest(toolchain, preset, options.prepare, [], flags)
        with ThreadPoolExecutor(cpu_count()) as pool:
            for compilation in contest.compile_all(names, pool):
                compilation.result()
    else:
        peers = find_peers(options, toolchain.backend)
        if toolchain.backend == "host":
            keep_freed_memory()
        with tempfile.TemporaryDirectory() as folder:
            contest = Contest(toolchain, preset, options.prepared or Path(folder), peers, flags)
            times = contest.measure_all(names, has_plans=bool(options.prepared))
        print_programs(times, peers, toolchain.backend)
        print_rates(times, 2 * 4 * math.prod(COPY.sizes(preset).values()))
        print_unrolled(times)
    if contest.failures:
        sys.exit(f"These failed: {', '.join(contest.failures)}")


if __name__ == "__main__":
    main()
