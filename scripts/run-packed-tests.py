#!/usr/bin/env python3
"""Run the tests that scripts/pack-tests packed. A test that is skipped counts as a failure."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the programs whose paths end so")
    parser.add_argument("--jobs", type=int, default=4, help="programs to run at once")
    parser.add_argument("--logs", type=Path, help="a folder for each program's output")
    parser.add_argument(
        "--allow-skip",
        action="append",
        default=[],
        metavar="TEXT",
        help="list a skip whose message has this text, but do not fail for it",
    )
    return parser.parse_args()


def environment(root: Path) -> dict[str, str]:
    libraries = [str(root / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "NVCC": shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc",
        "GK_TEST_HUGE": "1",
        **os.environ,
        "GK_SOURCE_DIR": str(root / "source"),
        "GK_BUILD_DIR": str(root / "build"),
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
    }


def run_test(root: Path, name: str, arguments: argparse.Namespace) -> bool:
    start = time.monotonic()
    done = subprocess.run(
        [root / "build" / name],
        cwd=root / "build",
        env=environment(root),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if arguments.logs:
        (arguments.logs / f"{name.replace('/', '-')}.log").write_text(done.stdout)
    skips = re.findall(r"^SKIP: .*", done.stdout, flags=re.M)
    passed = done.returncode == 0 and all(
        any(text in skip for text in arguments.allow_skip) for skip in skips
    )
    counts = re.findall(r"Checks: .*", done.stdout)
    heading = f"{'PASS' if passed else 'FAIL'} {name} ({time.monotonic() - start:.0f} s)"
    details = [done.stdout] if done.returncode else skips
    print("\n".join([" ".join([heading, *counts[-1:]]), *details]), flush=True)
    return passed


def main() -> int:
    arguments = parse_arguments()
    if arguments.logs:
        arguments.logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gkc-tests-") as folder:
        root = Path(folder)
        with tarfile.open(Path(__file__).with_name("tests.tar.xz")) as archive:
            archive.extractall(root)
        names = (root / "tests").read_text().split()
        for wanted in arguments.names:
            if not any(name.endswith(f"/{wanted}") for name in names):
                sys.exit(f"no test program is named '{wanted}'")
        if arguments.names:
            names = [
                name for name in names if name.endswith(tuple(f"/{n}" for n in arguments.names))
            ]
        with ThreadPoolExecutor(arguments.jobs) as pool:
            passed = list(pool.map(lambda name: run_test(root, name, arguments), names))
    print(f"\n{sum(passed)} programs passed, {len(passed) - sum(passed)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
