"""Runs hwtally, its peers and the floors in alternating rounds, and prints the ratios."""
import argparse
import importlib
import signal
import subprocess
import sys

import figures
import programs


def main() -> int:
    for family in sorted((programs.ROOT / "bench").glob("rows_*.py")):
        importlib.import_module(family.stem)
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:10} {row.__doc__}"
                                     for name, row in figures.ROWS.items())
        + "\n\nThe exit status is 1 if a target is missed, and 2 if a row could not be measured.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default, all of them")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="by default 5")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in figures.ROWS:
            parser.error(f"there is no row '{name}'; there are {', '.join(figures.ROWS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    # So that the servers end with us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if subprocess.call([programs.ROOT / "scripts/build", "main", "bench-programs"]):
        return 2
    print(programs.describe_machine())
    print(figures.HEADING, flush=True)
    status = 0
    for name in arguments.rows or figures.ROWS:
        try:
            for figure in figures.ROWS[name](arguments.rounds):
                print(figure.line(name), flush=True)
                status = max(status, not figure.holds())
        except (programs.Failure, OSError) as failure:
            print(f"{name}: not measured: {failure}", file=sys.stderr)
            status = 2
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
