#!/usr/bin/env python3
"""Check that random programs agree with NumPy, and give the same bits however they are compiled."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from programs import SOURCES, Program
from values import from_bytes, to_bytes

OTHER_WAYS = [["--objective=memory", "--streams=1"], ["--streams=3"]]


class Disagreement(Exception):
    pass


def call(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lines = [
            line for line in done.stderr.splitlines() if "warning" not in line and " | " not in line
        ]
        raise Disagreement(f"{' '.join(map(str, command[1:5]))}: " + "\n".join(lines)[:1500])


def compile_graph(options, folder, flags):
    call(
        folder, options.gkc, "g.gk", f"--target={options.backend}", f"--arch={options.arch}", *flags
    )


def run_plan(options, folder, flags):
    call(folder, options.gkc, "run", "g.gkp", f"--backend={options.backend}", *flags)


def run(options, folder, program, flags):
    compile_graph(options, folder, flags)
    if options.compile_only:
        return {}
    files = [f"--in={name}={name}.bin" for name in program.inputs]
    files += [f"--set={setting}" for setting in program.scalars.settings]
    files += [f"--out={name}={name}.out" for name in program.results]
    run_plan(options, folder, files)
    return {
        name: from_bytes((folder / f"{name}.out").read_bytes(), value.type, value.shape)
        for name, value in program.results.items()
    }


def parts(array):
    return np.stack([array.real, array.imag]) if np.iscomplexobj(array) else array[None]


def are_identical(a, b):
    """A NaN's sign and payload are left open."""
    a, b = parts(a), parts(b)
    return (((a == b) & (np.signbit(a) == np.signbit(b))) | ((a != a) & (b != b))).all(axis=0)


def insist(is_right, name, got, wanted, who):
    if not is_right.all():
        at = tuple(map(int, np.argwhere(~is_right)[0]))
        raise Disagreement(f"{name}{list(at)} is {got[at]!r}, and {who} gives {wanted[at]!r}")


def compare(options, folder, seed):
    program = Program(seed, options.statements)
    for name, text in {"g.gk": program.text, **SOURCES}.items():
        (folder / name).write_text(text)
    for name, value in program.inputs.items():
        (folder / f"{name}.bin").write_bytes(to_bytes(value.array, value.type))
    fused = run(options, folder, program, [])
    for name, got in fused.items():
        wanted = program.results[name]
        is_right = are_identical(got, wanted.array)
        if wanted.slack is not None:
            is_right |= ~np.isfinite(wanted.slack) | (np.abs(got - wanted.array) <= wanted.slack)
        insist(is_right, name, got, wanted.array, "NumPy")
    flags = ["--no-fuse", *OTHER_WAYS[seed % len(OTHER_WAYS)]]
    for name, other in run(options, folder, program, flags).items():
        insist(are_identical(fused[name], other), name, fused[name], other, " ".join(flags))


def check(compare, options, seed):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep / str(seed) if options.keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            compare(options, folder, seed)
        except Disagreement as error:
            print(f"seed {seed}: {error}", file=sys.stderr, flush=True)
            return False
    return True


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("gkc", type=lambda text: Path(text).resolve())
    parser.add_argument("--backend", choices=["host", "cuda"], default="host")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--compile-only", action="store_true")
    return parser


def compare_seeds(parser, compare):
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder to leave each seed's files in")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.jobs) as pool:
        passed = sum(pool.map(partial(check, compare, options), seeds))
    print(f"{passed} of {options.seeds} programs agree")
    sys.exit(passed < options.seeds)


if __name__ == "__main__":
    own_parser = make_parser(__doc__)
    own_parser.add_argument("--statements", type=int, default=16)
    compare_seeds(own_parser, compare)
