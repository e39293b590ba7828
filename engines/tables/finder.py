"""Finds a page's tables."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from engines.structure.grid import Cell, from_rows
from spillgate.documents.script import join

Rect = tuple[float, float, float, float]


class Word(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def box(self) -> Rect: ...


W = TypeVar("W", bound=Word)


@dataclass(eq=False)
class Table(Generic[W]):
    box: Rect
    cells: list[Cell]
    words: list[W]


def find_tables(
    words: Sequence[W], rules: Sequence[Rect], fills: Sequence[Rect], pictures: Sequence[Rect] = ()
) -> list[Table[W]]:
    xs = sorted({round(r[0]) for r in rules if r[3] - r[1] > r[2] - r[0]})
    ys = sorted({round(r[1]) for r in rules if r[3] - r[1] < r[2] - r[0]})
    if len(xs) < 3 or len(ys) < 3:
        return []
    taken = [w for w in words if xs[0] < w.box[0] < xs[-1] and ys[0] < w.box[1] < ys[-1]]
    rows: list[list[list[str]]] = [[[] for _ in xs[1:]] for _ in ys[1:]]
    for word in taken:
        rows[bisect(ys, word.box[1]) - 1][bisect(xs, word.box[0]) - 1].append(word.text)
    cells = from_rows([*map(join, row)] for row in rows)
    return [Table((xs[0], ys[0], xs[-1], ys[-1]), cells, taken)] if taken else []
