#!/usr/bin/env python3
"""Check that every relative link in the repository's Markdown names a file, and a heading in it."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def prose(page: Path) -> str:
    """The page without its fenced blocks, but with all of its line breaks."""
    fenced = re.compile(r"^ *```.*?^ *```", flags=re.M | re.S)
    return fenced.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


@cache
def anchors(page: Path) -> set[str]:
    """The anchors that GitHub makes from the page's headings. It numbers those that repeat."""
    found: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), flags=re.M):
        anchor = plain = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        found.add(anchor)
    return found


def faults(page: Path) -> list[str]:
    found = []
    for number, line in enumerate(prose(page).split("\n"), 1):
        for link in re.findall(r"\]\((?!\w+:)([^)]*)\)", re.sub(r"`[^`]*`", "", line)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            where = f"{page.relative_to(ROOT)}:{number}: {link}"
            if not target.exists():
                found.append(f"{where}: there is no such file")
            elif anchor and (target.suffix != ".md" or anchor not in anchors(target)):
                found.append(f"{where}: there is no such heading")
    return found


if __name__ == "__main__":
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    pages = [ROOT / name for name in names if (ROOT / name).exists()]
    sys.exit("\n".join(fault for page in pages for fault in faults(page)) or None)
