"""Builds what the benchmark times: the kernel, the plans and the CUDASTF peer."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from launch_graphs import graph_source

HERE = Path(__file__).resolve().parent
EXIT_UNAVAILABLE = 77  # as in timing.c
FIRST_WITH_DEPENDENT_LAUNCH = 90
KERNEL_FILES = {"host": "mix.so", "cuda": "mix.cu"}
CUBIN, STF_OBJECT = "mix.cubin", "stf-peer.so"
RELEASES = ["exit", "waited", "early"]  # as mix.cu numbers them, from 1
STF_HEADER = "cuda/experimental/stf.cuh"


class UnavailableError(Exception):
    """This machine, or this build, lacks something."""


class CommandError(Exception):
    """A command failed. Its own messages have been passed on."""


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Return a command's output, and pass its warnings on."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder)
    except OSError as error:
        raise CommandError(f"cannot run {words[0]}: {error.strerror}") from error
    if result.returncode == EXIT_UNAVAILABLE:
        raise UnavailableError(result.stderr.strip())
    sys.stderr.write(result.stderr)
    if result.returncode != 0:
        raise CommandError(f"{shlex.join(words)} failed with status {result.returncode}")
    return result.stdout


def find_nvcc() -> str:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    nvcc = os.environ.get("NVCC") or shutil.which("nvcc") or shutil.which(toolkit / "bin/nvcc")
    if not nvcc:
        raise UnavailableError("there is no nvcc")
    return nvcc


@dataclass(frozen=True)
class Workshop:
    """Builds for one back end. Its commands run in `folder`, where all that it makes goes."""

    backend: str
    build: Path
    folder: Path
    arch: str = ""

    def gkc(self, *arguments: str | Path) -> str:
        return run(self.build / "gkc", *arguments, folder=self.folder)

    def timer(self, name: str, *arguments: str | Path) -> str:
        return run(self.build / "bench/replay" / name, *arguments, folder=self.folder)

    def build_kernel(self) -> None:
        if self.backend == "host":
            compiler = shlex.split(os.environ.get("CC") or "cc")
            flags = ["-O3", "-g", "-march=native", "-shared", "-fPIC"]
            run(*compiler, *flags, HERE / "mix.c", "-o", self.folder / KERNEL_FILES["host"])
        else:
            # gkc takes the source. It too leaves the optimisation to nvcc's defaults.
            shutil.copyfile(HERE / "mix.cu", self.folder / KERNEL_FILES["cuda"])
            flags = ["-cubin", f"-arch={self.arch}", "-Wno-deprecated-gpu-targets"]
            run(find_nvcc(), *flags, KERNEL_FILES["cuda"], "-o", CUBIN, folder=self.folder)
            for number, release in enumerate(RELEASES if self.has_dependent_launch() else [], 1):
                words = [f"-DRELEASE={number}", KERNEL_FILES["cuda"], "-o", f"{release}.cubin"]
                run(find_nvcc(), *flags, *words, folder=self.folder)

    def has_dependent_launch(self) -> bool:
        return int("".join(filter(str.isdigit, self.arch)) or 0) >= FIRST_WITH_DEPENDENT_LAUNCH

    def build_stf(self, peers: Path) -> None:
        """It is slow to compile, so the build directory keeps a copy."""
        (self.folder / STF_OBJECT).unlink(missing_ok=True)
        headers, source = peers / "include/cccl", HERE / "stf_peer.cu"
        if not (headers / STF_HEADER).is_file():
            raise UnavailableError(f"{headers} has no {STF_HEADER}; bench/get-peers fetches it")
        kept = self.build / "bench/replay" / f"{self.arch}-{STF_OBJECT}"
        inputs = [source, HERE / "launch.h", headers / STF_HEADER]
        if not kept.exists() or any(file.stat().st_ctime > kept.stat().st_mtime for file in inputs):
            print("Building the CUDASTF peer", file=sys.stderr)
            flags = ["-std=c++17", "-O2", "-DNDEBUG", f"-arch={self.arch}", f"-I{headers}"]
            flags += ["--expt-relaxed-constexpr", "--extended-lambda"]
            flags += ["-shared", "-Xcompiler=-fPIC", "-Xlinker=-s", "-lcuda"]
            run(find_nvcc(), source, *flags, "-o", kept)
        shutil.copyfile(kept, self.folder / STF_OBJECT)

    def write_graph(self, name: str) -> None:
        source = graph_source(name, self.backend, KERNEL_FILES[self.backend])
        (self.folder / f"{name}.gk").write_text(source)

    def target_flags(self) -> list[str]:
        return ["--target", self.backend, *(["--arch", self.arch] if self.arch else [])]

    def compile(self, name: str, plan: str, flags: list[str]) -> None:
        flags = [flag.replace("{graph}", name) for flag in flags]
        self.gkc(f"{name}.gk", *self.target_flags(), *flags, "-o", plan)

    def tune(self, name: str, plan: str) -> None:
        self.gkc("tune", f"{name}.gk", "-o", f"{name}.yaml", *self.target_flags())
        self.compile(name, plan, ["--costs", f"{name}.yaml"])


def default_plan(name: str) -> str:
    return f"{name}.gkp"
