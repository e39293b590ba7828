"""Take a page's tables out of its lines."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby, islice

import numpy as np

from engines.pdf.assembly.lines import TypedLine, gap, of_words
from engines.pdf.layer.content import Layer, Word
from engines.structure import grid
from engines.structure.areas import Area
from engines.tables import Table, find_tables
from engines.tables.phrases import spelling
from spillgate.documents import script

SEARCHED = 60  # of the words left that start with a character, from the top


def take_tables(lines: Sequence[TypedLine], layer: Layer) -> tuple[list[Area], list[TypedLine]]:
    """The tables, whose lines are split at their cells and come row by row; and the other lines."""
    words = [word for line in lines if line.is_level for word in line.words]
    tables = find_tables(words, layer.rules, layer.fills, layer.pictures) if words else []
    homes = {word: (n, cell) for n, table in enumerate(tables) for word, cell in _cells(table)}
    held: defaultdict[int, list[tuple[int, TypedLine]]] = defaultdict(list)
    rest = []
    for line in lines:
        for home, group in groupby(line.words, homes.get):
            part = list(group)
            piece = line if len(part) == len(line.words) else of_words(part)
            if home is None:
                rest.append(piece)
            else:
                held[home[0]].append((home[1], piece))
    return [_area(tables[n], pieces) for n, pieces in held.items()], rest


def _area(table: Table[Word], pieces: list[tuple[int, TypedLine]]) -> Area:
    way = -1 if script.runs_leftwards("".join(line.text for _, line in pieces[:40])) else 1

    def place(piece: tuple[int, TypedLine]) -> tuple[int, float, float]:
        cell, line = piece
        return cell, round(line.words[0].baseline / line.size * 2), way * line.box[0]

    lines = [line for _, line in sorted(pieces, key=place)]
    return Area("table", np.array(table.box, float), list(lines), grid.to_html(table.cells))


def _distance(last: Word, word: Word) -> float:
    """The next word of a cell is beside the last, or in the line below, but not across a column."""
    down = abs(word.baseline - last.baseline)
    return down + max(0, gap(last.box, word.box)) * (1 if down < last.size / 2 else 0.2)


def _cells(table: Table[Word]) -> list[tuple[Word, int]]:
    """Each word with the number of its cell, found by spelling out the cells' text in turn."""
    unused: defaultdict[str, list[Word]] = defaultdict(list)
    for one in sorted(table.words, key=lambda word: (round(word.baseline), word.box[0])):
        unused[spelling(one)[0]].append(one)
    found = []
    for number, cell in enumerate(table.cells):
        text, at, last = "".join(cell.text.split()), 0, None
        while at < len(text):
            fitting = (
                one
                for one in islice(unused[text[at]], SEARCHED)
                if text.startswith(spelling(one), at)
            )
            word = (
                min(fitting, key=partial(_distance, last), default=None)
                if last
                else next(fitting, None)
            )
            if word:
                unused[text[at]].remove(word)
                found.append((word, number))
            at, last = at + (len(word.text) if word else 1), word or last
    return found + [(word, len(table.cells)) for words in unused.values() for word in words]
