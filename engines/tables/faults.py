"""How far a grid goes against the places of its text and its rules, whoever made it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

from engines.structure.grid import Cell
from engines.tables.phrases import Phrase, lines_of
from engines.tables.rulings import Rulings, between

Held = Mapping[Cell, Sequence[Phrase]]  # the text of each cell that has some

WIDE, SPACE = 1.5, 0.35  # in ems, a gap that no cell has in it, and one that parts no cells


def share_at_fault(held: Held, rulings: Rulings) -> float:
    """The share of the text, by its words, in cells that should be parted, joined or moved."""
    faulty = {cell for cell, phrases in held.items() if _is_several(phrases, rulings)}
    faulty.update(_parted_at_spaces(held, rulings))
    faulty.update(_out_of_line(held, lambda cell: cell.columns, lambda p: (p.left, p.right)))
    faulty.update(
        _out_of_line(held, lambda cell: cell.rows, lambda p: (p.y - p.em / 4, p.y + p.em / 4))
    )
    weights = {cell: sum(len(p.text.split()) for p in phrases) for cell, phrases in held.items()}
    return sum(weights[cell] for cell in faulty) / max(1, sum(weights.values()))


def _is_several(phrases: Sequence[Phrase], rulings: Rulings) -> bool:
    for upper, lower in pairwise(lines := lines_of(phrases)):
        a, b = upper.phrases[0], lower.phrases[0]
        if any(r.covers(a.x) and r.covers(b.x) for r in between(rulings.levels, a.y, b.y)):
            return True
        if a.is_number and b.is_number and not b.text.startswith(("(", "±", "[")):
            return True
    for line in lines:
        words = sorted((word for p in line.phrases for _, word in p.words), key=lambda w: w.box)
        for before, word in pairwise(words):
            start, end = before.box[2], word.box[0]
            # A currency is set apart from its amount, and a Chinese heading is spread out.
            if end - start > WIDE * line.em and len(before.text) > 1:
                return True
            if _is_walled(start, end, line.y, line.em, rulings):
                return True
    return False


def _is_walled(start: float, end: float, y: float, em: float, rulings: Rulings) -> bool:
    walls = between(rulings.uprights, start - em / 10, end + em / 10)
    return any(wall.drawn and wall.covers(y) for wall in walls)


def _parted_at_spaces(held: Held, rulings: Rulings) -> Iterator[Cell]:
    homes = {phrase: cell for cell, phrases in held.items() for phrase in phrases}
    for line in lines_of(homes):
        for a, b in pairwise(line.phrases):
            close = b.left - a.right < SPACE * line.em and not (a.is_number and b.is_number)
            walled = _is_walled(a.right, b.left, line.y, line.em, rulings)
            if close and not walled and homes[a] is not homes[b]:
                yield from (homes[a], homes[b])


def _out_of_line(
    held: Held, span: Callable[[Cell], range], reach: Callable[[Phrase], tuple[float, float]]
) -> Iterator[Cell]:
    """The cells on the wrong side of the best line between two columns, or two rows."""
    ending: defaultdict[int, list[tuple[float, Cell]]] = defaultdict(list)
    starting: defaultdict[int, list[tuple[float, Cell]]] = defaultdict(list)
    for cell, phrases in held.items():
        starts, stops = zip(*map(reach, phrases), strict=True)
        starting[span(cell).start].append((min(starts), cell))
        ending[span(cell).stop].append((max(stops), cell))
    for n, before in ending.items():
        after = starting[n]
        edges = sorted([(at, -1) for at, _ in before] + [(at, 1) for at, _ in after])
        wrong, best = len(before), (len(before), -float("inf"))
        for at, change in edges:
            wrong += change
            best = min(best, (wrong, at))
        yield from (cell for at, cell in before if at > best[1])
        yield from (cell for at, cell in after if at < best[1])
