#!/usr/bin/env python3
"""Check that each folder includes only those above it in the table of docs/architecture.md."""

import re
import sys
from pathlib import Path, PurePath

ROOT = Path(__file__).resolve().parents[1]
TOPS = ("grammar", "runtime", "compiler")


def faults() -> list[str]:
    table = (ROOT / "docs/architecture.md").read_text()
    order = re.findall(rf"^\| `((?:{'|'.join(TOPS)})[a-z/]*)/` \|", table, flags=re.M)
    found = []
    for path in sorted(path for top in TOPS for path in (ROOT / top).rglob("*.[chly]")):
        name = path.relative_to(ROOT)
        own = str(name.parent)
        if own not in order:
            found.append(f"{name}: its folder is not in the table")
            continue
        allowed = order[: order.index(own) + 1]
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), flags=re.M):
            if str(PurePath(header).parent) not in allowed:
                found.append(f"{name}: {header} is not from a folder above its own")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
