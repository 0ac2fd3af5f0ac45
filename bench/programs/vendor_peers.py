"""Builds the peers that are written in CUDA."""

import ctypes
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path


@cache
def build_peers(source: str, *libraries: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peers.so"
        command = [
            os.environ.get("NVCC", "nvcc"),
            "-O2",
            "-arch=native",
            "-shared",
            "-Xcompiler=-fPIC",
            "-o",
            library,
        ]
        subprocess.run([*command, Path(__file__).with_name(source), *libraries], check=True)
        return ctypes.CDLL(library)


def vendor_peers() -> ctypes.CDLL:
    return build_peers("vendor_peers.cu", "-lcublas", "-lcusolver", "-lcusparse")
