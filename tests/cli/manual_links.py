#!/usr/bin/python3
"""Checks the links in a folder's *.md and docs/*.md, and that the README lists every page.

Usage: manual_links.py [--paths] FOLDER      --paths: also the source files that they name
"""
import re
import sys
from pathlib import Path

TOP = Path(sys.argv[-1])
SOURCE_PATH = (r"(?<![\w./-])(?:bench|client|common|daemon|docs|examples|man|schema|scripts|systemd"
               r"|tests)/[\w./*-]*[\w*]")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def dead_links(page, text):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def wrong_paths(text):
    """Capitals and "example." stand for the reader's own files, and a program for its source."""
    for code in re.findall(r"`[^`\n]+`|^    .*", text, re.M):
        for path in re.findall(SOURCE_PATH, code):
            ours = path.islower() and "example." not in path
            if ours and not any([*TOP.glob(path), *TOP.glob(f"{path}.c")]):
                yield path


def faults():
    pages = sorted(TOP.glob("docs/*.md"))
    for page in sorted(TOP.glob("*.md")) + pages:
        text = page.read_text("utf-8")
        yield from (f"{page}: dead link: {link}" for link in dead_links(page, text))
        if "--paths" in sys.argv:
            yield from (f"{page}: no such file: {path}" for path in wrong_paths(text))
    readme = (TOP / "README.md").read_text("utf-8")
    for page in pages:
        if f"](docs/{page.name})" not in readme:
            yield f"README.md has no link to docs/{page.name}"


sys.exit("\n".join(faults()) or 0)
