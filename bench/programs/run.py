#!/usr/bin/env python3
"""Time the examples on a GPU, each beside what one would write by hand."""

import argparse
import importlib
import importlib.util
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Each has a module time_NAME.py, and needs these beside PyTorch.
NEEDS = {
    "blocks": [],
    "adam": [],
    "cholesky": [],
    "sparse_cg": ["scipy"],
    "gpt2": ["transformers"],
    "radar": ["cupy"],
    "training": [],
    "heat": [],
}


def main() -> None:
    sys.path += [str(ROOT / "bench"), str(ROOT / "examples")]
    sys.path += [
        str(ROOT / "examples" / name) for name in ("gpt2", "radar", "sparse_cg", "training")
    ]
    from gkrt import Toolchain, add_options

    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_options(parser)
    parser.add_argument("--peers", metavar="DIR", help="unused: this Python must have the peers")
    parser.add_argument("--only", nargs="+", choices=NEEDS, default=list(NEEDS))
    options = parser.parse_args()
    toolchain = Toolchain(options.build, options.backend)
    for name in options.only:
        needs = ["numpy"] if name == "heat" else ["torch", *NEEDS[name]]
        missing = [module for module in needs if not importlib.util.find_spec(module)]
        if toolchain.backend != "cuda" and name != "heat":
            print(f"SKIP: {name}: this needs a GPU")
        elif missing:
            print(f"SKIP: {name}: this Python lacks {', '.join(missing)}")
        else:
            importlib.import_module(f"time_{name}").measure(toolchain)


if __name__ == "__main__":
    main()
