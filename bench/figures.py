"""Rows, the rounds in which they are measured, and how their figures are judged and shown."""
import math
from dataclasses import dataclass
from statistics import median
from typing import Callable, Iterator, Sequence, TypeVar

T = TypeVar("T")

LINE = "{:9} {:30} {:>12}  {:28} {:>23}  {:8} {}"
HEADING = LINE.format("row", "measure", "hwtally", "against", "ratio (range)", "target", "verdict")


@dataclass
class Target:
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        return f"<= {self.most:g}" if self.most < math.inf else f">= {self.least:g}"


@dataclass
class Figure:
    """One value of ours and one of theirs from each round. The median of the ratios is judged."""
    measure: str
    unit: str
    ours: Sequence[float]
    against: str
    theirs: Sequence[float]
    target: Target

    def ratios(self) -> list[float]:
        return [ours / theirs if theirs > 0 else math.inf
                for ours, theirs in zip(self.ours, self.theirs)]

    def holds(self) -> bool:
        return self.target.least <= median(self.ratios()) <= self.target.most

    def line(self, row_name: str) -> str:
        ratios = self.ratios()
        return LINE.format(
            row_name, self.measure, f"{digits(median(self.ours), 3)} {self.unit}",
            f"{digits(median(self.theirs), 3)} {self.against}",
            f"{digits(median(ratios), 4)} ({digits(min(ratios), 3)}-{digits(max(ratios), 3)})",
            str(self.target), "holds" if self.holds() else "MISSED")


def digits(number: float, significant: int) -> str:
    whole = math.floor(math.log10(abs(number))) + 1 if 0 < abs(number) < math.inf else 1
    return f"{number:.{min(max(significant - whole, 0), 4)}f}"


Row = Callable[[int], Iterator[Figure]]
ROWS: dict[str, Row] = {}


def row(function: Row) -> Row:
    """Makes a row of a function in a file rows_*.py. It is given the number of rounds."""
    ROWS[function.__name__] = function
    return function


def alternate(rounds: int, *contenders: Callable[[], T]) -> list[list[T]]:
    """Each contender's results. They take turns, in reverse order in every other round."""
    results: list[list[T]] = [[] for _ in contenders]
    turns = list(zip(contenders, results))
    for _ in range(rounds):
        for contender, result in turns:
            result.append(contender())
        turns.reverse()
    return results
