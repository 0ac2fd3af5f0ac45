#!/usr/bin/env python3
"""Run the tests that scripts/pack-tests packed. A test that is skipped fails the run."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Each program runs twice: once for the tests that need a GPU, and once for all the others. The
# first share a process, since a new one spends about a second on making its CUDA context.
PARTS = {"gpu": {"CK_RUN_CASE": "gpu", "CK_FORK": "no"}, "host": {"CK_EXCLUDE_TAGS": "gpu"}}
# Check has no time limit of its own for tests that share a process.
SECONDS_FOR_A_PART = 1800
# It watches the free memory of the GPU, which any other process would change.
NEED_THE_WHOLE_GPU = ("tests/runtime/endurance",)
LINES_SHOWN, COLUMNS_SHOWN = 20, 400


@dataclass
class Result:
    passed: int
    failed: int
    skips: list[str]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only these programs, such as runtime/jobs")
    parser.add_argument("--gpu-only", action="store_true", help="run only tests that need a GPU")
    parser.add_argument(
        "--jobs", type=positive, default=len(os.sched_getaffinity(0)), help="host programs at once"
    )
    parser.add_argument("--gpu-jobs", type=positive, default=4, help="programs on the GPU at once")
    parser.add_argument("--logs", type=Path, help="keep each program's output in this folder")
    parser.add_argument(
        "--allow-skip",
        action="append",
        default=[],
        metavar="TEXT",
        help="list a skip whose message has this text, but do not fail for it",
    )
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def environment(root: Path, part: str) -> dict[str, str]:
    libraries = [str(root / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "NVCC": shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc",
        "GK_TEST_HUGE": "1",
        **PARTS[part],
        **os.environ,
        "GK_SOURCE_DIR": str(root / "source"),
        "GK_BUILD_DIR": str(root / "build"),
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
    }


def run_part(root: Path, logs: Path, name: str, part: str) -> Result:
    start = time.monotonic()
    log = logs / f"{name.replace('/', '-')}.{part}.log"
    with log.open("wb") as file:
        status = subprocess.call(
            ["timeout", "--verbose", str(SECONDS_FOR_A_PART), root / "build" / name],
            cwd=root / "build",
            env=environment(root, part),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    output = log.read_text(errors="replace")
    counts = re.findall(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output)
    checks, failures, errors = map(int, counts[-1]) if counts else (0, 0, 0)
    # A program that crashes counts no failure of its own.
    failed = max(failures + errors, int(status != 0))
    if checks or failed:
        seconds = time.monotonic() - start
        lines = [f"{'FAIL' if failed else 'PASS'} {name} ({part}): {checks} tests, {seconds:.0f} s"]
        if failed:
            lines += [f"    {line[:COLUMNS_SHOWN]}" for line in output.splitlines()[-LINES_SHOWN:]]
            lines.append(f"    exit status {status}")
        print("\n".join(lines) + "\n", end="", flush=True)
    skips = [f"{name}: {skip}" for skip in re.findall(r"^SKIP: (.*)", output, flags=re.M)]
    return Result(checks - failures - errors, failed, skips)


def choose_programs(programs: list[str], names: list[str]) -> list[str]:
    chosen = []
    for name in names:
        matches = [program for program in programs if f"/{program}".endswith(f"/{name}")]
        if not matches:
            sys.exit(f"no test program is named '{name}'")
        chosen += matches
    return list(dict.fromkeys(chosen)) or programs


def report(results: list[Result], allowed_texts: list[str]) -> bool:
    skips = sorted({skip for result in results for skip in result.skips})
    allowed = {skip for skip in skips if any(text in skip for text in allowed_texts)}
    if skips:
        print("\nNot done:")
    for skip in skips:
        print(f"  {skip}{' (allowed)' if skip in allowed else ''}")
    if len(allowed) < len(skips):
        print("A skip fails the run. Install what is missing, or pass --allow-skip TEXT.")
    passed = sum(result.passed for result in results)
    failed = sum(result.failed for result in results)
    print(f"\n{passed} passed, {failed} failed, {len(skips)} skipped")
    return not failed and len(allowed) == len(skips)


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="gkc-tests-") as folder:
        root = Path(folder)
        archive = Path(__file__).with_name("tests.tar.xz")
        if not archive.exists():
            sys.exit(f"there is no {archive}; start the `run` that scripts/pack-tests makes")
        shutil.unpack_archive(archive, root)
        logs = arguments.logs or root / "logs"
        logs.mkdir(parents=True, exist_ok=True)
        programs = choose_programs((root / "tests").read_text().split(), arguments.names)
        with (
            ThreadPoolExecutor(arguments.gpu_jobs) as gpu,
            ThreadPoolExecutor(arguments.jobs) as host,
        ):
            shared = [name for name in programs if name not in NEED_THE_WHOLE_GPU]
            runs = [gpu.submit(run_part, root, logs, name, "gpu") for name in shared]
            if not arguments.gpu_only:
                runs += [host.submit(run_part, root, logs, name, "host") for name in programs]
        results = [run.result() for run in runs]
        results += [run_part(root, logs, name, "gpu") for name in programs if name not in shared]
    return 0 if report(results, arguments.allow_skip) else 1


if __name__ == "__main__":
    sys.exit(main())
