#!/usr/bin/python3
"""Runs the commands that the manual shows, in the folder that manual.bats has furnished.

Usage: manual_commands.py PORT DATABASE [PAGE]...      by default, every page and --help

Every command, and every mention of one in a sentence, must name a verb, options and metrics that
exist. Those that stand in a block of code also run, unless NOT_RUN says why they cannot.
"""
import functools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PORT, DATABASE, *PAGES = sys.argv[1:]

# Of the page's name and the command, once that is moved to our node.
NOT_RUN = {
    r"hwtally top": "it needs a terminal; top.bats runs it",
    r"--cluster|hwtally push": "it needs an engine; client_cluster.bats and push.bats run it",
    r"https://": "it needs a certificate; client_alone.bats has one",
    r"hwtally selftest": "it needs an idle node; diagnose.bats runs it",
    r"nvidia-smi|(i915|xe)-perf-recorder": "it needs a GPU",
    r"--hosts (?!127\.0\.0\.1:)|--url (?!unix:/tmp/hwtally-test)|curl (?!.*127\.0\.0\.1:)":
        "it asks another host",
    r"^rig\.md": "it is for a guest of the rig",
}

# The manual's node, and ours.
PLACES = {
    r"localhost:7460": f"127.0.0.1:{PORT}",
    r"'n\[01-16\]'|\"\$SLURM_JOB_NODELIST\"": f"127.0.0.1:{PORT}",
    r"unix:/tmp/t/api\.sock": os.environ["HWTALLY_URL"],
    r"/var/lib/hwtally/hwtally\.db[\w.-]*": DATABASE,
    r"/srv/|/tmp/t/": "./",
    r"after=\d+": "after=0",
}

# What would go on for ever ends after one interval. A value may be missing, with its reason.
PRELUDE = r"""
set -eo pipefail
hwtallyd() { command hwtallyd -c /dev/null --check "$@"; }
hwtally() {
    if [[ " $* " == *' watch '* ]]; then set -- "$@" --count 1; fi
    command hwtally "$@"
}
curl() {
    if [[ $* == */v1/stream* ]]; then grep -m 1 '^data: {"host"' <(command curl -s "$@"); return; fi
    reply=$(command curl -sS --fail-with-body "$@") || [[ $reply == *'"reason":"'* ]] ||
        { echo "$reply" >&2 && return 1; }
    echo "$reply"
}
"""

OURS = re.compile(r"(?:^|\$\(|\| |sudo |srun |mpirun (?:-n \d+ )?)(?:hwtallyd?|curl|sqlite3|jq) "
                  r"|^\./solver|^export HWTALLY_")


@functools.cache
def help_of(*command):
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def verbs():
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", help_of("hwtally"), re.M)


def options_of(*command):
    """Says of each whether it takes a value."""
    found = re.findall(r"^  (?:(-\w), | {4})(--[\w-]+)( \S)?", help_of(*command), re.M)
    return {name: bool(value) for *names, value in found for name in names if name}


def wrong_words(program, words):
    command, known = [program], options_of(program)
    if program == "hwtally":
        line = f" {' '.join(words)} "
        named = sorted((line.find(f" {verb} "), verb) for verb in verbs() if f" {verb} " in line)
        command += named[0][1].split() if named else []
        # Without a verb, it may be any verb's option.
        for verb in [command[1:]] if named else map(str.split, verbs()):
            known = known | options_of(program, *verb)
    metrics = re.findall(r"^\[(.*)\]", (ROOT / "schema/catalog.ini").read_text("utf-8"), re.M)
    rest = iter(words)
    for word in rest:
        if word in ("--", "|", "&&", "&", ">"):
            return
        if re.match(r"--?[a-z]", word):
            if word not in known:
                yield f"{' '.join(command)} has no option {word}"
                return
            value = next(rest, "") if known[word] else ""
            for name in value.split(",") if word in ("-m", "--metrics") else []:
                if re.fullmatch(r"(?!event|time)[a-z]+\.\w+", name) and name not in metrics:
                    yield f"there is no metric {name}"
        elif command == ["hwtally"] and word.islower():
            yield f"there is no verb '{word}'"
            return
        elif word not in command and command[-1] in ("run", "pause"):
            return


def wrong_names(line):
    words = shlex.split(line, comments=True)
    for place, word in enumerate(words):
        # Not the argument of another program, as in "systemctl reload hwtallyd".
        if word in ("hwtally", "hwtallyd") and (place == 0 or re.fullmatch(
                r"sudo|srun|mpirun|\d+|\||&&", words[place - 1])):
            yield from wrong_words(word, words[place + 1:])


def is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return True


def commands_in(block):
    """In a block with prompts, the other lines are output."""
    lines = [line.strip() for line in block.splitlines()]
    if any(line.startswith("$ ") for line in lines):
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    rest = iter(lines)
    for line in rest:
        if OURS.search(line.split("#")[0]):
            while not is_whole(line):
                line = line.removesuffix("\\") + " " + next(rest)
            yield line


def pages():
    """The name and text of each, and a pattern for its blocks."""
    paths = map(Path, PAGES) if PAGES else [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
    for path in paths:
        yield path.name, path.read_text("utf-8"), r"^```sh\n((?s:.*?))^```|(?<=\n\n)((?:    .*\n)+)"
    for path in [] if PAGES else sorted(ROOT.glob("man/*.scd")):
        text = re.sub(r"\\(.)", r"\1", path.read_text("utf-8"))
        yield path.name, text, r"^```\n((?s:.*?))^```|(?<=\n\n)(\t(?:hwtally|sudo|srun|mpirun) .*)"
    for verb in [] if PAGES else verbs():
        yield f"{verb} --help", help_of("hwtally", *verb.split()), r"^Example: (.*)"


def moved(command):
    for theirs, ours in PLACES.items():
        command = re.sub(theirs, ours, command)
    return command


def run(commands):
    script = "\n".join(commands)
    environment = os.environ | {"PATH": str(Path("bin").resolve()), "no_proxy": "*"}
    return subprocess.run(["bash", "-c", f"{PRELUDE}set -v\n{script}"], env=environment, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False)


def faults():
    ran = set()
    for name, text, blocks in pages():
        for mention in re.findall(r"`([^`\n]+)`", text):
            if is_whole(mention):
                yield from (f"{name}: {f}" for f in wrong_names(mention.replace("\\|", "|")))
        for block in re.finditer(blocks, text, re.M):
            place = f"{name}:{len(text[:block.start() + 1].splitlines())}"
            runnable = []
            for command in map(moved, commands_in(block[block.lastindex])):
                yield from (f"{place}: {fault}" for fault in wrong_names(command))
                reasons = [r for p, r in NOT_RUN.items() if re.search(p, f"{name} {command}")]
                print(f"{place}: {command}", *(f"\n    not run: {why}" for why in reasons[:1]))
                runnable += [] if reasons else [command]
            if runnable and tuple(runnable) not in ran:
                ran.add(tuple(runnable))
                if (result := run(runnable)).returncode:
                    yield f"{place}: this failed:\n{result.stderr[-1000:]}"
    if len(ran) < 20 and not PAGES:
        yield f"only {len(ran)} blocks of commands were found"


sys.exit("\n".join(faults()) or 0)
